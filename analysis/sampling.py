"""How a sample of cells does, found by drawing many from a grid that was run whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import filable
from filable.publication import Studies, Study, print_tables, shown

ALPHAS = ("0.05", "0.1", "0.2")
SIZES = (3, 5, 10, 15, 20, 30, 50, 100, 300)
SAMPLES = 500
DRAWS = 1000  # for each sample's intervals


def _coverage(study: Study) -> Iterator[dict]:
    grid, report, rng = filable.load(study.folder).multiverse.as_sample(), study.report, np.random.default_rng(0)
    for size in SIZES:
        hits = []
        for seed in range(SAMPLES):
            drawn = rng.permutation(grid.n_cells)[:size]
            sample = replace(grid, claims=grid.claims[drawn], unfinished=grid.unfinished[drawn], draws=DRAWS, seed=seed)
            flips, modal = sample.flip_interval, sample.modal_share_interval
            verdicts = [(sample.verdict(alpha), report["verdict"][alpha]) for alpha in ALPHAS]
            hits.append(
                {
                    "Covers π*": modal[0] <= report["modal_share"] <= modal[1],
                    "Covers F": flips[0] <= report["flip_rate"] <= flips[1],
                    **{f"Decides α = {a}": ours == true for a, (ours, true) in zip(ALPHAS, verdicts, strict=True)},
                    "Wrong verdict": any(ours not in (true, "undetermined") for ours, true in verdicts),
                    "Width for π*": modal[1] - modal[0],
                }
            )
        means = {key: float(np.mean([hit[key] for hit in hits])) for key in hits[0]}
        yield {"Cells": size} | {key: v if "Width" in key else shown(v, 1, "%") for key, v in means.items()}


def paper(studies: Studies) -> Iterator[dict]:
    return _coverage(studies["paper"])


def ioi(studies: Studies) -> Iterator[dict]:
    return _coverage(studies["ioi"])


if __name__ == "__main__":
    print_tables(paper, ioi)
