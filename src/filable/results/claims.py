"""From the rankings in a dataset to the circuits that it selected, their claims, and its claims table."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from filable.circuits.graph import Graph
from filable.claims.circuits import Circuits, component_entry_rungs, mean_attention
from filable.claims.maps import ADDRESSEES, GRANULARITIES, HEADLINE, ClaimMap, stored_claim_map
from filable.claims.table import MEASUREMENT, SIZES
from filable.errors import InputError
from filable.grid.levels import AXES, CELL_AXES
from filable.results.dataset import EFFECT_AXES, VARIABLES, graph_of
from filable.rules import FIRST_RULES
from filable.tasks.prompts import OTHER

NO_EFFECTS = (
    "an earlier release wrote these results, and they hold no effects of segments, so the affected person's claims "
    "cannot be made anew. Without --claim-map the stored ones, by attention, are used. For new ones, run the sweep's "
    "command again: its rankings are reused"
)

# The first release took these for segments, though neither a user nor a task had named them.
_UNNAMED = ("before_difference", "difference", "after_difference", "end", "starts", "punct")


@dataclass(frozen=True, eq=False)
class Selected:
    """The circuits of some `ok` specifications, as a claim map counts their components.

    Those that select one rung of one cell share a circuit, unless only some of them lose their dead ends.
    """

    dataset: xr.Dataset
    rows: np.ndarray  # flat positions in `status`
    claim_map: ClaimMap = field(default_factory=ClaimMap)

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.dataset)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.dataset["rung"].to_numpy()

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, ...]:
        position = dict(zip(AXES, np.unravel_index(self.rows, self.dataset["status"].shape), strict=True))
        cell = np.ravel_multi_index([position[axis] for axis in CELL_AXES], self.dataset["cause"].shape)
        n_edges = self.dataset["n_edges"].to_numpy().ravel()[self.rows]
        if not np.isin(n_edges, self.sizes).all():
            raise InputError("the results are inconsistent: a specification is ok, and its n_edges is no rung")
        alone = np.array([run == "keep" and self.claim_map.drop_dead_ends for run in runs_of(self.dataset).values()])
        shape = (self.dataset["cause"].size, len(self.sizes), 2)
        parts = (cell, np.searchsorted(self.sizes, n_edges), alone[position["metric"]].astype(int))
        found, inverse = np.unique(np.ravel_multi_index(parts, shape), return_inverse=True)
        return (inverse, *np.unravel_index(found, shape))

    @property
    def circuit(self) -> np.ndarray:
        """For each of `rows`, its index in `cell`, `rung`, `pruned` and `circuits`."""
        return self._distinct[0]

    @property
    def cell(self) -> np.ndarray:
        return self._distinct[1]

    @property
    def rung(self) -> np.ndarray:
        return self._distinct[2]

    @property
    def pruned(self) -> np.ndarray:
        """1 where only the components with a path to the logits count."""
        return self._distinct[3]

    @cached_property
    def prompt_set(self) -> np.ndarray:
        return self.cell % len(self.segment_mass)  # variant and seed are the last two cell axes

    @cached_property
    def segment_mass(self) -> np.ndarray:
        """[prompt set, head, segment]"""
        mass = self.dataset["segment_mass"].to_numpy()
        return mass.reshape(-1, *mass.shape[2:])

    def by_cell(self, name: str) -> np.ndarray:
        """A variable, with the cell axes flattened into one."""
        values = self.dataset[name].to_numpy()
        return values.reshape(self.dataset["cause"].size, *values.shape[len(CELL_AXES) :])

    @cached_property
    def entry_rung(self) -> np.ndarray:
        return self.by_cell("entry_rung")

    def edge_mask(self, circuit: int) -> np.ndarray:
        return self.entry_rung[self.cell[circuit]] <= int(self.rung[circuit])

    @cached_property
    def copies(self) -> np.ndarray:
        """For each circuit, how many of the specifications select it."""
        return np.bincount(self.circuit, minlength=len(self.cell))

    def edge_counts(self, rung: int | None = None) -> np.ndarray:
        """For each edge, how many of the specifications hold it; or how many of those that select this rung."""
        counts = np.zeros(self.graph.n_edges, dtype=np.int32)
        for circuit in range(len(self.cell)) if rung is None else np.flatnonzero(self.rung == rung).tolist():
            counts += self.edge_mask(circuit) * np.int32(self.copies[circuit])
        return counts.astype(np.int64)

    @cached_property
    def component_entry(self) -> np.ndarray:
        """[pruned, cell, component]: the first rung that holds it."""
        return component_entry_rungs(self.graph, self.entry_rung)

    @cached_property
    def circuits(self) -> Circuits:
        members = self.component_entry[self.pruned, self.cell] <= self.rung[:, None]
        attention = np.zeros((len(members), self.segment_mass.shape[-1]))
        for prompt_set in np.unique(self.prompt_set):
            chosen = self.prompt_set == prompt_set
            attention[chosen] = mean_attention(self.graph, members[chosen], self.segment_mass[prompt_set])
        segments, effects = segments_of(self.dataset, self.claim_map), None
        if "segment_effect" in self.dataset:
            by_cell = self.dataset["segment_effect"].to_numpy().reshape(-1, len(segments))
            effects = by_cell[self.cell % len(by_cell)]  # the objective is the first cell axis
        return Circuits(
            self.graph, members, attention, segments, lambda at: np.flatnonzero(self.edge_mask(at)), effects
        )


def runs_of(dataset: xr.Dataset) -> dict[str, str | None]:
    """For each metric, whether it keeps the circuit, ablates it or restores it."""
    recorded = json.loads(dataset.attrs["levels"]).get("metric", {})
    return {name: recorded.get(name, {}).get("parameters", {}).get("run") for name in dataset["metric"].values}


def segments_of(dataset: xr.Dataset, claim_map: ClaimMap) -> list[str]:
    unnamed = _UNNAMED if dataset.attrs["rules"] == FIRST_RULES and claim_map.rank_by == "effect" else ()
    return [OTHER if name in unnamed else str(name) for name in dataset["segment"].values]


def unranked(dataset: xr.Dataset, claim_map: ClaimMap, addressee: str) -> np.ndarray:
    """By cell: why it gives this addressee no claim, and does not count for one. Empty where it does."""
    why = np.full(dataset["cause"].shape, "", dtype=object)
    if not claim_map.reads_effects(addressee):
        return why
    if "segment_effect" not in dataset:
        why[...] = NO_EFFECTS
    elif dataset.sizes["segment"] < 3:
        why[...] = "the task names fewer than two segments, so there is nothing to rank for the affected person"
    else:
        unchanged = dataset["ablated_logit_diff"].notnull() & dataset["segment_effect"][..., 0].isnull()
        why[:, unchanged.to_numpy()] = (
            "the ablation leaves a named segment as it is, so a ranking of segments would only restate the corruption"
        )
    return why


def with_claims(dataset: xr.Dataset, claim_map: ClaimMap) -> xr.Dataset:
    """A copy with `claim`, `n_components` and the attribute `claim_map`, which also holds each claim's sentence."""
    status = dataset["status"].to_numpy()
    selected = Selected(dataset, np.flatnonzero(status == "ok"), claim_map)
    n_components = np.full(status.size, np.nan)
    n_components[selected.rows] = selected.circuits.n_components[selected.circuit]
    keys = np.full((status.size, len(ADDRESSEES), len(GRANULARITIES)), "", dtype=object)
    sentences: dict[str, dict[str, dict[str, str]]] = {addressee: {} for addressee in ADDRESSEES}
    for a, addressee in enumerate(ADDRESSEES):
        ranked = np.flatnonzero(unranked(dataset, claim_map, addressee).ravel()[selected.cell] == "")
        circuits, own = selected.circuits.only(ranked), np.full(len(selected.cell), "", dtype=object)
        for g, granularity in enumerate(GRANULARITIES):
            claims = claim_map.claims(circuits, addressee, granularity)
            own[ranked] = claims.keys
            keys[selected.rows, a, g] = own[selected.circuit]
            sentences[addressee][granularity] = claims.sentences
    variables = {
        name: (VARIABLES[name].dims, values, {"description": VARIABLES[name].description})
        for name, values in (
            ("n_components", n_components.reshape(status.shape)),
            ("claim", keys.reshape(*status.shape, *keys.shape[1:])),
        )
    }
    return dataset.assign(variables).assign_attrs(claim_map=json.dumps(claim_map.config | {"sentences": sentences}))


