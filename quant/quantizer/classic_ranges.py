"""Calibration by min/max, percentile and entropy, for those who ask. All ignore the activation that follows."""

import numpy as np

from quant.arrays import Array
from quant.quantizer.statistics import Values

_BINS, _LEVELS = 1024, 128


def _weighted_points(values: Values, profile: Array) -> tuple[Array, Array]:
    """Sorted values and the share of the tensor that each stands for. The extremes fill in the sampled tails."""
    points = np.concatenate([values.samples, values.lows, values.highs]) / profile
    shares = np.full(points.shape, min(1 / values.pixels, 0.5) / len(values.lows))
    shares[: len(values.samples)] = 1 / len(values.samples)
    order = np.argsort(points, None, kind="stable")
    return points.ravel()[order], shares.ravel()[order] / shares.sum()


def _entropy_limit(magnitudes: Array, shares: Array) -> float:
    """Find the clipping point at which the quantized histogram diverges least from the real one."""
    kept = magnitudes > 0  # Zero is exact on every grid.
    if not kept.any():
        return 0.0
    counts, edges = np.histogram(magnitudes[kept], _BINS, (0, magnitudes.max()), weights=shares[kept])
    divergences = {}
    for end in range(2 * _LEVELS, _BINS + 1, _LEVELS // 4):
        real = np.append(counts[: end - 1], counts[end - 1 :].sum())
        level, filled = np.arange(end) * _LEVELS // end, real > 0
        merged = (np.bincount(level, counts[:end]) / np.maximum(np.bincount(level, filled), 1))[level][filled] + 1e-12
        divergences[end] = real[filled] @ np.log(real[filled] / real.sum() / (merged / merged.sum()))
    return float(edges[min(divergences, key=divergences.__getitem__)])


def classic_range(values: Values, profile: Array, method: str, percentile: float) -> tuple[float, float]:
    low, high = float((values.lows / profile).min()), float((values.highs / profile).max())
    if method == "minmax":
        return low, high
    points, shares = _weighted_points(values, profile)
    if method == "percentile":
        cut = (1 - percentile / 100) / 2
        low, high = np.interp([cut, 1 - cut], np.cumsum(shares), points)
        return low, high
    limit = _entropy_limit(np.abs(points), shares)
    return max(low, -limit), min(high, limit)
