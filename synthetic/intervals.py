"""Claims drawn from known distributions, to count how often an interval of F covers the truth."""

import numpy as np

from filable.stats import flip_interval

SHARES = np.array([0.6, 0.25, 0.1, 0.05])


def coverage(group_size: int, n_groups: int, trials: int, draws: int) -> dict[str, float]:
    rng = np.random.default_rng([group_size, n_groups])
    group = np.arange(n_groups).repeat(group_size)
    shares = rng.dirichlet(8 * SHARES, n_groups)
    truth = float(np.mean(1 - (shares**2).sum(axis=1)))
    ours, plain = [], []
    for trial in range(trials):
        claim = (rng.random(len(group))[:, None] > shares.cumsum(axis=1)[group, :-1]).sum(axis=1)
        ours.append(flip_interval(claim, group, draws=draws, seed=trial))
        plain.append(_with_self_pairs(claim, group, draws, rng))
    return {
        "filable": float(np.mean([low <= truth <= high for low, high in ours])),
        "with self-pairs": float(np.mean([low <= truth <= high for low, high in plain])),
        "width": float(np.mean(np.diff(ours))),
    }


def _with_self_pairs(claim: np.ndarray, group: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    strata = np.bincount(group * len(SHARES) + claim, minlength=(group.max() + 1) * len(SHARES))
    counts = rng.multinomial(len(claim), strata / len(claim), draws).reshape(draws, -1, len(SHARES))
    sizes = counts.sum(axis=2)
    flips = 1 - (counts * (counts - 1)).sum(axis=(1, 2)) / (sizes * (sizes - 1)).sum(axis=1)
    return np.quantile(flips, [0.025, 0.975])
