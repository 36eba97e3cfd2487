"""The registered outcomes of each study, by the rules in PREREG.md."""

from collections.abc import Iterator

import filable
from filable.publication import Studies, Study, print_tables, shown
from filable.stats import summarise

STUDIES = ("paper", "ioi", "pythia", "greater_than")
FLIP_THRESHOLD = 0.20
MODAL_THRESHOLD = 0.80
LOW_KAPPA = 0.10
LOW_OVERLAP = 0.10


def published(studies: Studies) -> dict[str, Study]:
    return {name: studies[name] for name in STUDIES if name in studies}


def verdicts(studies: Studies) -> Iterator[dict]:
    for name, study in published(studies).items():
        report, sample = study.report, study.report["sample"]
        yield {
            "Study": name,
            "Specifications": shown(report["n_specifications"]) + " (a sample)" * bool(sample),
            "Discarded": shown(report["discard_rate"], 0, "%"),
            "F": report["flip_rate"],
            "π*": report["modal_share"],
            "Modal claim": report["modal_claim"],
            "Verdict": ", ".join(map(shown, dict.fromkeys(report["verdict"].values()))).capitalize(),
        }


def outcomes(studies: Studies) -> Iterator[dict]:
    for name, study in published(studies).items():
        for hypothesis, row in study.report["hypotheses"].items():
            yield {
                "Study": name,
                "Hypothesis": hypothesis,
                "Pooled": row["value"],
                "95% interval": row["ci"],
                "Holds": row["holds"],
                "Within size": row["within_size"]["value"],
                "Holds there": row["within_size"]["holds"],
            }


def replication(studies: Studies) -> Iterator[dict]:
    """A study replicates if both of its rows do."""
    for name, study in published(studies).items():
        for granularity in ("coarse", "medium"):
            found = summarise(filable.load(study.folder, granularity=granularity).multiverse)
            flips, modal = (
                found[f"{key}_ci" if found["sample"] else f"{key}_cell_ci"] for key in ("flip_rate", "modal_share")
            )
            replicates = flips[0] > FLIP_THRESHOLD and modal[1] < MODAL_THRESHOLD
            fails = flips[1] <= FLIP_THRESHOLD or modal[0] >= MODAL_THRESHOLD
            yield {
                "Study": name,
                "Claim": granularity,
                "F": found["flip_rate"],
                "Interval of F": flips,
                "π*": found["modal_share"],
                "Interval of π*": modal,
                "Replicates": "yes" if replicates else "no" if fails else "undecided",
            }


def _conclusions(report: dict) -> dict[str, tuple[bool, str]]:
    """Each of the paper's conclusions: whether it holds, and the figure that decides it."""
    axes = {axis: row for axis, row in report["within_axis"].items() if row["flip_rate"] is not None}
    lever = min(axes, key=lambda axis: axes[axis]["flip_rate"])
    least = min(row["ci"][0] for row in axes.values())
    best = max(row["modal_share"] for row in report["claim_grid"])
    top = [row["claim"] for row in report["classes"][:2]]
    coarse, function = report["coarse_within_size"], report["function"]
    excess = report["within_size"]["flip_rate"] - report["null"]["within_size"]["flip_rate"]
    overlap = 1 - report["overlap"]["distance_quantiles"]["0.5"]
    components = report["variance_components"]
    largest = components and max(components, key=lambda name: components[name]["share"])
    return {
        "Not filable at any α": (report["verdict"]["0.2"] == "not_filable", f"π* {shown(report['modal_share'])}"),
        "No addressee or granularity passes": (best < MODAL_THRESHOLD, f"best π* {shown(best)}"),
        "The two commonest claims say early and late": (
            {claim.partition("/")[0] for claim in top} == {"early", "late"},
            ", ".join(top),
        ),
        "No one axis rescues the filing": (least > FLIP_THRESHOLD, f"F from {shown(least)}"),
        "The metric is the largest lever": (lever == "metric", lever),
        "The band flips with size held fixed": (coarse["ci"][0] > FLIP_THRESHOLD, f"F from {shown(coarse['ci'][0])}"),
        "Within size, steadier than random circuits": (excess < 0, f"F − null {shown(excess)}"),
        "The median pair is almost disjoint": (overlap < LOW_OVERLAP, f"J {shown(overlap)}"),
        "Filings differ more than behaviour (H4)": (
            report["hypotheses"]["H4"]["holds"],
            f"gap {shown(function['gap'])}",
        ),
        "Circuits are right on unrelated prompts": (function["kappa"] < LOW_KAPPA, f"κ {shown(function['kappa'])}"),
        "Ablation × corruption decides circuit size": (largest == "ablation × corruption", shown(largest)),
    }


def conclusions(studies: Studies) -> Iterator[dict]:
    found = {name: _conclusions(study.report) for name, study in published(studies).items() if name in STUDIES[:2]}
    for conclusion in _conclusions(studies["paper"].report):
        yield {"The paper's conclusion": conclusion} | {
            name: f"{shown(each[conclusion][0])} ({each[conclusion][1]})" for name, each in found.items()
        }


if __name__ == "__main__":
    print_tables(verdicts, outcomes, replication, conclusions)
