"""What a claim map sees of circuits: many at once for the built-in maps, one at a time for a user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from filable.circuits.graph import Graph

BANDS = ("early", "middle", "late")
_CELLS_AT_ONCE = 128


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


@dataclass(frozen=True, eq=False)
class Circuits:
    graph: Graph
    members: np.ndarray  # bool [circuit, component]
    attention: np.ndarray  # [circuit, segment]: from the last position, averaged over the heads; 0 if it has none
    segments: Sequence[str]
    edges: Callable[[int], np.ndarray]  # the edge indices of one circuit
    effects: np.ndarray | None = None  # [circuit, segment]: of its cell's ablation on the model; NaN where unknown

    def __len__(self) -> int:
        return len(self.members)

    def only(self, chosen: np.ndarray) -> "Circuits":
        effects = None if self.effects is None else self.effects[chosen]
        members, attention = self.members[chosen], self.attention[chosen]
        return Circuits(self.graph, members, attention, self.segments, lambda at: self.edges(chosen[at]), effects)

    @cached_property
    def n_components(self) -> np.ndarray:
        return self.members.sum(axis=1)

    @cached_property
    def has_head(self) -> np.ndarray:
        return heads_of(self.graph, self.members).any(axis=1)

    @cached_property
    def band_counts(self) -> np.ndarray:
        """[circuit, band]: the components in each third of the depth."""
        band = bands_of(self.graph.n_layers).repeat(self.graph.n_heads + 1)
        return np.stack([self.members[:, band == index].sum(axis=1) for index in range(len(BANDS))], axis=1)


def bands_of(n_layers: int) -> np.ndarray:
    return len(BANDS) * np.arange(n_layers) // n_layers


def heads_of(graph: Graph, members: np.ndarray) -> np.ndarray:
    """[circuit, component] to [circuit, layer × head]"""
    by_layer = members.reshape(len(members), graph.n_layers, graph.n_heads + 1)
    return by_layer[:, :, :-1].reshape(len(members), graph.n_layers * graph.n_heads)


def mean_attention(graph: Graph, members: np.ndarray, segment_mass: np.ndarray) -> np.ndarray:
    """[circuit, segment], for circuits of the one prompt set that `segment_mass` [head, segment] describes."""
    heads = heads_of(graph, members)
    mean = heads.astype(np.float64) @ segment_mass / np.maximum(heads.sum(axis=1, keepdims=True), 1)
    return mean.round(12)  # so that the order of summation breaks no tie


@dataclass(frozen=True)
class Circuit:
    """One circuit, as a user's claim function receives it."""

    _among: Circuits
    _index: int

    @property
    def graph(self) -> Graph:
        return self._among.graph

    @property
    def edges(self) -> list[str]:
        """Names such as `a9.h9->logits`, in the order of computation."""
        return self.graph.edge_names[np.sort(self._among.edges(self._index))].tolist()

    @property
    def components(self) -> list[str]:
        """Names such as `a9.h9` and `m0`, in the order of computation."""
        return [self.graph.component_names[index] for index in np.flatnonzero(self._among.members[self._index])]

    @property
    def layers(self) -> list[int]:
        """The layer of each of `components`."""
        return (np.flatnonzero(self._among.members[self._index]) // (self.graph.n_heads + 1)).tolist()

    @property
    def attention(self) -> dict[str, float]:
        """By segment: the attention from the last position, averaged over the circuit's heads."""
        return dict(zip(self._among.segments, self._among.attention[self._index].tolist(), strict=True))
