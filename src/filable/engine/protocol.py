"""What an engine does. Prompts, metrics and selection are the same for both."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from torch import Tensor

from filable.levels import Ablation, Cell, Run
from filable.tasks.prompts import PromptSet

Trial = tuple[Run, np.ndarray]  # a kind of run, and its circuit as a mask over edges


class Engine(Protocol):
    def scores(self, prompts: PromptSet, cells: Sequence[Cell]) -> Iterator[tuple[Cell, np.ndarray]]:
        """Each cell's score for every edge, as soon as it is known."""

    def simplest(self, ablation: Ablation, trial: Trial) -> Trial:
        """A trial with the same logits. Trials that come to the same one are run once."""

    def logits(
        self, prompts: PromptSet, ablation: Ablation, corruption: str, trials: Sequence[Trial]
    ) -> Iterator[tuple[range, Tensor, Tensor]]:
        """For each run of evaluation prompts, in order: the intact logits, and the [trial, prompt, vocabulary] ones."""
