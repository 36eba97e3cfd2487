"""How often the 95% interval of F within small groups covers the truth, with and without self-pairs.

Claims are drawn independently, from a distribution that differs between groups, so the true F is known.
"""

import argparse

from synthetic.intervals import coverage

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--draws", type=int, default=500)
    arguments = parser.parse_args()
    print("| Group size | Groups | Coverage | Mean width | Coverage with self-pairs |\n|---|---|---|---|---|")
    for size in (2, 3, 4, 5):
        for count in (10, 30, 200):
            found = coverage(size, count, arguments.trials, arguments.draws)
            print(
                f"| {size} | {count} | {found['filable']:.1%} | {found['width']:.3f} | {found['with self-pairs']:.1%} |"
            )
