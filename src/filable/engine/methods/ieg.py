"""Integrated edge gradients: the sum of the gradients with every mask at i/steps, for i = 0…steps."""

from collections.abc import Sequence
from typing import Any

from filable.engine.methods import Prices, Scores
from filable.levels import Ablation, Cell
from filable.tasks.prompts import PromptSet

SHARES_PASSES = False


def defined_for(ablation: Ablation) -> bool:
    return True


def flops(prices: Prices, cells: Sequence[Cell]) -> float:
    return sum((cell.objective.steps or 0) + 1 for cell in cells) * (2 * prices.forward + prices.products)


def scores(engine: Any, prompts: PromptSet, cells: Sequence[Cell]) -> Scores:
    from filable.engine.attribution import scores_along_path

    for cell in cells:
        steps = cell.objective.steps or 1
        masks = [step / steps for step in range(steps + 1)]
        total = scores_along_path(engine.discovery(prompts), engine.parallel, cell, masks, along_edges=True)
        yield cell, total.cpu().numpy()[engine.graph.is_edge]
