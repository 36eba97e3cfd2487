"""The grid, laid out: all that a job needs to do its work and that `filable status` needs to gather it."""

import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from filable.circuits.curves import Curves
from filable.circuits.graph import Graph
from filable.circuits.selection import Selection
from filable.circuits.settings import EngineSettings
from filable.circuits.support import check_runnable
from filable.claims.maps import configured_claim_map
from filable.errors import InputError
from filable.grid.levels import AXES, CELL_AXES, NO_CORRUPTION, Cell, Metric, Threshold
from filable.grid.provenance import code_commit, package_versions
from filable.grid.request import Request, adapter
from filable.registration.record import record_of
from filable.results.atomic import replacing
from filable.results.names import CellNames, Namer, digest, instrument_name
from filable.rules import FIRST_RULES, RULES
from filable.tasks.prompts import PromptSet

FORMAT_VERSION = 2
MAX_CELLS = 100_000


@dataclass(frozen=True)
class PlannedPrompts:
    variant: str
    seed: int
    prompts: PromptSet
    profile: str  # its name in the store


@dataclass(frozen=True)
class PlannedCell:
    cell: Cell
    prompt_set: int  # position in Plan.prompt_sets
    names: CellNames
    excluded: str | None

    @property
    def levels(self) -> dict[str, str | int]:
        cell = self.cell
        names = (cell.objective.name, cell.ablation.name, cell.corruption, cell.variant, cell.seed)
        return dict(zip(CELL_AXES, names, strict=True))

    def __str__(self) -> str:
        return " ".join(f"{axis}={level}" for axis, level in self.levels.items())


