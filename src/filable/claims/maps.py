"""Claim maps: deterministic rules from a circuit to a short key and a sentence for the filing."""

import json
import pkgutil
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from filable.claims.circuits import BANDS, Circuit, Circuits
from filable.claims.wording import EVEN, NOTHING, Wording, size_classes
from filable.errors import InputError
from filable.tasks.prompts import OTHER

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
class ClaimMap:
    """The fields but `call` are the keys of a file in conf/claim_map. Their defaults are the first release's."""

    name: str = "custom"
    source: str = ""
    size_bounds: tuple[float, ...] = (0.112202, 0.446684)
    even_margin: float | None = 0.05
    rank_other: bool = False
    rank_by: str = "attention"  # what ranks segments for the affected person
    drop_dead_ends: bool = False
    function: str | None = None
    call: ClaimFunction | None = field(default=None, compare=False, repr=False)

    @property
    def config(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _KEYS}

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


_KEYS = tuple(entry.name for entry in fields(ClaimMap) if entry.name != "call")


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
    return replace(described, call=_import(described.function, folder)) if described.function else described


def configured_claim_map(config: Mapping[str, Any]) -> ClaimMap:
    """A key that the config leaves out is as in the map `default`. Imports nothing."""
    return ClaimMap(**_checked({"rank_by": "effect", "drop_dead_ends": True, **config}))


def stored_claim_map(attribute: str) -> ClaimMap:
    """From the `claim_map` attribute of a results file. Imports nothing."""
    return ClaimMap(**_checked({key: value for key, value in json.loads(attribute).items() if key in _KEYS}))


def _checked(config: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in config if key not in _KEYS]:
        raise InputError(f"claim_map has no key {unknown[0]}; its keys are {', '.join(_KEYS)}")
    given = ClaimMap(**config)

    def is_share(value: Any) -> bool:
        return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1

    bounds = given.size_bounds
    rising = isinstance(bounds, list | tuple) and all(map(is_share, bounds)) and all(a < b for a, b in pairwise(bounds))
    for key, valid, expected in (
        ("name", isinstance(given.name, str), "text"),
        ("source", isinstance(given.source, str), "text"),
        ("size_bounds", rising and len(bounds) > 0, "a rising list of shares between 0 and 1"),
        ("even_margin", given.even_margin is None or is_share(given.even_margin), "null or a share between 0 and 1"),
        ("rank_other", isinstance(given.rank_other, bool), "true or false"),
        ("rank_by", given.rank_by in ("effect", "attention"), "effect or attention"),
        ("drop_dead_ends", isinstance(given.drop_dead_ends, bool), "true or false"),
        (
            "function",
            given.function is None or (isinstance(given.function, str) and given.function != ""),
            "module:function or file.py:function",
        ),
    ):
        if not valid:
            raise InputError(f"claim_map.{key} must be {expected}, not {getattr(given, key)!r}")
    return given.config | {"size_bounds": tuple(bounds)}


def _import(reference: str, folder: Path) -> ClaimFunction:
    file, _, name = reference.rpartition(":")
    script = folder / file if (folder / file).is_file() else file
    try:
        function = runpy.run_path(str(script))[name] if file.endswith(".py") else pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"cannot load claim_map.function {reference} ({type(error).__name__}: {error}); "
            "write module:function or file.py:function"
        ) from error
    if not callable(function):
        raise InputError(f"claim_map.function {reference} is not a function")
    return function
