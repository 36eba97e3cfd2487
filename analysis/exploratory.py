"""Written after the results were seen: where our flip rate at one size leaves the published one."""

from collections.abc import Iterator

import numpy as np

import filable
from filable.publication import Studies, print_tables
from filable.stats import flip_rate

SIZES = (10, 100, 500)
CELL = ["objective", "ablation", "corruption", "variant", "seed"]


def sizes(studies: Studies) -> Iterator[dict]:
    kept = filable.load(studies["paper"].folder).table.query("status == 'ok'")
    for size in SIZES:
        rows = kept[kept["n_edges"] == size]
        by_prompts = rows.groupby(["variant", "seed"], observed=True)["claim"].agg(flip_rate)
        yield {
            "Edges": size,
            "Cells": len(rows.drop_duplicates(CELL)),
            "F": flip_rate(rows["claim"]),
            "Range over prompt sets": [by_prompts.min(), by_prompts.max()],
            "F without batch_all_mean": flip_rate(rows["claim"][rows["ablation"] != "batch_all_mean"]),
        }


def near_ties(studies: Studies) -> Iterator[dict]:
    """Of the ten-edge circuits under `batch_all_mean`: those whose band leads by one component or none."""
    audit = filable.load(studies["paper"].folder)
    rows = audit.table.query("status == 'ok' and ablation == 'batch_all_mean'")
    counts = []
    for row in rows[rows["n_edges"] == SIZES[0]].drop_duplicates(CELL).to_dict("records"):
        circuit = audit.circuit(**{axis: row[axis] for axis in [*CELL, "metric", "threshold"]})
        layers = np.array([int(name[1:].partition(".")[0]) for name in circuit.components])
        counts.append(np.bincount(3 * layers // audit.dataset.attrs["n_layers"], minlength=3))
    _, second, first = np.sort(counts, axis=1).T
    yield {"circuits": len(first), "near_ties": int((first - second <= 1).sum())}


if __name__ == "__main__":
    print_tables(sizes, near_ties)