def sentences_of(dataset: xr.Dataset, addressee: str, granularity: str) -> dict[str, str]:
    """A built-in claim is worded anew, since an earlier release's sentence may say more than was measured."""
    stored = json.loads(dataset.attrs["claim_map"]).get("sentences", {}).get(addressee, {}).get(granularity, {})
    if (claim_map := stored_claim_map(dataset.attrs["claim_map"])).function:
        return stored
    wording = claim_map.wording(segments_of(dataset, claim_map), addressee, graph_of(dataset).n_layers)
    return {key: wording.sentence(addressee, key) for key in stored}


def claims_table(dataset: xr.Dataset, addressee: str = HEADLINE[0], granularity: str = HEADLINE[1]) -> pd.DataFrame:
    """One row per specification inside the nesting. The index is its flat position in `status`."""
    status = dataset["status"].to_numpy()
    rows = np.flatnonzero(status != "not_applicable")
    codes = dict(zip(AXES, np.unravel_index(rows, status.shape), strict=True))
    columns = {
        axis: pd.Categorical.from_codes(codes[axis], [str(level) for level in dataset[axis].to_numpy()])
        for axis in AXES
    }
    claim_map = stored_claim_map(dataset.attrs["claim_map"])
    counts = unranked(dataset, claim_map, addressee)[tuple(codes[axis] for axis in CELL_AXES)] == ""
    claims = dataset["claim"].sel(addressee=addressee, granularity=granularity).to_numpy()
    columns |= {"status": np.where(counts, status.ravel()[rows], "excluded"), "claim": claims.ravel()[rows]}
    columns |= {name: pd.array(dataset[name].to_numpy().ravel()[rows], dtype="Int64") for name in SIZES}
    if claim_map.reads_effects(addressee):
        columns[MEASUREMENT] = np.ravel_multi_index([codes[axis] for axis in EFFECT_AXES], dataset["cause"].shape[1:])
    return pd.DataFrame(columns, index=rows)


def causes(dataset: xr.Dataset, table: pd.DataFrame, addressee: str = HEADLINE[0]) -> list[dict[str, Any]]:
    """The causes that hold for whole cells of a claims table, and how many specifications share each."""
    own = dataset["cause"].to_numpy()
    no_claim = unranked(dataset, stored_claim_map(dataset.attrs["claim_map"]), addressee)
    cause = np.where(no_claim == "", own, no_claim)[tuple(table[axis].cat.codes for axis in CELL_AXES)]
    found = Counter(zip(table["status"][cause != ""], cause[cause != ""].tolist(), strict=True)).most_common()
    return [{"status": status, "cause": text, "n_specifications": count} for (status, text), count in found]
