"""What must stand beside any verdict: what was audited, whether as registered, and the questions that it pools."""

import json
from typing import TYPE_CHECKING

import numpy as np

from filable.report.evidence import Evidence
from filable.stats.headline import Record, counts, point_estimates

if TYPE_CHECKING:
    import xarray as xr

QUESTIONS = {"keep": "sufficiency", "ablate": "necessity", "restore": "restoration"}

_RUN_ATTRIBUTES = ("study", "model", "task", "weights_sha256", "device", "commit")


def context(evidence: Evidence) -> Record:
    """The keys `questions` and `registration` of report.json, and the `run` of its provenance."""
    if (dataset := evidence.dataset) is None:
        return {"questions": None, "registration": None, "provenance": {"run": None}}
    from filable.results.claims import causes, runs_of  # these import xarray, which a claims table does without

    multiverse, runs, questions = evidence.multiverse, runs_of(dataset), {}
    for run, question in QUESTIONS.items():
        if metrics := [name for name in multiverse.grid_levels["metric"] if runs[name] == run]:
            part = multiverse.where({"metric": metrics})
            questions[question] = {"metrics": metrics} | point_estimates(part) | counts(part)
    run_record = {
        **{name: str(dataset.attrs.get(name, "")) for name in _RUN_ATTRIBUTES},
        "rules": int(dataset.attrs["rules"]),
        "versions": json.loads(dataset.attrs["versions"]),
        "n_evaluation_prompts": dataset.sizes["prompt"],
        **behaviour(dataset),
        "causes": causes(dataset, multiverse.table, evidence.addressee),
    }
    return {"questions": questions, "registration": _registration(evidence), "provenance": {"run": run_record}}


def essentials(evidence: Evidence) -> Record:
    """All that `words.brief` reads. It draws no resample."""
    return point_estimates(evidence.multiverse) | counts(evidence.multiverse) | context(evidence)


def behaviour(dataset: "xr.Dataset") -> Record:
    """Of the intact model, over all prompt sets. None where it was not measured."""
    names = ("accuracy", "mean_logit_diff", "answer_probability")
    record: Record = {name: _mean(dataset[name].to_numpy()) if name in dataset else None for name in names}
    changed = dataset.get("preference_changed", ())
    shares = {str(each["corruption"].item()): _mean(each.to_numpy()) for each in changed}
    return record | {"preference_changed": {name: share for name, share in shares.items() if share is not None}}


def _registration(evidence: Evidence) -> Record | None:
    assert evidence.dataset is not None
    if not (recorded := json.loads(evidence.dataset.attrs["registration"])):
        return None
    differences = [*recorded["differences"], *evidence.afterthoughts]
    return {"as_registered": not differences, **recorded, "differences": differences}


def _mean(values: np.ndarray) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None
