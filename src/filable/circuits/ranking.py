"""The selection stage: from a cell's scores to the rung of a ladder at which each edge enters its circuits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from filable.levels import Level
from filable.models.graph import Graph

# The rule below, in the name of each selection and in each lock. A change to the rule must change this.
RULE = {"order": "absolute score", "ties": "name", "ladder": "1-2-5 from 10 to a third"}
FIRST_RULE = {"order": "absolute score", "ties": "name", "ladder": "1-2-5 from 10 to a third"}  # of store format 1


@dataclass(frozen=True, kw_only=True)
class Reordering(Level):
    """A level of an axis at this stage. As it stands it changes nothing, and serves as that axis's default."""

    def priority(self, before: np.ndarray, scores: np.ndarray, graph: Graph) -> np.ndarray:
        """[edge]: the highest enters first. `before` is the absolute score, or what the previous axis made of it."""
        return before


def ladder_of(graph: Graph) -> tuple[int, ...]:
    series = (step * 10**power for power in count(1) for step in (1, 2, 5))
    return tuple(takewhile(lambda size: 3 * size <= graph.n_edges, series))


def ranked(graph: Graph, scores: np.ndarray, levels: Sequence[Reordering] = ()) -> np.ndarray:
    """The edges from first to last."""
    priority = np.abs(scores).astype(np.float32)
    for level in levels:
        priority = np.asarray(level.priority(priority, scores, graph), np.float64)
        if priority.shape != scores.shape or not np.isfinite(priority).all():
            raise ValueError(f"the level {level.name} must give each of {len(scores):,} edges a finite priority")
    return graph.edges_by_name[np.argsort(-priority[graph.edges_by_name], kind="stable")]


def entry_rungs(graph: Graph, order: np.ndarray, ladder: Sequence[int]) -> np.ndarray:
    """For each edge, the index of the first rung that holds it, or len(ladder). So `<= i` is the circuit of rung i."""
    entry = np.full(graph.n_edges, len(ladder), np.int8)
    entry[order[: ladder[-1]]] = np.repeat(np.arange(len(ladder)), np.diff(ladder, prepend=0))
    return entry
