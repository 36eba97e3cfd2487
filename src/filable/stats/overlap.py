"""The Jaccard overlap of circuits: exact over all pairs or, for many or large circuits, from random pairs."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from filable.circuits.sets import CircuitSet
from filable.stats.bootstrap import DRAWS, SEED, percentile_interval, resamples
from filable.stats.headline import Record, ratio, split

QUANTILES = (1, 5, 25, 50, 75, 95, 99)  # in percent
# J̄ is exact up to this many distinct circuits, and this many of them times the graph's edges.
MOST_CIRCUITS, MOST_ENTRIES = 5_000, 170_000_000

_PAIRS, _FEWEST_PAIRS, _EDGES_IN_PAIRS = 200_000, 10_000, 10**10
_BLOCK_ENTRIES = 1 << 24
_SPARSE_BELOW = 1 / 40  # the share of edges under which a sparse product beats BLAS


def chance_overlap(size: float, n_edges: int) -> float:
    """Of two uniform draws of `size` edges."""
    return size / (2 * n_edges - size)


def overlap(circuits: CircuitSet, copies: np.ndarray, draws: int = DRAWS, seed: int = SEED) -> Record | None:
    """None of the circuits is empty, and each was selected by `copies` specifications. None without a pair."""
    if (total := int(copies.sum())) < 2:
        return None
    distinct: dict[bytes, list[int]] = {}
    for circuit in range(len(circuits)):
        distinct.setdefault(hashlib.sha256(np.packbits(circuits.mask(circuit)).data).digest(), []).append(circuit)
    n_edges, median_size = circuits.graph.n_edges, float(np.median(np.repeat(circuits.sizes, copies)))
    if len(distinct) <= min(MOST_CIRCUITS, MOST_ENTRIES // n_edges):
        weights = {own[0]: int(copies[own].sum()) for own in distinct.values()}
        found, by_size = _exact(circuits, weights, draws, seed)
    else:
        found, by_size = _estimated(circuits, copies, seed)
    members = Counter(np.repeat(circuits.sizes, copies).tolist())
    pairs = {size: count * (count - 1) for size, count in sorted(members.items())}
    return found | {
        "n_distinct": len(distinct),
        "n_pairs": total * (total - 1) // 2,
        "median_size": median_size,
        "chance": chance_overlap(median_size, n_edges),
        "within_size": {
            "mean_jaccard": ratio(sum((by_size[size] or 0) * n for size, n in pairs.items()), sum(pairs.values())),
            "chance": ratio(sum(chance_overlap(size, n_edges) * n for size, n in pairs.items()), sum(pairs.values())),
        },
        "by_size": {size: {"mean_jaccard": by_size[size], "chance": chance_overlap(size, n_edges)} for size in pairs},
    }


def _estimated(circuits: CircuitSet, copies: np.ndarray, seed: int) -> tuple[Record, dict[int, float | None]]:
    """From a random walk over the specifications, in which each step is a uniform pair."""
    rng, chosen = np.random.default_rng(seed), np.repeat(np.arange(len(copies)), copies)
    n_pairs = min(max(_EDGES_IN_PAIRS // circuits.graph.n_edges, _FEWEST_PAIRS), _PAIRS)

    def similarities(among: np.ndarray, count: int) -> np.ndarray:
        walk = among[(rng.integers(len(among)) + np.cumsum(rng.integers(1, len(among), count + 1))) % len(among)]
        common = np.array([np.count_nonzero(a & b) for a, b in pairwise(map(circuits.mask, walk.tolist()))])
        return common / (circuits.sizes[walk[:-1]] + circuits.sizes[walk[1:]] - common)

    pooled, sizes = similarities(chosen, n_pairs), split(chosen, circuits.sizes[chosen])
    by_size = {
        size: float(similarities(own, n_pairs // 10).mean()) if len(own) > 1 else None for size, own in sizes.items()
    }
    # Neighbouring steps share a specification, so their covariance is the part of the variance that is one circuit's.
    mean = float(pooled.mean())
    of_one = max(float(np.mean((pooled[1:] - mean) * (pooled[:-1] - mean))), 0)
    error = float(np.sqrt((pooled.var() + 2 * of_one) / n_pairs))
    reach = 1.96 * np.sqrt(4 * of_one / len(chosen) + error**2)
    return {
        "mean_jaccard": mean,
        "ci": (max(mean - reach, 0), min(mean + reach, 1)),
        "estimate": {"n_pairs": n_pairs, "standard_error": error},
        "distance_quantiles": {
            str(q / 100): np.quantile(1 - pooled, q / 100, method="inverted_cdf") for q in QUANTILES
        },
    }, by_size


def _exact(
    circuits: CircuitSet, weights: dict[int, int], draws: int, seed: int
) -> tuple[Record, dict[int, float | None]]:
    """`weights` counts the specifications of each distinct circuit."""
    ordered = sorted(
        (int(circuits.sizes[at]), np.packbits(circuits.mask(at)).tobytes(), n) for at, n in weights.items()
    )
    sizes, weight = (np.fromiter((each[column] for each in ordered), int) for column in (0, 2))
    packed, n_edges = np.stack([np.frombuffer(bits, np.uint8) for _, bits, _ in ordered]), circuits.graph.n_edges
    kernel = np.zeros((len(ordered),) * 2, np.float32)
    histograms: dict[tuple[int, int], np.ndarray] = {}  # ordered pairs, by the two sizes and by edges in common
    for rows, columns, common in _intersections(packed, sizes, n_edges):
        small, large = int(sizes[rows.start]), int(sizes[columns.start])
        pairs = np.outer(weight[rows], weight[columns])
        pairs = pairs - np.diag(weight[rows]) if rows == columns else 2 * pairs
        histogram = np.bincount(common.ravel(), pairs.ravel(), minlength=small + 1)
        histograms[small, large] = histograms.get((small, large), 0) + histogram
        kernel[rows, columns] = common / (small + large - common)
    return {
        "mean_jaccard": _mean(histograms),
        "ci": percentile_interval(_resampled(kernel, weight, draws, seed)),
        "estimate": None,
        "distance_quantiles": _distance_quantiles(histograms),
    }, {pair[0]: _mean({pair: histogram}) for pair, histogram in histograms.items() if pair[0] == pair[1]}


def _intersections(packed: np.ndarray, sizes: np.ndarray, n_edges: int) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """The upper triangle of the matrix of edges in common, in blocks whose rows have one size, as do their columns."""
    step, blocks = min(max(_BLOCK_ENTRIES // n_edges, 1), 1024), []
    for _, run in groupby(range(len(sizes)), sizes.__getitem__):
        members = list(run)
        blocks += [slice(start, min(start + step, members[-1] + 1)) for start in members[::step]]

    def bits(block: slice) -> np.ndarray:
        return np.unpackbits(packed[block], axis=1, count=n_edges)

    thin = {
        block.start: sparse.csr_array(bits(block).view(bool), dtype=np.float32)
        for block in blocks
        if sizes[block.start] < _SPARSE_BELOW * n_edges
    }
    for index, columns in enumerate(blocks):
        # Only the edges that these circuits use can be in common, and large circuits leave many unused.
        by_edge = bits(columns).T
        used = np.flatnonzero(by_edge.any(axis=1))
        right = np.ascontiguousarray(by_edge[used]).astype(np.float32)
        for rows in blocks[: index + 1]:
            if rows.start in thin:
                left = thin[rows.start][:, used]
            else:
                left = right.T if rows == columns else bits(rows).take(used, axis=1).astype(np.float32)
            yield rows, columns, (left @ right).astype(np.intp)  # float32 counts exactly up to 16 million


def _flattened(histograms: dict[tuple[int, int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    similarity = [np.arange(small + 1) / (small + large - np.arange(small + 1)) for small, large in histograms]
    return np.concatenate(similarity), np.concatenate(list(histograms.values()))


def _mean(histograms: dict[tuple[int, int], np.ndarray]) -> float | None:
    similarity, pairs = _flattened(histograms)
    return ratio(similarity @ pairs, pairs.sum())


def _distance_quantiles(histograms: dict[tuple[int, int], np.ndarray]) -> dict[str, float]:
    """The smallest distance that at least this share of pairs does not exceed."""
    similarity, pairs = _flattened(histograms)
    order = np.argsort(-similarity)
    reached = 100 * pairs[order].astype(np.int64).cumsum()
    found = np.searchsorted(reached, np.array(QUANTILES) * (reached[-1] // 100))
    return {str(q / 100): float(1 - similarity[order[at]]) for q, at in zip(QUANTILES, found, strict=True)}


def _resampled(kernel: np.ndarray, weight: np.ndarray, draws: int, seed: int) -> np.ndarray:
    means = []
    for drawn, repeats in resamples(weight, draws, seed, at_once=1 << 20):
        selves = repeats.sum(axis=0)
        pairs = weight.sum() ** 2 - selves
        # BLAS reads one triangle, with a diagonal of ones: w·Sw = 2 w·Uw − w·w, at half the cost.
        upper = blas.strmm(1, kernel.T, drawn.astype(np.float32).T, side=1, lower=1, overwrite_b=1).T
        similar = np.einsum("kd,kd->d", drawn, 2 * upper - drawn) - selves
        means.append(np.clip(similar / np.where(pairs > 0, pairs, np.nan), 0, 1))
    return np.concatenate(means)
