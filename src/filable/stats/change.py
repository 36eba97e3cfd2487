"""Which components two sets of rankings hold differently, beyond what another seed would do."""

import numpy as np

LEAST_GAP = 0.25  # of the rankings: with few seeds, their spread alone is too rough a yardstick


def shares_by_seed(members: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """From bool [ranking, component] to [seed, component]."""
    return np.array([members[seed == each].mean(axis=0) for each in np.unique(seed)])


def gained(before: np.ndarray, after: np.ndarray, paired: bool) -> np.ndarray:
    """The components whose share rose, most first: the gap between the two ranges over seeds is wider than either.

    Unless the sides rank the same prompts, chance alone gives some component of the many such a gap. It must then be
    wider than the range of every component.
    """
    gap, spread = after.min(axis=0) - before.max(axis=0), np.maximum(np.ptp(before, axis=0), np.ptp(after, axis=0))
    order = np.argsort(before.mean(axis=0) - after.mean(axis=0), kind="stable")
    return order[((gap > (spread if paired else spread.max())) & (gap >= LEAST_GAP))[order]]
