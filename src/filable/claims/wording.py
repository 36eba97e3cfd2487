"""The one fixed sentence of each built-in claim. It says what was measured, and no more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from filable.claims.circuits import BANDS, bands_of
from filable.tasks.prompts import OTHER

EVEN = "even"
NOTHING = "none"  # in place of a segment or a band

_SIZE_CLASSES = {1: ("sparse", "distributed"), 2: ("sparse", "moderate", "distributed")}  # by the number of bounds


def size_classes(n_bounds: int) -> tuple[str, ...]:
    return _SIZE_CLASSES.get(n_bounds, tuple(f"size{index + 1}" for index in range(n_bounds + 1)))


def localises_nothing(key: str) -> bool:
    """True of a claim such as `even/distributed`, which points to no place in the model or in its input."""
    return set(key.split("/")) <= {EVEN, "distributed", NOTHING, OTHER}


@dataclass(frozen=True)
class Wording:
    size_bounds: Sequence[float]
    ranked: Sequence[str]  # the segments that take part in a ranking
    by_effect: bool
    even_margin: float | None
    n_layers: int

    def sentence(self, addressee: str, key: str) -> str:
        parts = key.split("/")
        lead, size, last = (*parts, "", "")[:3]
        if addressee == "overseer":
            return " ".join([self._circuit(size, lead), *([self._attention([last])] if last else [])])
        ranking = [lead, *([last] if last else [])]
        text = self._effect(ranking) if self.by_effect else self._attention(ranking, "The circuit's heads")
        return f"{text} {self._circuit(size)}" if size else text

    def _circuit(self, size: str, band: str = "") -> str:
        subject = "The circuit that was found for this task"
        if band == NOTHING:
            return f"{subject} joins none of the model's heads and MLPs to its output{f' (size {size})' * bool(size)}."
        text = f"{subject} uses {self._amount(size) if size else 'some'} of the model's heads and MLPs."
        if band == EVEN:
            margin = f"{100 * (self.even_margin or 0):g}%"
            return f"{text} Of three bands of layers, none leads the next by more than {margin} of those that it uses."
        if band:
            ties = ", or ties for that" * (self.even_margin is None)
            layers = np.flatnonzero(bands_of(self.n_layers) == BANDS.index(band))
            where = f"layers {layers[0]} to {layers[-1]}" if len(layers) > 1 else f"layer {layers[0]}"
            return f"{text} Of three bands of layers, the {band} one ({where}) holds the most of them{ties}."
        return text

    def _amount(self, size: str) -> str:
        index = size_classes(len(self.size_bounds)).index(size)
        low, high = [None, *(f"{100 * bound:.3g}%" for bound in self.size_bounds), None][index : index + 2]
        return f"between {low} and {high}" if low and high else f"{low} or more" if low else f"under {high}"

    def _attention(self, ranking: list[str], heads: str = "Its heads") -> str:
        if ranking[0] == NOTHING:
            return "No part of the input is ranked for the circuit."
        return f"{heads} attend most to {self._order(ranking, 'next to')}, among {self._among}."

    def _effect(self, ranking: list[str]) -> str:
        if ranking[0] == NOTHING:
            return f"Among {self._among}, replacing any one does not weaken the model's answer on average."
        alone = " Replacing any other does not weaken it." * (ranking[1:] == [NOTHING])
        order = self._order(ranking, "next by replacing")
        return f"Among {self._among}, the model's answer is on average weakened most by replacing {order}.{alone}"

    def _order(self, ranking: list[str], then: str) -> str:
        first, *second = ("the unnamed parts" if name == OTHER else f"“{name}”" for name in ranking if name != NOTHING)
        return f"{first}, and {then} {second[0]}" if second else first

    @property
    def _among(self) -> str:
        named = ", ".join(name for name in self.ranked if name != OTHER) or "there are none"
        return f"the named parts of the input ({named})" + " and the rest of it" * (OTHER in self.ranked)
