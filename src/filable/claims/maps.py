"""Claim maps: deterministic rules from a circuit to a short key and a sentence for the filing."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from filable.claims.circuits import BANDS, Circuit, Circuits
from filable.claims.wording import EVEN, NOTHING, Wording, size_classes
from filable.errors import InputError
from filable.extensions import load, located
from filable.tasks.prompts import OTHER
from filable.validation import parse

ADDRESSEES = ("overseer", "affected")
GRANULARITIES = ("coarse", "medium", "fine")
HEADLINE = ("overseer", "medium")

ClaimFunction = Callable[[Circuit, str, str], str | tuple[str, str]]
_Part = tuple[np.ndarray, tuple[str, ...]]  # for each circuit, an index into the names


class Claims(NamedTuple):
    codes: np.ndarray  # for each circuit, an index into `sentences`
    sentences: dict[str, str]  # by key

    @property
    def keys(self) -> np.ndarray:
        return np.array(list(self.sentences), dtype=object)[self.codes]


@dataclass(frozen=True)
class MapSettings:
    """The keys of a file in conf/claim_map. Their defaults are the first release's."""

    name: str = "custom"
    source: str = ""
    size_bounds: tuple[int | float, ...] = (0.112202, 0.446684)
    even_margin: int | float | None = 0.05  # a whole number stays one, as locks hold it
    rank_other: bool = False
    rank_by: Literal["effect", "attention"] = "attention"  # what ranks segments for the affected person
    drop_dead_ends: bool = False
    function: str | None = None

    def __post_init__(self) -> None:
        bounds = self.size_bounds
        if not (bounds and bounds[0] >= 0 and bounds[-1] <= 1 and all(a < b for a, b in pairwise(bounds))):
            raise ValueError(f"size_bounds must be a rising list of shares between 0 and 1, not {list(bounds)}")
        if not 0 <= (self.even_margin or 0) <= 1:
            raise ValueError(f"even_margin must be null or a share between 0 and 1, not {self.even_margin}")


