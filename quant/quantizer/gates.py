"""The integer recipes for x * gate(x): SiLU, Mish and hard-swish."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quant.arrays import Array
from quant.quantizer.curves import Curve, sigmoid
from quant.quantizer.grids import Grid
from quant.quantizer.statistics import Values

LEVELS = np.arange(256)
_SLOPES, _SHIFTS, _LEADS = np.linspace(1.12, 1.32, 9), np.linspace(0.05, 0.38, 12), np.linspace(0, 0.22, 12)
_HEIGHTS, _GAINS = np.linspace(1, 1.075, 6, dtype=np.float32), (0.96, 1.04)
_EXTREMES_SHARE = 0.05
"""The weight of each channel's extremes beside its samples. Objects are where the extremes are."""


class Scale(NamedTuple):
    """How an operator is told to read or write a uint8 tensor. Reading under another Scale is a free affine map."""

    step: float
    zero: int

    @classmethod
    def of(cls, grid: Grid) -> "Scale":
        return cls(grid.scale, grid.zero)

    def levels(self, values: Array) -> Array:
        return np.asarray(np.clip(np.rint(values / self.step) + self.zero, 0, 255), np.uint8)

    def values(self, levels: Array = LEVELS) -> Array:
        return np.asarray((levels.astype(np.float64) - self.zero) * self.step)


UNIT = Scale(1 / 255, 0)
_GATE_INPUTS = {"silu": Scale(13 / 255, 137), "mish": Scale(10 / 255, 178), "hardswish": Scale(3 / 127, 127)}
"""Flat grids that cover all that an equalized layer's gate responds to."""


@dataclass(frozen=True, eq=False)
class Gate:
    """The gate reads a flat grid, `source`, and has the value `values[level]`.

    A sigmoid gate reads its levels as `reads` and writes them as `writes`. They are then read as UNIT.
    The activation is gain * (x + lead) * gate - drop, with `lead` and `drop` in levels. These three are free too.
    """

    source: Scale
    values: Array
    reads: Scale = UNIT
    writes: Scale = UNIT
    gain: float = 1.0
    lead: int = 0
    drop: int = 0

    def factor(self, x: Scale) -> Scale:
        """How the multiplication reads x."""
        return Scale(x.step * self.gain, x.zero - self.lead)

    def product(self, y: Scale) -> Scale:
        """How the multiplication writes what others read as `y`."""
        return Scale(y.step, y.zero - self.drop)

    def errors(self, curve: Curve, samples: Array, before: Grid, after: Grid) -> Array:
        """The difference from the exact curve on (pixels, channels) values, with x rounded but not the result."""
        x = before.round(samples)
        opening = self.values[self.source.levels(x)]
        fitted = self.gain * (x + self.lead * before.scales) * opening - self.drop * after.scales
        return np.asarray(fitted - curve.function(samples))


def _fit_mish(curve: Curve, source: Scale, grid: Grid, values: Values, weight: Array) -> Gate:
    """Fit min(1, height * sigmoid(slope * x + shift)), gain and lead where the layer's values lie.

    Each channel's mean error does not count, since the next Conv's bias takes it.
    """
    bins = Scale.of(grid)
    x, channels = bins.values().astype(np.float32), np.arange(len(weight))
    density = np.zeros((len(weight), len(LEVELS)), np.float32)
    for points, share in ((values.samples, 1), (values.highs, _EXTREMES_SHARE), (values.lows, _EXTREMES_SHARE)):
        counts = np.bincount((bins.levels(points) + len(LEVELS) * channels).ravel(), minlength=density.size)
        density += counts.reshape(density.shape) * share / len(points)
    density /= density.sum(1, keepdims=True)

    shifts = np.unique(np.clip(np.rint(_SHIFTS / source.step), 0, source.zero)).astype(int)
    seen = x.clip(*source.values()[[0, -1]])
    plain = sigmoid((_SLOPES[:, None, None] * (seen + shifts[:, None] * source.step)).astype(np.float32))
    gates = np.minimum(1, _HEIGHTS[:, None, None, None] * plain).reshape(-1, len(x))
    # The error is gain * (x * gate + lead * scale * gate) - mish, so its variance follows from six covariances.
    terms = [(x * gates, np.ones(len(weight))), (gates, grid.scales), (curve.function(x)[None], np.ones(len(weight)))]
    means = [term @ density.T for term, _ in terms]

    def covariance(i: int, j: int) -> Array:
        weights = weight / weight.sum() * terms[i][1] * terms[j][1]
        return np.asarray(
            ((terms[i][0] * terms[j][0]) @ (weights @ density) - (means[i] * means[j]) @ weights)[:, None]
        )

    leads = np.unique(np.clip(np.rint(_LEADS / grid.scales.mean()), 0, grid.zero)).astype(int)
    energy = covariance(0, 0) + 2 * leads * covariance(0, 1) + leads**2 * covariance(1, 1)
    match = covariance(0, 2) + leads * covariance(1, 2)
    gains = np.clip(match / np.maximum(energy, 1e-12), *_GAINS)
    best, lead = np.unravel_index((gains**2 * energy - 2 * gains * match).argmin(), gains.shape)
    height, slope, shift = np.unravel_index(best, (len(_HEIGHTS), *plain.shape[:2]))
    reads = Scale(float(source.step * _SLOPES[slope]), int(source.zero - shifts[shift]))
    gate = _sigmoid_gate(source, reads, Scale(float(UNIT.step / _HEIGHTS[height]), 0))
    return replace(gate, gain=float(gains[best, lead]), lead=int(leads[lead]))


def _sigmoid_gate(source: Scale, reads: Scale, writes: Scale) -> Gate:
    return Gate(source, UNIT.values(writes.levels(sigmoid(reads.values()))), reads, writes)


def fit_gate(curve: Curve, before: Grid, after: Grid, values: Values, weight: Array) -> Gate:
    """`before` and `values` are of the activation's input. `after` and `weight`, its importance, are of its output."""
    source = Scale.of(before) if before.flat else _GATE_INPUTS[curve.kind]
    if curve.kind == "hardswish":
        return Gate(source, np.clip(source.values() / 6 + 0.5, 0, 1))
    if curve.kind == "silu":
        return _sigmoid_gate(source, source, UNIT)
    gate = _fit_mish(curve, source, before, values, weight)
    # A bias would also shift the zeros that the next Conv pads with. A zero point does not.
    excess = gate.errors(curve, values.samples, before, after).mean(0) / after.scales
    drop = np.rint(np.average(excess, weights=weight * after.scales**2))
    return replace(gate, drop=int(np.clip(drop, 0, after.zero)))
