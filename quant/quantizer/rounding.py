"""Rounding a layer's weights to int8, each rounding error made up for by the weights still to come (as in GPTQ)."""

from dataclasses import dataclass

import numpy as np

from quant.arrays import Array
from quant.quantizer.layers import Learned
from quant.quantizer.statistics import Patches

_DAMPING = 0.01
_STRIDE = 32
_LARGEST_BIAS = 2**29


@dataclass(frozen=True, eq=False)
class Weights:
    """Filter output = steps * (levels . (input levels - zero)) + bias. `levels` is int8, shaped like the weight."""

    levels: Array
    steps: Array
    bias: Array
    errors: Array
    """The standard deviation that rounding adds to each filter's output."""


def _feedback(covariance: Array) -> tuple[Array, Array]:
    """Factor each block as U D U^T with U unit upper triangular.

    Return U^T, whose row k weighs the errors before k, and D's trace: the variance that no feedback can make up for.
    """
    diagonal = np.einsum("bii->bi", covariance)
    # The input's own rounding adds 1/12, in levels.
    diagonal += 1 / 12 + _DAMPING * diagonal.mean(1, keepdims=True)
    lower = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
    pivots = np.einsum("bii->bi", lower)
    return np.ascontiguousarray((lower / pivots[:, None]).swapaxes(1, 2)), (pivots**2).sum(1)


def _round_blocks(exact: Array, covariance: Array, limit: int) -> tuple[Array, Array]:
    """Round (blocks, size, filters) weights, given in steps. Inputs that vary most go first."""
    order = np.argsort(-np.einsum("bii->bi", covariance), kind="stable")
    block = np.arange(len(order))[:, None]
    feedback, left = _feedback(np.stack([each[rows][:, rows] for each, rows in zip(covariance, order, strict=True)]))
    errors, levels = exact[block, order], np.empty(exact.shape, np.int8)
    rounded = np.empty_like(errors)
    for start in range(0, exact.shape[1], _STRIDE):
        stop = min(start + _STRIDE, exact.shape[1])
        targets = errors[:, start:stop] + feedback[:, start:stop, :start] @ errors[:, :start]
        for k in range(start, stop):
            target = targets[:, k - start] + (feedback[:, k : k + 1, start:k] @ errors[:, start:k])[:, 0]
            errors[:, k] -= np.rint(target, out=target).clip(-limit, limit, out=rounded[:, k])
    levels[block, order] = rounded
    return levels, left


def round_weights(layer: Learned, patches: Patches, input_scales: Array, limit: int, *, one_scale: bool) -> Weights:
    """Fold the input's scales into the weights, round them, and correct the bias for the mean error."""
    (blocks, size), groups, filters = patches.mean.shape, layer.groups, len(layer.weight)
    scales: Array = np.repeat(input_scales, layer.weight[0, 0].size).astype(np.float32)
    folded = layer.weight.reshape(groups, filters // groups, -1) * scales.reshape(groups, 1, -1)
    largest = np.maximum(folded.max(2), -folded.min(2)).ravel().astype(np.float64)
    steps = np.maximum(largest / limit, np.abs(layer.bias) / _LARGEST_BIAS + 1e-20)
    steps = np.full(filters, steps.max()) if one_scale else steps
    folded /= steps.reshape(groups, -1, 1).astype(np.float32)

    scales = scales.reshape(blocks, size)
    exact = folded.reshape(groups, -1, blocks // groups, size).transpose(0, 2, 3, 1).reshape(blocks, size, -1)
    levels, left = _round_blocks(exact, patches.covariance / scales[:, None] / scales[:, :, None], limit)
    missing = ((patches.mean / scales)[:, None] @ (exact - levels)).reshape(groups, blocks // groups, -1).sum(1)
    levels = levels.reshape(groups, blocks // groups, size, -1).transpose(0, 3, 1, 2).reshape(layer.weight.shape)
    errors = np.repeat(np.sqrt(left.reshape(groups, -1).sum(1) / 12), filters // groups)
    return Weights(levels, steps, layer.bias + missing.ravel() * steps, errors * steps)
