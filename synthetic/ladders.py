"""The default selection in one call."""

import numpy as np

from filable.circuits.ranking import entry_rungs, ladder_of, ranked
from filable.models.graph import Graph


def rungs_of(graph: Graph, scores: np.ndarray) -> np.ndarray:
    return entry_rungs(graph, ranked(graph, scores), ladder_of(graph))