@dataclass(frozen=True)
class ClaimMap(MapSettings):
    call: ClaimFunction | None = field(default=None, compare=False, repr=False)

    @property
    def config(self) -> dict[str, Any]:
        return {key.name: getattr(self, key.name) for key in fields(MapSettings)}

    @property
    def runnable(self) -> bool:
        """False for a user's function that a results file names: it is described there, and never loaded from it."""
        return self.function is None or self.call is not None

    def reads_attention(self, addressee: str, granularity: str) -> bool:
        return self.function is not None or addressee == "affected" or granularity == "fine"

    def reads_effects(self, addressee: str) -> bool:
        return self.function is None and self.rank_by == "effect" and addressee == "affected"

    def wording(self, segments: Sequence[str], addressee: str, n_layers: int) -> Wording:
        by_effect = self.reads_effects(addressee)
        ranked = [name for name in segments if name != OTHER or (self.rank_other and not by_effect)]
        return Wording(self.size_bounds, ranked, by_effect, self.even_margin, n_layers)

    def claims(self, circuits: Circuits, addressee: str, granularity: str) -> Claims:
        """Where the claim reads effects, every circuit must have them."""
        if self.function is not None:
            return self._own_claims(circuits, addressee, granularity)
        wording = self.wording(circuits.segments, addressee, circuits.graph.n_layers)
        first, second = (partial(self._segment, wording, place) for place in (0, 1))
        rules: list[Callable[[Circuits], _Part]] = (
            [self._band, self._size_class, first] if addressee == "overseer" else [first, self._size_class, second]
        )
        codes, names = zip(*(rule(circuits) for rule in rules[: GRANULARITIES.index(granularity) + 1]), strict=True)
        shape = [len(options) for options in names]
        found, inverse = np.unique(np.ravel_multi_index(codes, shape), return_inverse=True)
        keys = [
            "/".join(options[index] for options, index in zip(names, np.unravel_index(code, shape), strict=True))
            for code in found
        ]
        return _by_key([(key, wording.sentence(addressee, key)) for key in keys], inverse)

    def _band(self, circuits: Circuits) -> _Part:
        band = circuits.band_counts.argmax(axis=1)
        if self.even_margin is not None:
            margin = Fraction(str(self.even_margin))
            allowed = np.array([int(margin * count) for count in range(circuits.graph.n_components + 1)])
            _, second, first = np.sort(circuits.band_counts, axis=1).T
            band = np.where(first - second <= allowed[circuits.n_components], len(BANDS), band)
        if self.drop_dead_ends:
            band = np.where(circuits.n_components, band, len(BANDS) + 1)
        return band, (*BANDS, EVEN, NOTHING)

    def _size_class(self, circuits: Circuits) -> _Part:
        share = circuits.n_components / circuits.graph.n_components
        return np.searchsorted(self.size_bounds, share, side="right"), size_classes(len(self.size_bounds))

    def _segment(self, wording: Wording, place: int, circuits: Circuits) -> _Part:
        names = sorted(wording.ranked)
        codes = np.full(len(circuits), len(names))
        # With one name, that name would win whatever the model did.
        if len(circuits) and len(names) > max(place, self.rank_by == "effect"):
            by_segment = circuits.effects if wording.by_effect else circuits.attention
            assert by_segment is not None
            values = by_segment[:, [circuits.segments.index(name) for name in names]]
            order = np.argsort(-values, axis=1, kind="stable")[:, place]
            ranks = values[np.arange(len(order)), order] > 0 if wording.by_effect else circuits.has_head
            codes = np.where(ranks, order, codes)
        return codes, (*names, NOTHING)

    def _own_claims(self, circuits: Circuits, addressee: str, granularity: str) -> Claims:
        if self.call is None:
            raise InputError(f"name the config of the claim map {self.name} to run its function {self.function}")
        claims = []
        for index in range(len(circuits)):
            try:
                result = self.call(Circuit(circuits, index), addressee, granularity)
            except (Exception, SystemExit) as error:
                raise InputError(f"the claim function {self.function} raised {error!r}") from error
            match (result, result) if isinstance(result, str) else result:
                case (str(key), str(text)) if key.strip():
                    claims.append((key.strip(), text))
                case _:
                    raise InputError(
                        f"the claim function {self.function} returned {result!r}: "
                        "it must return a key that is not empty, or (key, sentence)"
                    )
        return _by_key(claims, np.arange(len(claims)))


def _by_key(claims: list[tuple[str, str]], chosen: np.ndarray) -> Claims:
    sentences: dict[str, str] = {}
    for key, text in claims:
        if sentences.setdefault(key, text) != text:
            raise InputError(f"the claim {key!r} has two sentences, {sentences[key]!r} and {text!r}: give it one")
    code = {key: index for index, key in enumerate(sentences)}
    return Claims(np.array([code[key] for key, _ in claims], dtype=int)[chosen], sentences)


def load_claim_map(config: Mapping[str, Any], folder: Path = Path()) -> ClaimMap:
    """From a config that the user named. If it has a `function`, this imports it; `folder` may hold its file."""
    described = configured_claim_map(config)
    if described.function is None:
        return described
    if not callable(call := load(located(described.function, folder), "claim_map.function")):
        raise InputError(f"claim_map.function {described.function} is no function: write file.py:name or module:name")
    return replace(described, call=call)


def configured_claim_map(config: Mapping[str, Any]) -> ClaimMap:
    """A key that the config leaves out is as in the map `default`. Imports nothing."""
    return ClaimMap(**vars(parse(MapSettings, {"rank_by": "effect", "drop_dead_ends": True, **config}, "claim_map")))


@lru_cache(16)
def stored_claim_map(attribute: str) -> ClaimMap:
    """From the `claim_map` attribute of a results file. Imports nothing."""
    config = {key: value for key, value in json.loads(attribute).items() if key != "sentences"}
    return ClaimMap(**vars(parse(MapSettings, config, "claim_map")))
