"""Seeded draws that published figures rest on."""

import numpy as np


def multinomial(rng: np.random.Generator, n: int, shares: np.ndarray, size: int | None = None) -> np.ndarray:
    """As `rng.multinomial` drew before numpy 2.6. `RandomState` keeps that algorithm, and promises to."""
    draw = np.random.RandomState(rng.bit_generator).multinomial
    return draw(n, shares, size) if shares.ndim == 1 else np.array([draw(n, row) for row in shares])
