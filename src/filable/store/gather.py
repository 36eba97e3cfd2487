"""From the store to `results.nc`."""

import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from filable.axes import CELL_AXES, cell_axes
from filable.circuits.criteria import DISCARDED
from filable.claims.maps import ClaimMap
from filable.claims.table import DRAW, OPEN_FROM
from filable.plan.plan import Plan
from filable.progress import tracked
from filable.results.claims import with_claims
from filable.results.dataset import (
    BEHAVIOUR,
    BY_EDGE,
    EFFECT_AXES,
    RANDOM_RECOVERY,
    RUNG_EDGES,
    VARIABLES,
    keeps_scores,
    pending_dataset,
    rung_edges,
    with_rows,
    write_results,
)
from filable.results.earlier import make_room
from filable.results.example import write_example
from filable.results.sparse import CellIndex
from filable.rules import FIRST_RULES
from filable.store.files import Ranking, Store, Stored, StoreError
from filable.store.inventory import Inventory

BLANK = "every score is zero, so the ranking would be alphabetical"


class Gatherer:
    """The dataset depends on the plan alone, and not on what more the store has measured for other sweeps."""

    def __init__(self, plan: Plan, store: Store, inventory: Inventory, failures: Mapping[int, str]) -> None:
        self._plan, self._store, self._inventory, self._failures = plan, store, inventory, failures
        self._where = {axis: {level: at for at, level in enumerate(plan.axes[axis])} for axis in cell_axes(plan.axes)}
        self._by_cell = (*self._where, "metric", "threshold")
        self._index = [self._locate(cell.levels) for cell in plan.cells]
        self._selected = {
            position: self._select(inventory.stored[position])
            for position in sorted(inventory.stored.keys() - inventory.unfinished)
        }

    def write_status(self, path: Path) -> None:
        write_results(self._with_status(["status"]), path)

    def write(self, path: Path, claim_map: ClaimMap) -> xr.Dataset:
        """Returns what it wrote."""
        make_room(path, dataset := self.dataset(claim_map))
        write_results(dataset, path)
        if self._plan.example:
            write_example(path, self._plan.identity, self._plan.example)
        return dataset

    def dataset(self, claim_map: ClaimMap) -> xr.Dataset:
        plan = self._plan
        unknown = {*BY_EDGE, *(BEHAVIOUR if plan.rules == FIRST_RULES else ())}
        dataset = self._with_status([name for name in VARIABLES if name not in unknown])
        dataset.attrs["device"] = ", ".join(sorted({self._inventory.stored[cell].device for cell in self._selected}))
        self._add_profiles(dataset)
        self._add_effects(dataset)
        dataset = with_rows(dataset, "entry_rung", self._add_circuits(dataset), plan.graph.n_edges)
        dataset.attrs["learned"] = json.dumps(self._learned())
        if not plan.given and keeps_scores(len(self._selected), plan.graph):
            scores = {self._index[position]: self._ranking(position).scores for position in self._selected}
            dataset = with_rows(dataset, "score", scores, plan.graph.n_edges)
        dataset["tau"].values[:] = np.array([threshold.tau for threshold in plan.thresholds], float)
        causes = dataset["cause"].values
        blank = {position: BLANK for position in self._selected if self._inventory.stored[position].blank}
        for position, cause in {**self._failures, **blank, **self._inventory.excluded}.items():
            causes[self._index[position]] = cause
        if plan.given:
            dataset[RANDOM_RECOVERY] = self._random_recovery(dataset)
        self._add_order(dataset)
        return with_claims(dataset, claim_map)

    def _add_order(self, dataset: xr.Dataset) -> None:
        plan, like = self._plan, dataset["cause"]
        cells = tuple(np.transpose([*self._index, *map(self._locate, plan.not_sampled)]))
        for name, values, about in (
            (DRAW, plan.places, "the cell's place in the draw; 0: not drawn; NaN: it could not be"),
            (OPEN_FROM, plan.open_from, "the first place in the draw that was open to the cell"),
        ):
            if values:
                dataset[name] = like.dims, np.full(like.shape, np.nan), {"description": about}
                dataset[name].values[cells] = np.array(values, float)

    def _locate(self, levels: Mapping[str, str | int]) -> CellIndex:
        return tuple(self._where[axis][levels[axis]] for axis in self._where)

    def _select(self, stored: Stored) -> np.ndarray:
        """[metric, threshold]: the index of the selected rung, or DISCARDED."""
        plan, curves = self._plan, stored.curves
        metrics, thresholds = plan.metrics, plan.thresholds
        if not metrics:
            rungs = [plan.ladder.index(budget.budget(plan.graph.n_edges)) for budget in thresholds]
            return np.where(stored.blank or np.less(rungs, stored.first_rung), DISCARDED, [rungs])
        select = self._plan.criteria.select
        chosen = [select(curves, *levels) if curves else DISCARDED for levels in product(metrics, thresholds)]
        return np.array(chosen).reshape(len(metrics), len(thresholds))

    def _with_status(self, variables: list[str]) -> xr.Dataset:
        plan = self._plan
        prompts = plan.prompt_sets[0].prompts
        segments = dict.fromkeys(name for each in plan.prompt_sets for name in each.prompts.segment_names[:-1])
        dataset = pending_dataset(
            plan.axes,
            plan.graph,
            plan.ladder,
            n_prompts=len(prompts.evaluation),
            segments=[*segments, prompts.segment_names[-1]],
            variables=variables,
            rules=plan.rules,
            sweep=plan.identity,
            **plan.attributes,
        )
        status = dataset["status"].transpose(*self._by_cell).values
        status[...] = "not_applicable"
        for levels in plan.not_sampled:
            status[self._locate(levels)] = "not_sampled"
        for position, index in enumerate(self._index):
            if position in self._selected:
                status[index] = np.where(self._selected[position] == DISCARDED, "discarded", "ok")
            elif position in self._inventory.excluded:
                status[index] = "excluded"
            else:
                status[index] = "failed" if position in self._failures else "pending"
        return dataset

    def _add_profiles(self, dataset: xr.Dataset) -> None:
        segments = dataset["segment"].values.tolist()
        for planned, profile in zip(self._plan.prompt_sets, self._inventory.profiles, strict=True):
            if profile:
                at = self._plan.axes["variant"].index(planned.variant), self._plan.axes["seed"].index(planned.seed)
                mass = dataset["segment_mass"].values[at]
                mass[...] = 0
                mass[:, [segments.index(name) for name in planned.prompts.segment_names]] = profile.segment_mass
                dataset["accuracy"].values[at] = profile.accuracy
                dataset["mean_logit_diff"].values[at] = profile.logit_diff.mean()
                if profile.probability is not None:
                    dataset["answer_probability"].values[at] = profile.probability[:, 0].mean()

    def _add_effects(self, dataset: xr.Dataset) -> None:
        # The objectives of one ablation, corruption and prompt set share their effects.
        for at, effects in {
            self._index[cell][-len(EFFECT_AXES) :]: found for cell, found in self._inventory.effects.items()
        }.items():
            dataset["intact_logit_diff"].values[at[2:]] = effects.intact.mean()
            dataset["ablated_logit_diff"].values[at] = effects.ablated.mean()
            dataset["segment_effect"].values[at][:-1] = effects.segments
            if not np.isnan(effects.corrupt).any():
                dataset["preference_changed"].values[at[1:]] = np.mean((effects.corrupt > 0) != (effects.intact > 0))

    def _add_circuits(self, dataset: xr.Dataset) -> dict[CellIndex, np.ndarray]:
        """Returns each ranking's `entry_rung`."""
        ladder, sizes = self._plan.ladder, rung_edges(dataset).copy()
        n_edges = dataset["n_edges"].transpose(*self._by_cell).values
        entry_rung, recovery, correct = {}, dataset["recovery"].values, dataset["correct"].values
        outside = (~self._plan.given.mask(self._plan.graph)).astype(np.int8) if self._plan.given else None
        for position, selected in tracked(self._selected.items(), "Gathering"):
            index, curves, kept = self._index[position], self._inventory.stored[position].curves, selected != DISCARDED
            if self._inventory.stored[position].blank:
                continue
            entry_rung[index] = self._ranking(position).entry_rung if outside is None else outside
            if self._plan.cells[position].names.selection:
                sizes.values[index] = np.bincount(entry_rung[index], minlength=len(ladder)).cumsum()[: len(ladder)]
            chosen_sizes: np.ndarray = sizes.values[index][selected]  # inlined, it slows mypy
            n_edges[index] = np.where(kept, chosen_sizes, np.nan)
            if not (curves and self._plan.metrics):
                continue
            correct[index][selected[kept]] = curves.correct[selected[kept]]
            climbed = np.where(kept, selected + 1, len(ladder)).max(axis=1)
            for row, metric, rungs in zip(recovery[index], self._plan.metrics, climbed, strict=True):
                row[:rungs] = self._plan.criteria.recovery(curves, metric)[:rungs]
        if (sizes != dataset["rung"]).any():
            dataset[RUNG_EDGES] = sizes.assign_attrs(description="edges of the circuit at each rung")
        return entry_rung

    def _learned(self) -> dict[str, Any]:
        """For each set of masks or of constants: its steps, and its loss in each window."""
        found, described = {}, {}
        for planned in (self._plan.cells[position] for position in self._selected):
            for name, axes in (
                (planned.names.constants, ("ablation", "variant", "seed")),
                (planned.names.scores, CELL_AXES),
            ):
                described[name] = " ".join(f"{axis}={planned.levels[axis]}" for axis in axes)
        for name, label in described.items():
            if name and (saved := self._store.progress(name)) and "losses" in saved:
                found[label] = {"steps": saved["steps"].item(), "losses": saved["losses"].sum(axis=1).tolist()}
        return found

    def _random_recovery(self, dataset: xr.Dataset) -> xr.Variable:
        plan, like = self._plan, dataset["recovery"]
        values = np.full((*like.shape[:-1], plan.n_circuits - 1), np.nan)
        for position in self._selected:
            if curves := self._inventory.stored[position].curves:
                values[self._index[position]] = [plan.criteria.recovery(curves, each)[1:] for each in plan.metrics]
        return xr.Variable((*like.dims[:-1], "random"), values, {"description": "of random circuits of its size"})

    def _ranking(self, position: int) -> Ranking:
        if ranking := self._store.ranking(
            self._plan.cells[position].names.ranking, self._inventory.stored[position].tag
        ):
            return ranking
        raise StoreError(f"the store {self._store.folder} lost a file while it was read: run the command again")
