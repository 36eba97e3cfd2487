"""Our study `paper` beside the figures of Mahale 2026: its tables, and the counts in its repository."""

from collections.abc import Iterator

import numpy as np

import filable
from filable.publication import Studies, print_tables, shown
from filable.stats import agreement

TOLERANCE = 0.1

# For each axis, the specifications that each level kept, and those that it ran.
KEPT = {
    "metric": {
        "comprehensiveness_corrupt": (3947, 3960),
        "kl": (1467, 3960),
        "logit_diff": (1270, 3960),
        "sufficiency": (877, 3960),
    },
    "ablation": {
        "resample": (2326, 2880),
        "mean_both": (1358, 2880),
        "mean_corrupt": (1316, 2880),
        "batch_mean": (1276, 2880),
        "batch_all_mean": (711, 2880),
        "mean_clean": (394, 720),
        "zero": (180, 720),
    },
    "corruption": {
        "abc": (1512, 3600),
        "random_names": (1939, 3600),
        "io_s1_flip": (1667, 3600),
        "io_from_s2": (1869, 3600),
        "none": (574, 1440),
    },
    "objective": {
        "prob": (1251, 2640),
        "logit_exp": (1299, 2640),
        "logprob": (1131, 2640),
        "logit_diff": (1352, 2640),
        "logprob_diff": (1352, 2640),
        "ieg": (1176, 2640),
    },
    "variant": {"abba": (3501, 7920), "baba": (4060, 7920)},
    "threshold": {"tau05": (1939, 5280), "tau10": (2364, 5280), "tau20": (3258, 5280)},
}
TABLE_4 = {  # each claim's share
    "early/distributed": 0.4109,
    "late/sparse": 0.2848,
    "late/moderate": 0.0869,
    "late/distributed": 0.0647,
    "early/sparse": 0.0631,
    "middle/moderate": 0.0374,
    "middle/sparse": 0.0356,
    "middle/distributed": 0.0119,
    "early/moderate": 0.0048,
}
TABLE_5 = {  # classes, F, π*
    ("overseer", "coarse"): (3, 0.5733, 0.4788),
    ("overseer", "medium"): (9, 0.7316, 0.4109),
    ("overseer", "fine"): (12, 0.7681, 0.4109),
    ("affected", "coarse"): (2, 0.3950, 0.7291),
    ("affected", "medium"): (4, 0.6597, 0.4875),
    ("affected", "fine"): (8, 0.6744, 0.4786),
}
TABLE_6 = {  # F within the axis
    "metric": 0.5939,
    "ablation": 0.7014,
    "objective": 0.7018,
    "threshold": 0.7070,
    "corruption": 0.7092,
    "variant": 0.7232,
    "seed": 0.7307,
}
TABLE_7 = {  # claims, F, the null's F
    10: (2492, 0.4543, 0.7331),
    20: (489, 0.3380, 0.6622),
    50: (519, 0.4639, 0.7310),
    100: (242, 0.5792, 0.6584),
    200: (199, 0.5122, 0.6366),
    500: (236, 0.4258, 0.1421),
    1000: (380, 0.5133, 0.0),
    2000: (312, 0.5714, 0.0),
    5000: (625, 0.0, 0.0),
    10000: (2067, 0.0, 0.0),
}
N_CLAIMS = 7561
VARIANCE = {"ablation × corruption": 0.788, "residual": 0.115, "ablation": 0.044, "threshold": 0.041, "metric": 0.007}


def _beside(name: str, theirs: float | None, ours: float | None) -> dict:
    """A star marks a figure that is off by more than the tolerance."""
    off = theirs is not None and ours is not None and abs(ours - theirs) > TOLERANCE
    return {f"{name}, published": theirs, f"{name}, ours": shown(ours) + " ★" * off}


def _by_row_number(studies: Studies) -> dict:
    """Agreement as the paper took it: over all pairs, whether or not they were run on the same prompts."""
    audit = filable.load(studies["paper"].folder)
    claims = audit.table.query("status == 'ok'")["claim"]
    return agreement(audit.correct.to_numpy(), claims, np.zeros(len(claims), dtype=int), draws=0)


def headline(studies: Studies) -> Iterator[dict]:
    report, unmatched = studies["paper"].report, _by_row_number(studies)
    for name, theirs, ours in (
        ("F", 0.7316, report["flip_rate"]),
        ("π*", 0.4109, report["modal_share"]),
        ("J̄", 0.1396, report["overlap"]["mean_jaccard"]),
        ("Discard rate", 1 - N_CLAIMS / 15840, report["discard_rate"]),
        ("F within size", 0.2746, report["within_size"]["flip_rate"]),
        ("F within size, coarse", 0.2706, report["coarse_within_size"]["flip_rate"]),
        ("F of the null", 0.6774, report["null"]["flip_rate"]),
        ("F of the null, within size", 0.4230, report["null"]["within_size"]["flip_rate"]),
        ("Agreement, by row number", 0.6028, unmatched["agreement"]),
        ("κ, by row number", 0.0146, unmatched["kappa"]),
        ("Gap, by row number", 0.3344, unmatched["gap"]),
        ("κ, on the same prompts", None, report["function"]["kappa"]),
    ):
        yield {"Figure": name} | dict(zip(("Published", "Ours"), _beside(name, theirs, ours).values(), strict=True))


def discards(studies: Studies) -> Iterator[dict]:
    ours = studies["paper"].report["discards"]
    for axis, levels in KEPT.items():
        for level, (kept, run) in levels.items():
            yield {"Axis": axis, "Level": level} | _beside("Discard rate", 1 - kept / run, ours[axis][level]["rate"])


def classes(studies: Studies) -> Iterator[dict]:
    ours = {row["claim"]: row["share"] for row in studies["paper"].report["classes"]}
    for claim in TABLE_4 | ours:
        yield {"Claim": claim} | _beside("Share", TABLE_4.get(claim, 0.0), ours.get(claim, 0.0))


def granularities(studies: Studies) -> Iterator[dict]:
    for row in studies["paper"].report["claim_grid"]:
        n_classes, flips, modal = TABLE_5[row["addressee"], row["granularity"]]
        yield (
            {"Claim": f"{row['addressee']}, {row['granularity']}"}
            | {"Classes, published": n_classes, "Classes, ours": row["n_classes"]}
            | _beside("F", flips, row["flip_rate"])
            | _beside("π*", modal, row["modal_share"])
        )


def axes(studies: Studies) -> Iterator[dict]:
    ours = studies["paper"].report["within_axis"]
    for axis, flips in TABLE_6.items():
        yield (
            {"Axis": axis} | _beside("F", flips, ours[axis]["flip_rate"]) | {"Resampling cells": ours[axis]["cell_ci"]}
        )


def sizes(studies: Studies) -> Iterator[dict]:
    report = studies["paper"].report
    for size, (n_claims, flips, null) in TABLE_7.items():
        ours, our_null = report["by_size"].get(str(size), {}), report["null"]["by_size"].get(str(size), {})
        yield (
            {"Edges": size}
            | _beside("Share", n_claims / N_CLAIMS, ours.get("n_claims", 0) / report["n_claims"])
            | _beside("F", flips, ours.get("flip_rate"))
            | _beside("Null F", null, our_null.get("flip_rate"))
        )


def variance(studies: Studies) -> Iterator[dict]:
    ours = studies["paper"].report["variance_components"]
    for source in sorted(ours, key=lambda name: -ours[name]["share"]):
        yield {"Source": source} | _beside("Share", VARIANCE.get(source), ours[source]["share"])


if __name__ == "__main__":
    print_tables(headline, discards, classes, granularities, axes, sizes, variance)
