"""Many circuits of one graph. A circuit is any set of edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from filable.models.graph import Graph

Entries = Sequence[np.ndarray] | np.ndarray  # int8 [row][edge]. As a list, its rows need no copy

_CELLS_AT_ONCE, _LARGE = 128, 100_000  # and edges


@dataclass(frozen=True, eq=False)
class CircuitSet:
    """Circuit i holds the edges at which `entry[row[i]] <= cut[i]`. So nested circuits, as on a ladder, share a row."""

    graph: Graph
    entry: Entries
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
        counts = np.zeros(len(self.entry[0]) if len(self) else self.graph.n_edges, dtype=np.int64)
        for weight in np.unique(weights[weights > 0]).tolist():
            circuits = np.flatnonzero(weights == weight).tolist()
            for start in range(0, len(circuits), 255):  # bytes add up several times faster
                some = np.zeros(len(counts), np.uint8)
                for circuit in circuits[start : start + 255]:
                    some += self.mask(circuit).view(np.uint8)
                counts += weight * some.astype(np.int64)
        return counts


def component_entry_rungs(graph: Graph, entry: Entries) -> np.ndarray:
    """[cell][edge] to [2, cell, component]: its first rung with an edge, and with a path to the logits."""
    step = _CELLS_AT_ONCE if graph.n_edges < _LARGE else 1
    blocks = [_of_block(graph, np.asarray(entry[start : start + step])) for start in range(0, len(entry), step)]
    return np.concatenate(blocks or [np.zeros((2, 0, graph.n_components), np.int8)], axis=1)


def _of_block(graph: Graph, entry: np.ndarray) -> np.ndarray:
    # numpy is quick along long rows: a large model's sources are that, and a small one's cells.
    by_edge = np.ascontiguousarray(entry.T)
    to_logits: np.ndarray = by_edge[graph.first_edge[-1] :]  # inlined, it slows mypy
    found = np.stack([to_logits, to_logits])
    touched, connected = found
    for layer in reversed(range(graph.n_layers)):
        source, destination, n_heads = graph.first_source(layer), graph.first_destination(layer), graph.n_heads
        for first, n_slots, own in (
            (destination + 3 * n_heads, 1, slice(source + n_heads, source + n_heads + 1)),
            (destination, 3, slice(source, source + n_heads)),
        ):
            start, read, count = graph.first_edge[first], graph.fan_in[first], own.stop - own.start
            edges = by_edge[start : start + n_slots * count * read].reshape(n_slots, count, read, -1).min(axis=0)
            np.minimum(touched[:read], edges.min(axis=0), out=touched[:read])
            np.minimum(connected[:read], np.maximum(edges, connected[own, None]).min(axis=0), out=connected[:read])
            np.minimum(touched[own], edges.min(axis=1), out=touched[own])
    return found[:, 1:].transpose(0, 2, 1)
