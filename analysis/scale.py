"""Whether F, π* and the core move with the model, by the rules in PREREG-2.md."""

from collections.abc import Iterator

import numpy as np
from survivors import verdict_of

import filable
from filable.publication import Studies, Study, print_tables, shown
from filable.stats import flip_rate, modal_share

MODELS = ("gpt2", "gpt2_medium", "pythia_160m", "pythia_410m", "pythia_1b")
STEPS = (("gpt2", "gpt2_medium"), ("pythia_160m", "pythia_410m"), ("pythia_160m", "pythia_1b"))
CELL = ["objective", "ablation", "corruption", "variant", "seed"]
RESAMPLES = 2000


def _name(model: str) -> str:
    return f"ioi_{model}-2"


def models(studies: Studies) -> Iterator[dict]:
    for model in (model for model in MODELS if _name(model) in studies):
        report = studies[_name(model)].report
        (core,) = (each for each in report["core"] if (each["top"], str(each["alpha"])) == (50, "0.2"))
        yield {
            "Model": model,
            "Discarded": shown(report["discard_rate"], 0, "%"),
            "F": report["flip_rate"],
            "Interval of F": report["flip_rate_ci"],
            "π*": report["modal_share"],
            "Modal claim": report["modal_claim"],
            "Verdict": verdict_of(report),
            "Core": len(core["components"]),
            "Confirmed": bool(core["confirmed"]),
        }


def _claims_by_cell(study: Study) -> dict[tuple, np.ndarray]:
    """Of each cell that was drawn, though it may give none."""
    table = filable.load(study.folder).table.query("status not in ('not_sampled', 'not_applicable')")
    return {
        cell: own.query("status == 'ok'")["claim"].to_numpy(str) for cell, own in table.groupby(CELL, observed=True)
    }


def steps(studies: Studies) -> Iterator[dict]:
    """On the cells that both models drew, so that a resample takes the same ones from both."""
    for pair in (pair for pair in STEPS if all(_name(model) in studies for model in pair)):
        small, large = (_claims_by_cell(studies[_name(model)]) for model in pair)
        cells = sorted(cell for cell in small.keys() & large.keys() if len(small[cell]) or len(large[cell]))
        draws = np.random.default_rng(0).integers(len(cells), size=(RESAMPLES, len(cells)))
        pools = [
            [np.concatenate([own[cells[at]] for at in drawn]) for own in (small, large)]
            for drawn in [range(len(cells)), *draws]
        ]
        for label, figure in (("F", flip_rate), ("π*", modal_share)):
            change, *resampled = (figure(after) - figure(before) for before, after in pools)
            low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
            yield {
                "From": pair[0],
                "To": pair[1],
                "Figure": label,
                "Change": change,
                "95% interval": [low, high],
                "Moves": "up" if low > 0 else "down" if high < 0 else "not shown",
            }


if __name__ == "__main__":
    print_tables(models, steps)
