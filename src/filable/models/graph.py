"""The factorised residual graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Graph:
    """Sources and destinations are numbered in the order of computation.

    Sources: the embedding, then for each layer its heads and its MLP.
    Destinations: for each layer all queries, all keys, all values and the MLP; then the logits.
    Edges: by destination, then by source.
    Components: heads and MLPs; component c is source c + 1.
    """

    n_layers: int
    n_heads: int
    parallel_mlp: bool = False

    @property
    def n_components(self) -> int:
        return self.n_layers * (self.n_heads + 1)

    @property
    def n_sources(self) -> int:
        return self.n_components + 1

    @property
    def n_destinations(self) -> int:
        return self.n_layers * (3 * self.n_heads + 1) + 1

    @cached_property
    def n_edges(self) -> int:
        return int(self.fan_in.sum())

    def first_source(self, layer: int) -> int:
        return 1 + layer * (self.n_heads + 1)

    def first_destination(self, layer: int) -> int:
        return layer * (3 * self.n_heads + 1)

    @cached_property
    def fan_in(self) -> np.ndarray:
        """For each destination, how many sources it reads: always the first so many."""
        reads = []
        for layer in range(self.n_layers):
            before = self.first_source(layer)
            reads += [before] * (3 * self.n_heads) + [before + (0 if self.parallel_mlp else self.n_heads)]
        return np.array([*reads, self.n_sources])

    @cached_property
    def is_edge(self) -> np.ndarray:
        """[destination, source]; indexing a matrix with it lists the entries in edge order."""
        return np.arange(self.n_sources) < self.fan_in[:, None]

    @cached_property
    def component_names(self) -> list[str]:
        return [
            name
            for layer in range(self.n_layers)
            for name in (*(f"a{layer}.h{head}" for head in range(self.n_heads)), f"m{layer}")
        ]

    @cached_property
    def is_mlp(self) -> np.ndarray:
        """bool [component]"""
        return np.arange(self.n_components) % (self.n_heads + 1) == self.n_heads

    @cached_property
    def destination_component(self) -> np.ndarray:
        """The component that each destination feeds; -1 for the logits."""
        within = np.append(np.tile(np.arange(self.n_heads), 3), self.n_heads)
        return np.append(np.arange(self.n_layers)[:, None] * (self.n_heads + 1) + within, -1)

    @cached_property
    def edge_components(self) -> np.ndarray:
        """[edge, 2]: the components at its source and its destination; -1 for the embedding and the logits."""
        destination, source = np.nonzero(self.is_edge)
        return np.stack([source - 1, self.destination_component[destination]], axis=1)

    @cached_property
    def edge_names(self) -> np.ndarray:
        """As in EAP-IG and MIB: `input->a0.h0<q>`, `m3->m5`, `a9.h9->logits`."""
        sources = ["input", *self.component_names]
        slots = [f"<{slot}>" for slot in "qkv" for _ in range(self.n_heads)] + [""]
        destinations = [
            self.component_names[component] + slots[index % len(slots)] if component >= 0 else "logits"
            for index, component in enumerate(self.destination_component)
        ]
        return np.array([f"{s}->{d}" for d, n in zip(destinations, self.fan_in, strict=True) for s in sources[:n]])

    @cached_property
    def edges_by_name(self) -> np.ndarray:
        return np.argsort(self.edge_names)
