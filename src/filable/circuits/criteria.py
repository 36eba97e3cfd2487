"""Which rung of a cell's ladder each specification selects, and what must be measured next to know."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from filable.circuits.curves import RUNS, Curves
from filable.levels import Metric, Run, Threshold

DISCARDED = -1


@dataclass(frozen=True)
class Criteria:
    metrics: Sequence[Metric]
    thresholds: Sequence[Threshold]
    signed: bool = False  # discard a metric by which ablating everything does the model good

    def recovery(self, curves: Curves, metric: Metric) -> np.ndarray:
        """By rung, not clipped; NaN where not measured, or if the metric has nothing to recover."""
        curve = curves.of(metric)
        return (curve[1:-1] - curve[0]) / (np.nan if self.is_void(curve, metric) else curve[-1] - curve[0])

    def select(self, curves: Curves, metric: Metric, threshold: Threshold) -> int | None:
        """The index of the first rung with recovery ≥ 1 − τ; DISCARDED if there is none; None if not yet known."""
        if self.is_void(curves.of(metric), metric):
            return DISCARDED
        for rung, recovery in enumerate(self.recovery(curves, metric).tolist()):
            if recovery != recovery:
                return None
            if recovery >= 1 - (threshold.tau or 0):
                return rung
        return DISCARDED

    def missing(self, curves: Curves) -> set[tuple[Run, int]]:
        """The (run, point) pairs to measure next. Empty once every specification is decided."""
        measured = curves.measured
        wanted: set[tuple[Run, int]] = set()
        for metric in self.metrics:
            known = measured[RUNS.index(metric.run)]
            for threshold in self.thresholds:
                rung = self.select(curves, metric, threshold)
                if rung is None:
                    ends = {0, len(known) - 1}
                    points = {int(known.argmin())} if known[0] and known[-1] else ends
                    wanted |= {(metric.run, point) for point in points}
                elif rung != DISCARDED:
                    wanted.add(("keep", rung + 1))  # for the circuit's verdict on each prompt
        return {(run, point) for run, point in wanted if not measured[RUNS.index(run), point]}

    def is_void(self, curve: np.ndarray, metric: Metric) -> bool:
        span = curve[-1] - curve[0]
        if not self.signed or metric.run == "restore":  # which way a patch moves the corrupt prompt is not known
            return bool(span == 0)
        rises = (metric.run == "keep") != (metric.value == "kl")
        return bool((span if rises else -span) <= 0)
