"""EAP-IG: the mean of the gradients at `steps` embeddings, from the corrupt one toward the clean."""

from collections.abc import Sequence
from typing import Any

from filable.engine.methods import Prices, Scores
from filable.levels import Ablation, Cell
from filable.tasks.prompts import PromptSet

SHARES_PASSES = False


def defined_for(ablation: Ablation) -> bool:
    """The path needs the paired corrupt prompt at its far end."""
    return ablation.is_paired


def flops(prices: Prices, cells: Sequence[Cell]) -> float:
    return sum(cell.objective.steps or 0 for cell in cells) * (2 * prices.forward + prices.products)


def scores(engine: Any, prompts: PromptSet, cells: Sequence[Cell]) -> Scores:
    from filable.engine.attribution import scores_along_path

    for cell in cells:
        steps = cell.objective.steps or 1
        masks = [step / steps for step in range(1, steps + 1)]
        total = scores_along_path(engine.discovery(prompts), engine.parallel, cell, masks, along_edges=False)
        yield cell, total.cpu().numpy()[engine.graph.is_edge] / steps
