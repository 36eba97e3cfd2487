"""F within each axis of FILE: what is left of the flip rate when that one choice is standardised."""

import sys

import filable
from filable.publication import table
from filable.stats import summarise

if __name__ == "__main__":
    within = summarise(filable.load(sys.argv[1]).multiverse)["within_axis"]
    rows = [
        {"Within": axis, "F": row["flip_rate"], "95% interval": row["ci"], "π*": row["modal_share"]}
        for axis, row in within.items()
    ]
    print(table(rows, digits=4))
