"""Prompts as a tree of distinct positions, so that a prefix which several prompts share runs once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from filable.engine.kernels import upload


@dataclass(frozen=True)
class Rows:
    """Activations have one row for each node of the tree, in this order:

    1. the last position of each prompt, which is all that the last layer needs;
    2. the other live rows;
    3. the settled rows, which no ablation changes. They are not run: attention is given their keys and values.

    A slot is a place in the [prompt, position] grid on which attention runs. Slots past a prompt's end hold row 0;
    causal attention never lets them reach a real one.
    """

    token: np.ndarray  # [row]
    slot_row: np.ndarray  # [prompt, position]: the row at each slot
    row_slot: np.ndarray  # [row]: one slot, counted flat, that holds the row
    n_live: int
    device: torch.device
    padding: bool = False  # a padding token, which has no position and attends to nothing

    @property
    def n_prompts(self) -> int:
        return len(self.slot_row)

    @cached_property
    def tokens(self) -> Tensor:
        return upload(self.token, self.device)

    @cached_property
    def slots(self) -> Tensor:
        return upload(self.slot_row, self.device)

    @cached_property
    def home(self) -> Tensor:
        return upload(self.row_slot, self.device)

    @cached_property
    def positions(self) -> Tensor:
        return self.home % self.slot_row.shape[1]

    def gather(self, by_slot: np.ndarray) -> Tensor:
        """From one value per slot to one per row."""
        return upload(by_slot.flatten()[self.row_slot], self.device)

    def repeated(self, times: int) -> "Rows":
        """Each prompt `times` times in a row, for steps that run together; rows follow `repeat_interleave`."""
        width, copy = self.slot_row.shape[1], np.arange(times)
        prompt, position = np.divmod(self.row_slot[:, None], width)
        return Rows(
            token=self.token.repeat(times),
            slot_row=(self.slot_row[:, None] * times + copy[:, None]).reshape(-1, width),
            row_slot=((prompt * times + copy) * width + position).flatten(),
            n_live=self.n_live * times,
            device=self.device,
        )


def build_rows(
    prompts: Sequence[Sequence[int]],
    device: torch.device,
    labels: Sequence[Sequence[Hashable]] | None = None,
    settled: Sequence[int] | None = None,
) -> Rows:
    """Positions are shared when their tokens and `labels` agree so far. `settled` counts each prompt's settled ones."""
    width = max(map(len, prompts))
    nodes: dict[Hashable, int] = {}
    found: list[tuple[int, int, int]] = []  # for each node: its rank in the order of rows, its token and its slot
    slots = np.zeros((len(prompts), width), np.int64)
    is_real = np.arange(width) < np.array([len(tokens) for tokens in prompts])[:, None]
    for prompt, tokens in enumerate(prompts):
        node = -1
        for position, token in enumerate(tokens):
            rank = 0 if position == len(tokens) - 1 else 2 if settled and position < settled[prompt] else 1
            key = (node, token, labels[prompt][position] if labels else None, rank) if rank else prompt
            node = slots[prompt, position] = nodes.setdefault(key, len(nodes))
            if node == len(found):
                found.append((rank, token, prompt * width + position))
    ranks, node_token, node_slot = np.array(found).T
    order = np.argsort(ranks, kind="stable")
    return Rows(node_token[order], np.argsort(order)[slots] * is_real, node_slot[order], int((ranks < 2).sum()), device)
