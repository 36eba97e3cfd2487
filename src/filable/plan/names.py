"""The name of a piece of work: a hash of all that determines its value, and of nothing else.

Each part is spelled out here, or in `Level.parameters` and `Architecture.identity`. Every user's store rests on them.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from filable.circuits.given import Given
from filable.circuits.ranking import FIRST_RULE, RULE
from filable.engine.methods import gives_circuits
from filable.engine.settings import NUMERICS_VERSION, EngineSettings
from filable.levels import Cell
from filable.tasks.prompts import PromptSet, Split


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def engine_name(weights_digest: str, settings: EngineSettings) -> str:
    return digest(weights_digest, settings.name, settings.precision, NUMERICS_VERSION)


@dataclass(frozen=True)
class CellNames:
    scores: str
    curves: str
    effects: str = ""  # the first release measured none
    selection: str = ""  # under the first release's rule, a selection is stored with its scores
    constants: str = ""  # of an ablation that learns them

    @property
    def ranking(self) -> str:
        return self.selection or self.scores


class Namer:
    """Names the work on one prompt set. Scores read only the discovery prompts, so `n_eval` never changes theirs."""

    def __init__(self, engine: str, prompts: PromptSet, segment_effects: bool = True) -> None:
        self._prompts, self._segment_effects = prompts, segment_effects
        lengths = prompts.lengths
        padded_width = max(lengths) if prompts.means == "padded" and len(lengths) > 1 else None
        self._common = (engine, prompts.batch_size, padded_width)
        self.discovery = _split_digests(prompts.discovery)
        self._evaluation = _split_digests(prompts.evaluation)
        self._segments = digest([prompt.segments for prompt in prompts.evaluation], prompts.segment_names)

    @cached_property
    def profile(self) -> str:
        clean = (self.discovery[None], self._evaluation[None])
        return digest("profile", self._common, clean, self._segments, self._prompts.respellings)

    def cell(self, cell: Cell, ladder: Sequence[int] = (), given: Given | None = None) -> CellNames:
        """`ladder` is named only if it is not the rule's. A given circuit has no scores."""
        side = cell.corruption if cell.ablation.reads_corruption else None
        evaluation = self._evaluation[self._prompts.corrupt_side(cell.corruption)]
        scores = digest(
            "scores", self._common, cell.objective.parameters, cell.ablation.parameters, self.discovery[side]
        )
        ablation: Any = cell.ablation.parameters
        constants = digest("constants", self._common, ablation, self.discovery[None]) if cell.ablation.learned else ""
        ablation = constants or ablation  # they depend on the discovery prompts too
        segments = self._segments if self._segment_effects else None
        effects = digest("effects", self._common, ablation, self._evaluation[side], segments)
        if given:
            circuit = {"components": given.components, "edges": given.edges, "n_random": given.n_random}
            return CellNames("", digest("given", self._common, circuit, ablation, evaluation), effects, "", constants)
        rule = (
            RULE
            | ({"ladder": list(ladder)} if ladder else {})
            | ({"ties": "whole"} if gives_circuits(cell.objective) else {})
            | {choice.axis: choice.parameters for choice in cell.choices if choice.code}
        )
        selection = "" if rule == FIRST_RULE else digest("selection", scores, rule)
        return CellNames(scores, digest("curves", selection or scores, evaluation), effects, selection, constants)


def _split_digests(split: Split) -> dict[str | None, str]:
    """Of the clean side under None, and of it with each corrupt side under that corruption's name."""
    clean = digest([(prompt.clean, prompt.answers, prompt.wrong_answers) for prompt in split])
    return {None: clean} | {name: digest(clean, [p.corrupt[name] for p in split]) for name in split[0].corrupt}
