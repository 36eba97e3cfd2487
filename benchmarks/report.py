"""Wall time and peak memory of `filable report` and `filable check`, on synthetic sweeps of any size."""

import argparse
import json
import multiprocessing
import tempfile
from pathlib import Path

from benchmarks.commands import FILABLE, measure


def write_inputs(folder: Path, scale: int) -> None:
    """The paper's grid with `scale` times its seeds, so that distinct circuits grow as specifications do."""
    from filable.results.claims import claims_table
    from filable.results.dataset import write_results
    from filable.textfiles import write_csv
    from synthetic.results import GPT2, PAPER_AXES, synthetic_results

    dataset = synthetic_results(PAPER_AXES | {"seed": list(range(5 * scale))}, GPT2, n_prompts=128, scores=scale == 1)
    write_results(dataset, folder / "results.nc")
    write_csv(folder / "claims.csv", claims_table(dataset))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    for scale in parser.parse_args().scales:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # In a process of its own, or its memory would count towards each command's peak.
            writer = multiprocessing.Process(target=write_inputs, args=(folder, scale))
            writer.start()
            writer.join()
            print(f"\n| Scale {scale} | Wall | CPU | Peak memory |\n|---|---|---|---|")
            for file in (folder / "claims.csv", folder / "results.nc"):
                check = measure(FILABLE, "check", file, status=1)  # this sweep is not filable
                written = measure(FILABLE, "report", file, "--out", folder / "report")
                print(f"| check {file.name} | {check} |\n| report {file.name} | {written} |", flush=True)
            for options in (["9.9,9.6,10.0"], ["9.9,9.6,10.0", "--top", "50"], ["8.6->9.9,a9.h9->logits"]):
                stated = measure(FILABLE, "check", folder / "results.nc", "--contains", *options, status=1)
                print(f"| check results.nc --contains {' '.join(options)} | {stated} |", flush=True)
            report = json.loads((folder / "report/report.json").read_text(encoding="utf-8"))
            print(
                f"\n{report['n_specifications'] + report['n_excluded']:,} specifications, "
                f"{report['n_claims']:,} claims, {report['overlap']['n_distinct']:,} distinct circuits"
            )