@dataclass(frozen=True, kw_only=True)
class Plan:
    format_version: int = FORMAT_VERSION
    axes: dict[str, list[Any]]
    graph: Graph
    model: str
    settings: EngineSettings
    instrument: str
    store: Path
    min_accuracy: float
    metrics: list[Metric]
    thresholds: list[Threshold]
    attributes: dict[str, Any]  # of results.nc
    cells: list[PlannedCell]
    prompt_sets: list[PlannedPrompts]
    claim_map: dict[str, Any]
    rules: int = FIRST_RULES
    min_effect: float | None = None
    revision: str | None = None  # of a model on the hub
    not_sampled: tuple[dict[str, str | int], ...] = ()  # the levels of each cell that a sample leaves out of `cells`
    jobs: tuple[list[int], ...] = ()  # positions in `cells`; a job with none only checks the model's accuracy

    @property
    def specifications_per_cell(self) -> int:
        return len(self.metrics) * len(self.thresholds)

    @property
    def selection(self) -> Selection:
        return Selection(self.metrics, self.thresholds, signed=self.min_effect is not None)

    @property
    def identity(self) -> str:
        """Two plans that agree in this are one sweep, wherever and in however many attempts it runs."""
        about = [self.attributes.get(key) for key in ("study", "model", "task", "levels", "registration")]
        cells = [(cell.names.curves, cell.names.effects, cell.excluded) for cell in self.cells]
        return digest(about, cells, self.axes, self.claim_map, self.rules, self.min_effect)

    def is_done(self, curves: Curves) -> bool:
        return not self.selection.missing(curves)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(adapter(Plan).dump_json(self))

    @staticmethod
    def load(path: Path) -> "Plan":
        content = path.read_bytes()
        try:
            if (version := json.loads(content)["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} has plan format {version}, and this filable reads {FORMAT_VERSION}: upgrade")
            return adapter(Plan).validate_json(content)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Run the sweep's command again: finished work is kept") from None


def make_plan(request: Request, weigh: bool = True) -> Plan:
    """Refuses what cannot run before it fetches and hashes the weights. Without `weigh`, names match no stored work."""
    checkpoint, task = request.checkpoint, request.task
    axes: dict[str, list[Any]] = {axis: [level.name for level in levels] for axis, levels in request.levels.items()}
    axes["corruption"].append(NO_CORRUPTION)
    axes["seed"] = list(request.seeds)
    if (size := prod(len(axes[axis]) for axis in CELL_AXES)) > MAX_CELLS:
        raise InputError(f"the grid crosses {size:,} cells and the limit is {MAX_CELLS:,}: sweep fewer levels at once")

    drawn = []
    for variant, seed in product(request.variants, request.seeds):
        prompts = task.prompts(variant, seed, request.corruptions)
        cells = {
            cell: cell.objective.excluded or prompts.exclusion(cell.ablation)
            for cell in _nested_cells(request, variant.name, seed)
        }
        if not cells:
            raise InputError(
                "these levels give no cell: an objective with path: inputs needs ablation=resample, "
                "and corruption=none needs an ablation that reads no corruption"
            )
        runnable = [cell for cell, excluded in cells.items() if not excluded]
        check_runnable(checkpoint.architecture, prompts, runnable, request.settings)
        drawn.append((variant.name, seed, prompts, cells))

    weights = checkpoint.digest if weigh else ""
    instrument = instrument_name(weights, request.settings)
    prompt_sets, planned = [], []
    for position, (variant_name, seed, prompts, cells) in enumerate(drawn):
        namer = Namer(instrument, prompts)
        prompt_sets.append(PlannedPrompts(variant_name, seed, prompts, namer.profile))
        planned += [PlannedCell(cell, position, namer.cell(cell), excluded) for cell, excluded in cells.items()]
    _refuse_equal_cells(planned)
    if not request.count_duplicates:
        planned = list(_without_duplicates(planned, prompt_sets))
    planned, left_out = sampled(planned, request.sample, request.sample_seed)
    return Plan(
        axes={axis: axes[axis] for axis in AXES},
        graph=checkpoint.architecture.graph,
        model=checkpoint.name,
        settings=request.settings,
        instrument=instrument,
        store=request.store,
        min_accuracy=task.min_accuracy,
        metrics=list(request.metrics),
        thresholds=list(request.thresholds),
        attributes=_attributes(request, weights),
        cells=planned,
        prompt_sets=prompt_sets,
        claim_map=configured_claim_map(request.config["claim_map"]).config,
        rules=RULES,
        min_effect=task.min_effect,
        revision=checkpoint.revision,
        not_sampled=tuple(cell.levels for cell in left_out),
    )


def _nested_cells(request: Request, variant: str, seed: int) -> Iterator[Cell]:
    corruptions = [level.name for level in request.corruptions]
    for objective, ablation in product(request.objectives, request.ablations):
        if objective.defined_for(ablation):
            for corruption in corruptions if ablation.reads_corruption else [NO_CORRUPTION]:
                yield Cell(objective, ablation, corruption, variant, seed)


def sampled(cells: list[PlannedCell], size: int | None, seed: int) -> tuple[list[PlannedCell], list[PlannedCell]]:
    """The cells that are drawn or excluded, and the others.

    A cell's place in the draw is a hash of the seed and its levels. So a larger sample holds every smaller one,
    on any machine and in whatever order the levels are named.
    """
    if size is None:
        return cells, []
    runnable = (position for position, cell in enumerate(cells) if not cell.excluded)
    order = sorted(runnable, key=lambda position: digest(seed, cells[position].levels))
    left_out = set(order[size:])
    return [cell for at, cell in enumerate(cells) if at not in left_out], [cells[at] for at in sorted(left_out)]


def _refuse_equal_cells(cells: list[PlannedCell]) -> None:
    first: dict[CellNames, PlannedCell] = {}
    for planned in cells:
        if (other := first.setdefault(planned.names, planned)) is not planned:
            axis = next(axis for axis in CELL_AXES if other.levels[axis] != planned.levels[axis])
            raise InputError(
                f"the {axis}s {other.levels[axis]} and {planned.levels[axis]} give the same prompts, "
                "so one choice would count twice: leave one out"
            )


def _without_duplicates(cells: list[PlannedCell], prompt_sets: list[PlannedPrompts]) -> Iterator[PlannedCell]:
    """Levels can differ in their settings and still compute the same. The first such cell stays."""
    pools: dict[Hashable, Hashable] = {}
    first: dict[Hashable, PlannedCell] = {}
    for planned in cells:
        cell, ablation = planned.cell, planned.cell.ablation
        if (pair := (planned.prompt_set, ablation, cell.corruption)) not in pools:
            pools[pair] = prompt_sets[planned.prompt_set].prompts.pools(ablation, cell.corruption)
        work = (cell.objective.gradient, ablation.reads, ablation.per_position, pools[pair])
        if planned.excluded or (other := first.setdefault(work, planned)) is planned:
            yield planned
        else:
            axis = next(axis for axis in CELL_AXES if other.levels[axis] != planned.levels[axis])
            equal = f"{axis}={planned.levels[axis]} gives the ranking of {axis}={other.levels[axis]} on these prompts"
            yield replace(planned, excluded=f"{equal}, so one choice would count twice")


def _attributes(request: Request, weights: str) -> dict[str, Any]:
    return {
        "study": request.study,
        "model": request.config["model"]["name"],
        "task": request.task.name,
        "d_model": request.checkpoint.architecture.d_model,
        "weights_sha256": weights,
        "revision": request.checkpoint.revision or "",
        "config": request.config,
        "levels": {
            axis: {level.name: {"source": level.source, "parameters": level.parameters} for level in levels}
            for axis, levels in request.levels.items()
        },
        "versions": package_versions(),
        "commit": code_commit(),
        "registration": record_of(request, Path.cwd()),
    }
