"""`results.nc`: its schema, and how it is made, written and opened. docs/formats.md describes it for users."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends.locks import HDF5_LOCK, NETCDFC_LOCK, combine_locks

from filable.atomic import replacing
from filable.axes import AXES, CELL_AXES
from filable.claims.maps import ADDRESSEES, GRANULARITIES
from filable.claims.table import STATUSES
from filable.errors import InputError
from filable.models.graph import Graph
from filable.progress import tracked
from filable.results.sparse import CellIndex, by_cell_variable, rows_of
from filable.rules import FIRST_RULES, RULES

FORMAT_VERSION = 3
RESULTS_FILE = "results.nc"
RANDOM_RECOVERY = "random_recovery"  # only the results of a given circuit have this variable
RUNG_EDGES = "rung_edges"  # only where a circuit is smaller than its rung, as one of whole components is

_LATER_JSON_ATTRIBUTES = ("registration", "descriptions", "learned", "prompt_hashes")  # which older files lack
JSON_ATTRIBUTES = ("config", "levels", "claim_map", "versions", *_LATER_JSON_ATTRIBUTES)

EFFECT_AXES = ("ablation", "corruption", "variant", "seed")

MOST_SCORE_BYTES = 2**28  # past this, a sweep's scores stay in the store
BY_EDGE = ("entry_rung", "score")


@dataclass(frozen=True)
class Variable:
    dims: tuple[str, ...]
    dtype: type
    unknown: Any
    description: str

    def dims_among(self, axes: Iterable[Any]) -> tuple[str, ...]:
        """In a sweep with these axes. One beyond the seven goes wherever the objective does."""
        further = [axis for axis in axes if axis not in AXES] * (self.dims[0] == AXES[0])
        return (self.dims[0], *further, *self.dims[1:])


# Strings are held as objects: assigning to a fixed-width array would cut a longer one.
VARIABLES = {
    "status": Variable(AXES, object, "pending", ", ".join(STATUSES)),
    "n_edges": Variable(AXES, np.float64, np.nan, "edges of the selected circuit; NaN unless ok"),
    "n_components": Variable(AXES, np.float64, np.nan, "heads and MLPs of the selected circuit; NaN unless ok"),
    "claim": Variable((*AXES, "addressee", "granularity"), object, "", "the claim's key; empty unless ok"),
    "cause": Variable(CELL_AXES, object, "", "why the cell is excluded, failed or discarded whole"),
    "score": Variable((*CELL_AXES, "edge"), np.float32, np.nan, "gradient of minus the objective by the edge's mask"),
    "entry_rung": Variable((*CELL_AXES, "edge"), np.int8, None, "index of the edge's first rung; len(rung): none"),
    "recovery": Variable((*CELL_AXES, "metric", "rung"), np.float64, np.nan, "NaN above the highest selected rung"),
    "correct": Variable((*CELL_AXES, "rung", "prompt"), np.int8, -1, "1: the circuit alone is right; -1: not known"),
    "tau": Variable(("threshold",), np.float64, np.nan, "a circuit must reach recovery 1 - tau"),
    "segment_mass": Variable(("variant", "seed", "head", "segment"), np.float64, np.nan, "last position's attention"),
    "accuracy": Variable(("variant", "seed"), np.float64, np.nan, "share of clean prompts that the model gets right"),
    "mean_logit_diff": Variable(("variant", "seed"), np.float64, np.nan, "of the intact model on the clean prompts"),
}
# What the first release did not measure.
BEHAVIOUR = {
    "answer_probability": Variable(("variant", "seed"), np.float64, np.nan, "of the intact model, on average"),
    "preference_changed": Variable(EFFECT_AXES[1:], np.float64, np.nan, "share of the evaluation prompts"),
    "intact_logit_diff": Variable(("variant", "seed"), np.float64, np.nan, "mean over the evaluation prompts"),
    "ablated_logit_diff": Variable(EFFECT_AXES, np.float64, np.nan, "the same with every edge ablated"),
    "segment_effect": Variable((*EFFECT_AXES, "segment"), np.float64, np.nan, "its fall when the segment is ablated"),
}
VARIABLES |= BEHAVIOUR


def pending_dataset(
    axes: Mapping[str, Sequence[Any]],
    graph: Graph,
    ladder: Sequence[int],
    *,
    n_prompts: int,
    segments: Sequence[str],
    variables: Iterable[str] = tuple(VARIABLES),
    **attributes: Any,
) -> xr.Dataset:
    """Every specification `pending` and nothing measured; fill it in place through `.values`.

    `axes` holds each axis's level names, with `none` as the last corruption.
    """
    coords: dict[str, Any] = {axis: np.array(axes[axis], dtype=np.int64 if axis == "seed" else object) for axis in axes}
    coords |= {
        "addressee": np.array(ADDRESSEES, dtype=object),
        "granularity": np.array(GRANULARITIES, dtype=object),
        "edge": range(graph.n_edges),
        "rung": np.array(ladder),
        "prompt": np.arange(n_prompts),
        "head": np.arange(graph.n_layers * graph.n_heads),
        "segment": np.array(segments, dtype=object),
    }
    data = {}
    for name in variables:
        variable = VARIABLES[name]
        unknown = len(ladder) if name == "entry_rung" else variable.unknown
        dims = variable.dims_among(axes)
        values: np.ndarray = np.full([len(coords[dim]) for dim in dims], unknown, dtype=variable.dtype)
        data[name] = (dims, values, {"description": variable.description})
    used = {dim for dims, *_ in data.values() for dim in dims}
    attrs = {
        "format_version": FORMAT_VERSION,
        "n_layers": graph.n_layers,
        "n_heads": graph.n_heads,
        "parallel_mlp": int(graph.parallel_mlp),  # netCDF has no booleans, nulls or mappings
        "d_model": 0,
        "rules": RULES,
        **dict.fromkeys(("study", "model", "task", "weights_sha256", "device", "commit"), ""),
        **dict.fromkeys(JSON_ATTRIBUTES, "{}"),
    }
    attrs |= {key: json.dumps(value) if isinstance(value, Mapping) else value for key, value in attributes.items()}
    return xr.Dataset(data, {dim: values for dim, values in coords.items() if dim in used - {"edge"}}, attrs)


def axes_of(dataset: xr.Dataset) -> tuple[str, ...]:
    return tuple(map(str, dataset["status"].dims))


_graph = lru_cache(2)(Graph)  # a graph keeps what it has worked out


def graph_of(dataset: xr.Dataset) -> Graph:
    return _graph(int(dataset.attrs["n_layers"]), int(dataset.attrs["n_heads"]), bool(dataset.attrs["parallel_mlp"]))


def keeps_scores(n_cells: int, graph: Graph) -> bool:
    return 4 * n_cells * graph.n_edges <= MOST_SCORE_BYTES


def with_edge_names(dataset: xr.Dataset) -> xr.Dataset:
    """Nothing here reads them, and a large model has millions, so only a file and a user get them."""
    return dataset.assign_coords(edge=graph_of(dataset).edge_names.astype(object))


def rung_edges(dataset: xr.Dataset) -> xr.DataArray:
    """[cell axes, rung]: the size of each circuit."""
    if RUNG_EDGES in dataset:
        return dataset[RUNG_EDGES]
    return dataset["rung"].broadcast_like(dataset["cause"]).transpose(*dataset["cause"].dims, "rung")


def cells_that_ran(dataset: xr.Dataset) -> np.ndarray:
    """Their flat positions."""
    ran = dataset["status"].isin(["ok", "discarded"]).any(["metric", "threshold"])
    return np.flatnonzero(ran.to_numpy())


def with_rows(dataset: xr.Dataset, name: str, rows: Mapping[CellIndex, np.ndarray], n_edges: int) -> xr.Dataset:
    """With one of BY_EDGE, in the memory of the cells that have it."""
    blank = np.int8(dataset.sizes["rung"]) if name == "entry_rung" else np.float32(np.nan)
    dims = {**dataset["cause"].sizes, "edge": n_edges}
    return dataset.assign({name: by_cell_variable(dims, rows, blank, description=VARIABLES[name].description)})


def write_results(dataset: xr.Dataset, path: Path, packed: bool = False) -> None:
    """Atomic. What has a value for each edge is written one cell at a time. A packed file is slower, and smaller."""
    # A loaded string's encoding would cut longer ones to its width.
    rest = dataset.drop_vars([*BY_EDGE, "edge"], errors="ignore").drop_encoding()
    encoding: dict[Any, dict[str, Any]] = {}
    for name, variable in rest.variables.items():
        encoding[name] = _zlib(packed)
        if variable.dtype.kind in "OU":
            encoding[name] |= {"dtype": "S1", "char_dim_name": f"{name}_length"}  # characters compress; strings don't
    try:
        with replacing(path) as draft:
            rest.to_netcdf(draft, engine="netcdf4", encoding=encoding)
            if "edge" in dataset.dims:
                with netCDF4.Dataset(draft, "a") as file:
                    _append_edges(file, dataset, packed)
    except (OSError, RuntimeError) as error:  # netCDF reports a full disk as a RuntimeError
        raise InputError(f"cannot write {path} ({error}). Is the disk full, or the folder read-only?") from None


def _append_edges(file: netCDF4.Dataset, dataset: xr.Dataset, packed: bool) -> None:
    graph, shape = graph_of(dataset), dataset["cause"].shape
    width = max(map(len, graph.source_names)) + len("->") + max(map(len, graph.destination_names))
    file.createDimension("edge", graph.n_edges)
    file.createDimension("edge_length", width)
    by_letter = (min(graph.n_edges, 100_000), 1) if packed else None  # neighbours mostly have the same one
    names = file.createVariable("edge", "S1", ("edge", "edge_length"), chunksizes=by_letter, **_zlib(packed))
    for edges in np.array_split(np.arange(graph.n_edges), -(-graph.n_edges // 100_000)):
        names[edges[0] : edges[-1] + 1] = np.array(graph.names_of(edges), f"S{width}").view("S1").reshape(-1, width)
    names.setncattr("_Encoding", "utf-8")

    chunk = _packed_chunk(dataset) if packed else (1,) * len(shape) + (graph.n_edges,)
    for name in (name for name in BY_EDGE if name in dataset):
        own = dataset[name]
        # A row never written takes no space, and reads as the fill value. xarray would turn bytes with one into floats.
        options: dict[str, Any] = {"fill_value": np.nan} if name == "score" else _zlib(packed)
        variable = file.createVariable(name, own.dtype, tuple(map(str, own.dims)), chunksizes=chunk, **options)
        variable.description = VARIABLES[name].description
        variable.set_auto_maskandscale(False)
        cells = cells_that_ran(dataset) if name == "score" else np.arange(dataset["cause"].size)
        for cell, values in zip(tracked(cells, f"Writing {name}"), rows_of(own, cells), strict=True):
            variable[np.unravel_index(cell, shape)] = values


def _zlib(packed: bool) -> dict[str, Any]:
    return {"zlib": True, "complevel": 6 if packed else 1}


def _packed_chunk(dataset: xr.Dataset) -> tuple[int, ...]:
    """A few edges of many cells, whose rankings are alike. In a sample most cells are blank, so it takes whole rows.

    Cells are read one at a time, so the chunks of one must fit in netCDF's cache, of 64 MiB and 1,000 chunks.
    """
    shape, n_edges = dataset["cause"].shape, dataset.sizes["edge"]
    most_bytes, pieces = (2**25, 256) if len(cells_that_ran(dataset)) > prod(shape) / 4 else (2**20, 1)
    cells = [size if prod(shape[axis:]) * n_edges <= most_bytes else 1 for axis, size in enumerate(shape)]
    return *cells, -(-n_edges // pieces)


def open_results(path: Path | str, lazy: Iterable[str] = ("score",)) -> xr.Dataset:
    """A `results.nc`, or the one in a sweep directory. The `lazy` variables are read only when they are indexed."""
    path = Path(path)
    if path.is_dir():
        path /= RESULTS_FILE
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        # Under its default lock xarray shares a handle by path, and so would read a file that has since been replaced.
        lock = combine_locks([NETCDFC_LOCK, HDF5_LOCK])
        # Indexing a lazy variable opens the file again.
        with xr.open_dataset(path, engine="netcdf4", drop_variables="edge", lock=lock) as dataset:
            _check_schema(dataset, path)
            for name in set(dataset.variables) - {*lazy, *BY_EDGE}:
                dataset.variables[name].load()
            for name in [name for name in BY_EDGE if name in dataset and name not in lazy]:
                cells = cells_that_ran(dataset)
                places = (np.unravel_index(cell, dataset["cause"].shape) for cell in tracked(cells, f"Reading {name}"))
                rows = dict(zip(places, rows_of(dataset[name], cells), strict=True))
                dataset = with_rows(dataset, name, rows, dataset.sizes["edge"])
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a netCDF file ({error})") from None
    return dataset.assign_attrs(dict.fromkeys(_LATER_JSON_ATTRIBUTES, "{}") | {"rules": FIRST_RULES} | dataset.attrs)


def _check_schema(dataset: xr.Dataset, path: Path) -> None:
    version = dataset.attrs.get("format_version")
    if not isinstance(version, int | np.integer):
        raise InputError(f"{path} was not written by filable: it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this filable reads up to {FORMAT_VERSION}: upgrade")
    if set(dataset.data_vars) == {"status"}:
        raise InputError(f"{path} holds only the plan of a dry run")
    for name, variable in VARIABLES.items():
        if name not in dataset:
            if name != "score" and name not in BEHAVIOUR:
                raise InputError(f"{path} lacks the variable {name}")
        elif dataset[name].dims != variable.dims_among(axes_of(dataset)):
            raise InputError(f"{name} in {path} has the dimensions {dataset[name].dims}, and not {variable.dims}")
