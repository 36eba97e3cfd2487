"""Cells that share computation form a bundle, and bundles are dealt into jobs of even cost."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from filable.circuits.architecture import Architecture
from filable.circuits.cost import effects_flops, work_flops
from filable.grid.plan import Plan
from filable.results.survey import Survey


def sharing_scores(plan: Plan, cells: Iterable[int]) -> list[list[int]]:
    """The EAP cells of a prompt set share their backward passes; a cell that integrates along a path shares none."""
    groups = defaultdict(list)
    for position in cells:
        planned = plan.cells[position]
        groups[planned.prompt_set, -1 if planned.cell.objective.path == "intact" else position].append(position)
    return [group for _, group in sorted(groups.items())]


@dataclass(frozen=True)
class Bundle:
    cells: list[int]  # positions in the plan
    unscored: list[int]
    score_flops: float
    ladder_flops: float

    @property
    def flops(self) -> float:
        return self.score_flops + self.ladder_flops


@dataclass(frozen=True)
class Work:
    """What the store lacks of a plan."""

    plan: Plan
    architecture: Architecture
    survey: Survey

    @cached_property
    def bundles(self) -> list[Bundle]:
        survey = self.survey
        missing = (cell for cell in survey.unfinished if not (survey.is_climbed(cell) and cell in survey.effects))
        return [self._bundle(cells) for cells in sharing_scores(self.plan, missing)]

    @property
    def flops(self) -> float:
        return sum(bundle.flops for bundle in self.bundles)

    @cached_property
    def _unmeasured(self) -> set[int]:
        """One cell for each ablation, corruption and prompt set whose effects are not known."""
        lacking = (cell for cell in self.survey.unfinished if cell not in self.survey.effects)
        return set({self.plan.cells[cell].names.effects: cell for cell in lacking}.values())

    @property
    def parts(self) -> int:
        """The most jobs that could each have something to do."""
        return sum(len(self._pairs(bundle)) for bundle in self.bundles)

    def deal(self, n_jobs: int) -> list[list[int]]:
        """The cells of up to n_jobs jobs. A bundle loses some sharing when split, so it is split only if too large."""
        share, waiting, pieces = self.flops / n_jobs, list(self.bundles), []
        while waiting:
            bundle = waiting.pop()
            pairs = self._pairs(bundle)
            if bundle.flops > share * 1.001 and len(pairs) > 1:
                for half in (pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]):
                    waiting.append(self._bundle([cell for pair in half for cell in pair]))
            else:
                pieces.append(bundle)
        jobs: list[tuple[float, int, list[int]]] = [(0.0, number, []) for number in range(n_jobs)]
        for bundle in sorted(pieces, key=lambda bundle: (-bundle.flops, bundle.cells)):
            flops, number, cells = jobs[0]
            cells += bundle.cells
            heapq.heapreplace(jobs, (flops + bundle.flops, number, cells))
        return sorted(sorted(cells) for *_, cells in jobs if cells)

    def _pairs(self, bundle: Bundle) -> list[list[int]]:
        """Its cells by ablation and corruption: those of one pair share the work on their ladders."""
        pairs = defaultdict(list)
        for position in bundle.cells:
            cell = self.plan.cells[position].cell
            pairs[cell.corruption, cell.ablation.name].append(position)
        return [cells for _, cells in sorted(pairs.items())]

    def _bundle(self, cells: list[int]) -> Bundle:
        prompts = self.plan.prompt_sets[self.plan.cells[cells[0]].prompt_set].prompts

        def flops(positions: list[int], ladders: bool) -> float:
            chosen = [self.plan.cells[position].cell for position in positions]
            return work_flops(self.architecture, prompts, chosen, self.plan.metrics if ladders else ())

        unscored = [cell for cell in cells if cell not in self.survey.stored]
        scores = flops(unscored, ladders=False) if unscored else 0.0
        unclimbed = [cell for cell in cells if not self.survey.is_climbed(cell)]
        ladders = flops(unclimbed, ladders=True) - flops(unclimbed, ladders=False)
        effects = len(self._unmeasured.intersection(cells)) * effects_flops(self.architecture, prompts)
        return Bundle(cells, unscored, scores, ladders + effects)
