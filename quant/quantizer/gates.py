"""The integer recipes for x * gate(x): SiLU, Mish and hard-swish."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quant.arrays import Array
from quant.quantizer.curves import Curve, sigmoid
from quant.quantizer.grids import Grid

LEVELS = np.arange(256)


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
    """

    source: Scale
    values: Array
    reads: Scale = UNIT
    writes: Scale = UNIT


def _exact_gate(curve: Curve, x: Array) -> Array:
    x = np.where(x == 0, 1e-6, x)
    return np.asarray(curve.function(x) / x)


def _fit_mish(curve: Curve, source: Scale, samples: Array, weight: Array) -> tuple[Scale, Scale]:
    """Fit min(1, gain * sigmoid(slope * x + shift)) to Mish's gate, where the layer's values lie."""
    x = source.values()
    density = np.bincount(source.levels(samples).ravel(), np.broadcast_to(weight, samples.shape).ravel(), 256)
    density = density / density.sum() + 0.02 / 256
    slopes, gains = np.linspace(1.06, 1.3, 13), np.linspace(1, 1.1, 11)
    # The shift comes in whole levels.
    shifts = np.unique(np.clip(np.rint(np.linspace(0.1, 0.4, 13) / source.step), 0, source.zero)).astype(int)
    plain = sigmoid((slopes[:, None, None] * (x + shifts[:, None] * source.step)).astype(np.float32))
    gates = np.minimum(1, gains[:, None, None, None] * plain)
    errors = (gates - _exact_gate(curve, x)) ** 2 @ (density * x**2)
    gain, slope, shift = np.unravel_index(errors.argmin(), errors.shape)
    return Scale(float(source.step * slopes[slope]), int(source.zero - shifts[shift])), Scale(
        float(UNIT.step / gains[gain]), 0
    )


def fit_gate(curve: Curve, grid: Grid, samples: Array, weight: Array) -> Gate:
    source = Scale.of(grid) if grid.flat else _GATE_INPUTS[curve.kind]
    if curve.kind == "hardswish":
        return Gate(source, _exact_gate(curve, source.values()))
    reads, writes = _fit_mish(curve, source, samples, weight) if curve.kind == "mish" else (source, UNIT)
    return Gate(source, UNIT.values(writes.levels(sigmoid(reads.values()))), reads, writes)
