"""One job: it checks the model's accuracy, then measures its cells and stores each piece as it finishes."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from filable.circuits.checkpoint import Checkpoint
from filable.circuits.curves import Curves
from filable.errors import InputError
from filable.grid.bundles import sharing_scores
from filable.grid.plan import Plan
from filable.grid.runs import Journal, Run, identify
from filable.results.names import instrument_name
from filable.results.store import Ranking, Store, Stored, StoreError
from filable.results.survey import check_behaviour
from filable.tasks.prompts import PromptSet

if TYPE_CHECKING:
    from filable.circuits.instrument import Instrument


@dataclass
class JobFunction:
    """What a launcher calls in each job. A job imports this module alone, and none that gathering needs."""

    run: Run | None = None
    checkpoint: Checkpoint | None = None  # saves a job in this process from hashing the weights again

    def __call__(self, config: Any) -> str | None:
        assert self.run
        return run_job(self.run, config.job, self.checkpoint)


def run_job(run: Run, job: int, checkpoint: Checkpoint | None = None) -> str | None:
    """Returns the error that ended the job, if one did. A failed cell does not end it."""
    journal = run.journal(job)
    try:
        journal.record(start=identify(os.getpid()))
        plan = Plan.load(run.plan_file)
        _Worker(plan, journal, checkpoint or Checkpoint(plan.model, plan.revision)).work(plan.jobs[job])
    except Exception as error:
        cause = _log(journal, "the job", error)
        journal.record_end(cause)
        return cause
    except KeyboardInterrupt:
        journal.record_end(interrupted=True)
        raise
    journal.record_end()
    return None


def _log(journal: Journal, subject: str, error: Exception) -> str:
    """Puts the traceback in the job's log, and returns the cause in a line."""
    with suppress(OSError), journal.log.open("a") as log:
        print(f"{subject} failed", *traceback.format_exception(error), sep="\n", file=log)
    message = " ".join(str(error).split())
    return message if isinstance(error, InputError) else f"{type(error).__name__}: {message}"[:500]


class _Worker:
    def __init__(self, plan: Plan, journal: Journal, checkpoint: Checkpoint) -> None:
        self._plan, self._journal, self._checkpoint = plan, journal, checkpoint
        self._store = Store(plan.store)

    @cached_property
    def _instrument(self) -> "Instrument":
        if instrument_name(self._checkpoint.digest, self._plan.settings) != self._plan.instrument:
            raise InputError("the model's weights or filable's numerics changed after the sweep was planned: rerun it")
        from filable.circuits.instrument import Instrument

        return Instrument(self._checkpoint, self._plan.settings)

    def work(self, cells: list[int]) -> None:
        self._check_behaviour()
        for _, group in groupby(cells, key=lambda cell: self._plan.cells[cell].prompt_set):
            together = self._recoverable(list(group))
            for bundle in sharing_scores(self._plan, together):
                stored = self._stored(bundle)
                self._attempt(self._score, [cell for cell in bundle if cell not in stored])
            stored = self._stored(together)
            for cell in (cell for cell, found in stored.items() if found.done):
                self._journal.record(done=cell)
            self._attempt(self._climb, [cell for cell, found in stored.items() if not found.done])

    def _recoverable(self, cells: list[int]) -> list[int]:
        """Effects come first, so that a cell with nothing to recover is never scored."""
        names = {cell: self._plan.cells[cell].names.effects for cell in cells}
        self._attempt(self._measure_effects, [cell for cell in cells if not self._store.effects(names[cell])])
        recoverable = []
        for cell in cells:
            if effects := self._store.effects(names[cell]):
                if effects.nothing_to_recover(self._plan.min_effect):
                    self._journal.record(done=cell)
                else:
                    recoverable.append(cell)
        return recoverable

    def _check_behaviour(self) -> None:
        profiles = []
        for planned in self._plan.prompt_sets:
            if not (profile := self._store.profile(planned.profile)):
                profile = self._instrument.profile(planned.prompts)
                self._store.save_profile(planned.profile, profile)
            profiles.append(profile)
        check_behaviour(self._plan, [*profiles])

    def _stored(self, cells: list[int]) -> dict[int, Stored]:
        """Asked anew before each step: another sweep, or this job before a requeue, may have done it."""
        self._store.refresh()
        found = {cell: self._store.cell(self._plan.cells[cell].names, self._plan.is_done) for cell in cells}
        return {cell: stored for cell, stored in found.items() if stored}

    def _attempt(self, step: Callable[["Instrument", list[int]], Iterator[int]], cells: list[int]) -> None:
        """If a shared step raises, its unfinished cells are tried one at a time, so that only the faulty ones fail."""
        if not cells:
            return
        instrument, unfinished = self._instrument, dict.fromkeys(cells)
        try:
            for cell in step(instrument, cells):
                del unfinished[cell]
        except StoreError:
            raise
        except Exception as error:
            if len(cells) == 1:
                cause = _log(self._journal, str(self._plan.cells[cells[0]]), error)
                self._journal.record(failed=cells[0], cause=cause)
                return
            _log(self._journal, f"a step shared by {len(cells)} cells, now to be tried one at a time,", error)
        else:
            return
        for cell in unfinished:  # outside the handler, whose traceback holds the failed step's tensors
            self._attempt(step, [cell])

    def _measure_effects(self, instrument: "Instrument", cells: list[int]) -> Iterator[int]:
        # In this order, cells that read the same corrupt prompts find their activations cached.
        for position in sorted(cells, key=lambda cell: self._plan.cells[cell].cell.corruption):
            cell, name = self._plan.cells[position].cell, self._plan.cells[position].names.effects
            if not self._store.effects(name):
                self._store.save_effects(name, instrument.effects(self._prompts(cells), cell.ablation, cell.corruption))
            yield position

    def _score(self, instrument: "Instrument", cells: list[int]) -> Iterator[int]:
        positions = {self._plan.cells[cell].cell: cell for cell in cells}
        for cell, scores in instrument.scores(self._prompts(cells), list(positions)):
            position = positions[cell]
            ranking = Ranking(scores, self._plan.graph.entry_rungs(scores), instrument.device)
            self._store.save_ranking(self._plan.cells[position].names, ranking)
            self._journal.record(scored=position)
            yield position

    def _climb(self, instrument: "Instrument", cells: list[int]) -> Iterator[int]:
        plan, prompts = self._plan, self._prompts(cells)
        progress, places = {}, {}
        for position, stored in self._stored(cells).items():
            planned = plan.cells[position]
            if ranking := self._store.ranking(planned.names, stored.tag):
                curves = stored.curves or Curves.empty(len(plan.graph.ladder), len(prompts.evaluation))
                progress[planned.cell], places[planned.cell] = (ranking.scores, curves), (position, stored.tag)
        for cell, curves in instrument.climb(prompts, progress, plan.selection):
            position, tag = places[cell]
            self._store.save_curves(plan.cells[position].names, tag, curves)
            self._journal.record(done=position)
            yield position

    def _prompts(self, cells: list[int]) -> PromptSet:
        return self._plan.prompt_sets[self._plan.cells[cells[0]].prompt_set].prompts
