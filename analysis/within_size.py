"""F among the circuits of one size in FILE: over all sizes together, and at each."""

import sys

import filable
from filable.publication import table
from filable.stats import by_size, summarise

if __name__ == "__main__":
    multiverse = filable.load(sys.argv[1]).multiverse
    within = summarise(multiverse)["within_size"]
    rows = [
        {"Within": "circuit size", "F": within["flip_rate"], "95% interval": within["ci"], "π*": within["modal_share"]}
    ]
    rows += [
        {"Within": size, "F": row["flip_rate"], "π*": row["modal_share"]}
        | {"Claims": row["n_claims"], "Classes": row["n_classes"], "Modal claim": row["modal_claim"]}
        for size, row in (by_size(multiverse) or {}).items()
    ]
    print(table(rows, digits=4))
