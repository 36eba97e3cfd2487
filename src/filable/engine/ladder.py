"""Climb the ladders of several cells in step, until each of their specifications is decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from filable.circuits.criteria import Criteria
from filable.circuits.curves import RUNS, VALUES, Curves, Points
from filable.engine.metrics import Targets, measure
from filable.engine.protocol import Engine, Trial
from filable.levels import Cell
from filable.tasks.prompts import PromptSet

# Trials whose logits are held at once.
TRIALS_AT_ONCE = 12


def climb(
    engine: Engine,
    prompts: PromptSet,
    progress: Mapping[Cell, tuple[Points, Curves]],
    criteria: Criteria,
) -> Iterator[tuple[Cell, Curves]]:
    """The cells share one ablation and corruption, so a circuit that two of them have in common runs once."""
    first = next(iter(progress))
    points = {cell: own for cell, (own, _) in progress.items()}
    climbing = {
        cell: replace(curves, values=curves.values.copy(), correct=curves.correct.copy())
        for cell, (_, curves) in progress.items()
    }
    measured: dict[tuple[str, bytes], np.ndarray] = {}  # [prompt, value]
    while climbing:
        wanted, trials = [], {}
        for cell, curves in list(climbing.items()):
            if not (missing := criteria.missing(curves)):
                yield cell, climbing.pop(cell)
            for run, point in sorted(missing):
                trial = engine.simplest(first.ablation, (run, points[cell](run, point)))
                key = (trial[0], np.packbits(trial[1]).tobytes())
                wanted.append((curves, run, point, key))
                if key not in measured:
                    trials[key] = trial
        keys = list(trials)
        for start in range(0, len(keys), TRIALS_AT_ONCE):
            batch = keys[start : start + TRIALS_AT_ONCE]
            measured.update(zip(batch, run_trials(engine, prompts, first, [trials[key] for key in batch]), strict=True))
        for curves, run, point, key in wanted:
            curves.values[RUNS.index(run), point] = measured[key].mean(0, dtype=np.float64)
            if run == "keep" and 1 <= point <= len(curves.correct):
                curves.correct[point - 1] = measured[key][:, VALUES.index("logit_diff")] > 0


def run_trials(engine: Engine, prompts: PromptSet, cell: Cell, trials: Sequence[Trial]) -> np.ndarray:
    """[trial, prompt, value]"""
    parts = [
        measure(logits, intact, Targets.of(prompts.evaluation[chunk.start : chunk.stop], logits.device))
        for chunk, intact, logits in engine.logits(prompts, cell.ablation, cell.corruption, trials)
    ]
    values = torch.cat(parts, dim=1).cpu().numpy()
    if not np.isfinite(values).all():
        raise FloatingPointError("a circuit's logits are NaN or infinite")
    return values
