"""Many circuits of one graph. A circuit is any set of edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from filable.models.graph import Graph

_CELLS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class CircuitSet:
    """Circuit i holds the edges at which `entry[row[i]] <= cut[i]`. So nested circuits, as on a ladder, share a row."""

    graph: Graph
    entry: np.ndarray  # int8 [row, edge]
    row: np.ndarray
    cut: np.ndarray
    pruned: np.ndarray  # [circuit]: 1 where only the components with a path to the logits count

    @classmethod
    def of(cls, graph: Graph, masks: np.ndarray, pruned: np.ndarray | int = 0) -> "CircuitSet":
        """From bool [circuit, edge]."""
        zeros = np.zeros(len(masks), int)
        return cls(graph, (~masks).astype(np.int8), np.arange(len(masks)), zeros, zeros + pruned)

    def __len__(self) -> int:
        return len(self.row)

    def mask(self, circuit: int) -> np.ndarray:
        return self.entry[self.row[circuit]] <= int(self.cut[circuit])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([np.count_nonzero(self.mask(circuit)) for circuit in range(len(self))], dtype=int)

    @cached_property
    def members(self) -> np.ndarray:
        """bool [circuit, component]"""
        return component_entry_rungs(self.graph, self.entry)[self.pruned, self.row] <= self.cut[:, None]

    def edge_counts(self, weights: np.ndarray) -> np.ndarray:
        """For each edge, the total weight of the circuits that hold it."""
        counts = np.zeros(self.entry.shape[1], dtype=np.int32)
        for circuit in np.flatnonzero(weights).tolist():
            counts += self.mask(circuit) * np.int32(weights[circuit])
        return counts.astype(np.int64)


def component_entry_rungs(graph: Graph, entry_rung: np.ndarray) -> np.ndarray:
    """[cell, edge] to [2, cell, component]: its first rung with an edge, and with a path to the logits."""
    never, stops = np.iinfo(entry_rung.dtype).max, graph.fan_in.cumsum()
    inputs = list(zip(graph.destination_component + 1, stops - graph.fan_in, stops, strict=True))
    found = np.empty((2, len(entry_rung), graph.n_components), entry_rung.dtype)
    for start in range(0, len(entry_rung), _CELLS_AT_ONCE):
        by_edge = np.ascontiguousarray(entry_rung[start : start + _CELLS_AT_ONCE].T)
        touched, connected = by_source = np.full((2, graph.n_sources, by_edge.shape[1]), never, entry_rung.dtype)
        for owner, first, stop in reversed(inputs):  # the logits have no owner, and are at 0
            edges, read = by_edge[first:stop], slice(stop - first)
            np.minimum(touched[read], edges, out=touched[read])
            np.minimum(connected[read], np.maximum(edges, connected[owner]) if owner else edges, out=connected[read])
            np.minimum(touched[owner], edges.min(axis=0), out=touched[owner])
        found[:, start : start + _CELLS_AT_ONCE] = by_source[:, 1:].transpose(0, 2, 1)
    return found
