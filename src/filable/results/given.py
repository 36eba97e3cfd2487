"""The results of a given circuit, whose claim is that it is faithful."""

import json
from typing import Any

import numpy as np
import xarray as xr

from filable.circuits.given import FAITHFUL, GIVEN, UNFAITHFUL
from filable.claims.maps import ClaimMap
from filable.results.dataset import RANDOM_RECOVERY, axes_of, cells_that_ran, graph_of
from filable.results.sparse import rows_of

SENTENCES = {
    FAITHFUL: "By this metric, the given circuit reaches the recovery that the threshold asks for.",
    UNFAITHFUL: "By this metric, the given circuit falls short of the recovery that the threshold asks for.",
}


def is_given(dataset: xr.Dataset) -> bool:
    return RANDOM_RECOVERY in dataset


def description(dataset: xr.Dataset) -> dict[str, Any]:
    """`components` is empty for a list of edges."""
    level = json.loads(dataset.attrs["levels"])["objective"][GIVEN]
    return {"name": level["source"], "n_edges": int(dataset["rung"].item()), **level["parameters"]}


def reached(dataset: xr.Dataset, name: str = "recovery") -> np.ndarray:
    """bool [the axes, circuit]"""
    return (dataset[name] >= 1 - dataset["tau"]).transpose(*axes_of(dataset), ...).to_numpy()


def with_faithfulness(dataset: xr.Dataset, claim_map: ClaimMap) -> xr.Dataset:
    is_ok = dataset["status"].to_numpy() == "ok"
    verdicts = np.where(reached(dataset)[..., 0], FAITHFUL, UNFAITHFUL)  # inlined, it slows mypy
    keys = np.where(is_ok, verdicts, "").astype(object)
    holds = np.any([row == 0 for row in rows_of(dataset["entry_rung"], cells_that_ran(dataset)[:1])], axis=0)
    components = description(dataset)["components"] or np.setdiff1d(graph_of(dataset).edge_components[holds], [-1])
    return dataset.assign(
        claim=dataset["claim"].copy(data=np.broadcast_to(keys[..., None, None], dataset["claim"].shape).copy()),
        n_components=dataset["n_components"].copy(data=np.where(is_ok, len(components), np.nan)),
    ).assign_attrs(claim_map=json.dumps(claim_map.config))
