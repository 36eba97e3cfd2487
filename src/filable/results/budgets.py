"""The rankings of a dataset, cut at a fixed number of edges."""

import json

import numpy as np
import xarray as xr

from filable.axes import AXES
from filable.circuits.ranking import entry_rungs, ranked
from filable.errors import InputError
from filable.levels import NO_CORRUPTION
from filable.results.claims import by_cell
from filable.results.dataset import axes_of, graph_of


def cell_statuses(dataset: xr.Dataset) -> xr.DataArray:
    """As a budget would find them: a cell that ran is ok, unless its ranking is merely alphabetical."""
    status, graph = dataset["status"].isel(metric=0, threshold=0, drop=True), graph_of(dataset)
    first = graph.edges_by_name[:100]
    alphabetical = entry_rungs(graph, graph.edges_by_name, dataset["rung"].values.tolist())[first]
    entry = dataset["entry_rung"].to_numpy()[..., first]
    is_blank = (dataset["cause"].to_numpy() != "") | (entry == alphabetical).all(axis=-1)
    ran = status.isin(["ok", "discarded"]).to_numpy()
    return status.copy(data=np.where(ran, np.where(is_blank, "discarded", "ok"), status).astype(object))


def scored_entry(dataset: xr.Dataset) -> np.ndarray:
    """`entry_rung` as [cell, edge], less the edges with a score of zero: only their names put them in a rung."""
    entry = by_cell(dataset, "entry_rung")
    if "score" not in dataset:
        return entry
    scores, scored = dataset["score"].variable, dataset["entry_rung"].to_numpy().copy()
    for part in np.ndindex(scored.shape[:2]):  # the scores need not fit in memory
        scored[part][scores[part].to_numpy() == 0] = dataset.sizes["rung"]
    return scored.reshape(entry.shape)


def at_budget(dataset: xr.Dataset, top: int) -> xr.Dataset:
    """What a sweep of this one budget would have gathered, but for its claims."""
    status, name, dataset = cell_statuses(dataset), f"top{top}", with_rung(dataset, top)
    names = {"metric": np.array([NO_CORRUPTION], object), "threshold": np.array([name], object)}
    one = dataset.isel(metric=[0], threshold=[0]).assign_coords(names)
    status = status.broadcast_like(one["status"]).transpose(*axes_of(dataset))
    levels = json.loads(dataset.attrs["levels"])
    levels |= {"metric": {}, "threshold": {name: {"source": "", "parameters": {"edges": top}}}}
    return one.assign(
        status=status,
        n_edges=xr.where(status == "ok", float(top), np.nan),
        recovery=one["recovery"] * np.nan,
        tau=one["tau"] * np.nan,
        correct=xr.full_like(one["correct"], -1),
    ).assign_attrs(levels=json.dumps(levels))


def with_rung(dataset: xr.Dataset, top: int) -> xr.Dataset:
    if not (isinstance(top, int | np.integer) and 1 <= top <= dataset.sizes["edge"]):
        raise InputError(f"--top takes a number of edges from 1 to {dataset.sizes['edge']:,}, not {top}")
    if top in (rungs := dataset["rung"].values.tolist()):
        return dataset
    if "score" not in dataset or axes_of(dataset) != AXES:
        why = "have a further axis that reorders edges" if "score" in dataset else "hold no scores"
        raise InputError(f"these results {why}, so --top takes one of their rungs: {', '.join(map(str, rungs))}")
    graph, ladder = graph_of(dataset), sorted([*rungs, top])
    entry = np.full(dataset["entry_rung"].shape, len(ladder), np.int8)
    for cell in map(tuple, np.argwhere(cell_statuses(dataset).to_numpy() == "ok")):
        entry[cell] = entry_rungs(graph, ranked(graph, dataset["score"].variable[cell].to_numpy()), ladder)
    wider = dataset.reindex(rung=ladder, fill_value={"correct": -1}, copy=False)
    return wider.assign(entry_rung=(dataset["entry_rung"].dims, entry))
