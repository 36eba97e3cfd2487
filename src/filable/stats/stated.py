"""The verdict on a stated claim, and the core: the most that can be stated of the top of the rankings."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from filable.stats.criterion import Alpha, reaches, tolerance
from filable.stats.headline import Record, ratio, split
from filable.stats.multiverse import Multiverse


def is_vacuous(alone: np.ndarray, n_circuits: int, alpha: Alpha) -> bool:
    """Whether most of the alternatives, each held by so many circuits, would pass too."""
    return bool(n_circuits and 2 * reaches(alone, n_circuits, alpha).sum() > len(alone))


def support(holds: np.ndarray) -> Record:
    return {"support": ratio(holds.sum(), len(holds)), "n_holds": int(holds.sum()), "n_circuits": len(holds)}


def breakdown(multiverse: Multiverse) -> Record:
    """The stated claim's support at each level of the axes that vary, and at each size."""
    holds, size = multiverse.holds, multiverse.size
    by_level = {
        axis: {
            multiverse.levels[axis][code]: support(own)
            for code, own in split(holds, multiverse.codes[axis][multiverse.kept]).items()
        }
        for axis in multiverse.varied
    }
    by_size = {} if size is None else {edges: support(own) for edges, own in split(holds, size).items() if edges >= 0}
    return {"by_level": by_level, "by_size": by_size}


def core(members: np.ndarray, names: Sequence[str], alpha: Alpha) -> list[int]:
    """From bool [ranking, component]: the commonest components, for as long as 1 − α/2 hold them all together."""
    order = np.lexsort((np.array(names), -members.sum(axis=0)))
    together = np.logical_and.accumulate(members[:, order], axis=1).sum(axis=0)
    half: Fraction = tolerance(alpha) / 2
    return order[(together > 0) & reaches(together, len(members), half)].tolist()
