"""From a request to its plan."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from filable.axes import SELECTION, cell_axes, with_further
from filable.circuits.given import GIVEN
from filable.circuits.ranking import ladder_of
from filable.claims.maps import configured_claim_map
from filable.engine.methods import method_of, selections_for
from filable.engine.support import check_runnable
from filable.errors import InputError
from filable.levels import NO_CORRUPTION, Cell, Choice
from filable.models.checkpoint import Checkpoint
from filable.plan.names import CellNames, Namer, digest, engine_name
from filable.plan.plan import Plan, PlannedCell, PlannedPrompts
from filable.plan.provenance import code_commit, package_versions
from filable.plan.request import Request
from filable.plan.sampling import drawn, runnable, shuffled
from filable.rules import RULES
from filable.tasks.prompts import long_answers

MAX_CELLS = 100_000


def make_plan(request: Request, registration: Mapping[str, Any] | None = None, weigh: bool = True) -> Plan:
    """Refuses what cannot run before it fetches and hashes the weights. Without `weigh`, names match no stored work."""
    checkpoint, task, graph = request.model, request.task, request.model.architecture.graph
    axes: dict[str, list[Any]] = {axis: [level.name for level in levels] for axis, levels in request.levels.items()}
    axes["corruption"].append(NO_CORRUPTION)
    axes["metric"] = axes["metric"] or [NO_CORRUPTION]
    axes["seed"] = list(request.seeds)
    if (size := prod(len(axes[axis]) for axis in cell_axes(axes))) > MAX_CELLS:
        raise InputError(f"the grid crosses {size:,} cells and the limit is {MAX_CELLS:,}: sweep fewer levels at once")

    if request.settings.name != "native" and not isinstance(checkpoint, Checkpoint):
        raise InputError("engine=auto_circuit reads a model from its files: give a name or a folder")

    sets = []
    for variant, seed in product(request.levels["variant"], request.seeds):
        prompts = task.prompts(variant, seed, request.levels["corruption"])
        cells = {
            cell: cell.objective.excluded or prompts.exclusion(cell.ablation)
            for cell in _nested_cells(request, variant.name, seed)
        }
        if not cells:
            raise InputError(
                "these levels give no cell: an objective that starts from the corrupt prompt needs ablation=resample, "
                "corruption=none needs an ablation that reads no corruption, and mask and acdc take few selections"
            )
        check_runnable(checkpoint.architecture, prompts, [cell for cell in cells if not cells[cell]], request.settings)
        sets.append((variant.name, seed, prompts, cells))

    weights = checkpoint.digest if weigh else ""
    instrument = engine_name(weights, request.settings)
    budgets = [level.budget(graph.n_edges) for level in request.levels["threshold"] if level.tau is None]
    ladder, given = tuple(sorted({*ladder_of(graph), *budgets})), request.given
    own_ladder = () if ladder == ladder_of(graph) else ladder
    prompt_sets, planned, discovery = [], [], []
    for position, (variant_name, seed, prompts, cells) in enumerate(sets):
        namer = Namer(instrument, prompts, request.config["segment_effects"])
        prompt_sets.append(PlannedPrompts(variant_name, seed, prompts, namer.profile))
        discovery.append(namer.discovery)
        planned += [
            PlannedCell(cell, position, namer.cell(cell, own_ladder, given), why) for cell, why in cells.items()
        ]
    _refuse_equal_cells(planned)
    if not request.count_duplicates:
        planned = list(_without_duplicates(planned, prompt_sets))
    hashes = {side or NO_CORRUPTION: digest([each[side] for each in discovery]) for side in discovery[0]}
    grid = Plan(
        axes={axis: axes[axis] for axis in with_further(axes)},
        graph=graph,
        rungs=(int(given.mask(graph).sum()),) if given else ladder,
        given=given,
        model=checkpoint.name,
        settings=request.settings,
        instrument=instrument,
        store=request.store,
        min_accuracy=task.settings.min_accuracy,
        metrics=list(request.levels["metric"]),
        thresholds=list(request.levels["threshold"]),
        attributes=_attributes(request, weights, prompt_sets)
        | {"registration": registration or {}, "prompt_hashes": hashes},
        example=task.example(prompt_sets[0].prompts),
        cells=planned,
        prompt_sets=prompt_sets,
        claim_map=configured_claim_map(request.config["claim_map"]).config,
        rules=RULES,
        min_effect=task.settings.min_effect,
        revision=checkpoint.revision,
    )
    if not isinstance(request.sample, int):
        return grid  # sample=auto draws from it as it goes
    return drawn(grid, shuffled(grid, runnable(grid), request.sample_seed)[: request.sample])


def _nested_cells(request: Request, variant: str, seed: int) -> Iterator[Cell]:
    levels = request.levels
    further = [own for own in levels.values() if own and isinstance(own[0], Choice)]
    for objective, *choices, ablation in product(levels["objective"], *further, levels["ablation"]):
        rules = [choice.settings["rule"] for choice in choices if choice.axis == SELECTION and choice.code]
        if method_of(objective).defined_for(ablation) and set(rules) <= set(selections_for(objective)):
            is_read = "corruption" not in objective.ignores + ablation.ignores
            for corruption in [level.name for level in levels["corruption"]] if is_read else [NO_CORRUPTION]:
                yield Cell(objective, ablation, corruption, variant, seed, tuple(choices))


def _refuse_equal_cells(cells: list[PlannedCell]) -> None:
    first: dict[CellNames, PlannedCell] = {}
    for planned in cells:
        if (other := first.setdefault(planned.names, planned)) is not planned:
            axis = next(axis for axis in other.levels if other.levels[axis] != planned.levels[axis])
            raise InputError(
                f"the {axis}s {other.levels[axis]} and {planned.levels[axis]} are equal, or give the same prompts, "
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
        work = (
            cell.objective.gradient,
            ablation.reads,
            ablation.per_position,
            ablation.learned,
            pools[pair],
            cell.choices,
        )
        if planned.excluded or (other := first.setdefault(work, planned)) is planned:
            yield planned
        else:
            axis = next(axis for axis in other.levels if other.levels[axis] != planned.levels[axis])
            equal = f"{axis}={planned.levels[axis]} gives the ranking of {axis}={other.levels[axis]} on these prompts"
            yield replace(planned, excluded=f"{equal}, so one choice would count twice")


def _attributes(request: Request, weights: str, prompt_sets: list[PlannedPrompts]) -> dict[str, Any]:
    levels = {
        axis: {level.name: {"source": level.source, "parameters": level.parameters} for level in levels}
        for axis, levels in request.levels.items()
    }
    if given := request.given:
        names = [request.model.architecture.graph.component_names[index] for index in given.components]
        parameters = {"components": names, "n_random": given.n_random}
        levels["objective"] = {GIVEN: {"source": given.name, "parameters": parameters}}
    return {
        "study": request.study,
        "model": request.config["model"]["name"],
        "task": request.task.name,
        "answers": long_answers(
            [each for own in prompt_sets for each in own.prompts.discovery + own.prompts.evaluation]
        ),
        "d_model": request.model.architecture.d_model,
        "weights_sha256": weights,
        "revision": request.model.revision or "",
        "config": request.config,
        "levels": levels,
        "descriptions": {
            axis: {level.name: level.description for level in own} for axis, own in request.levels.items()
        },
        "versions": package_versions(),
        "commit": code_commit(),
    }
