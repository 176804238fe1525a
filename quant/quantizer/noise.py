"""The error that a uint8 grid leaves in a tensor, measured after the activation that follows it."""

from dataclasses import dataclass

import numpy as np

from quant.arrays import Array
from quant.quantizer.curves import Function
from quant.quantizer.importance import squared_slope
from quant.quantizer.statistics import Values

_CUTS = np.linspace(0, 1, 21) ** 2
_EXTREME_PIXELS = (64, 64, 64, 16, 16, 16, 4)
"""How many pixels of each image count as extreme, by the Convs left before a head.

Objects are rare, and they are what the extremes respond to. Near a head, one clipped value moves a box.
"""
_FLAT = 0.02
"""An activation is flat beyond the point where it is this close to its limit."""


@dataclass(frozen=True, eq=False)
class Noise:
    """Squared error as a function of the range, in units of the tensor divided by its channels' profile.

    `below` and `above` hold the error of clipping at each of `_CUTS` times `low` and `high`.
    """

    low: float
    high: float
    below: Array
    above: Array
    rounding: float

    def at(self, zero: Array | int, scale: Array | float) -> Array:
        below = np.interp(zero * scale, _CUTS * -self.low, self.below**0.5) ** 2
        above = np.interp((255 - zero) * scale, _CUTS * self.high, self.above**0.5) ** 2
        return np.asarray(below + above + self.rounding * scale**2 / 12)


def _identity(x: Array) -> Array:
    return x


def useful_range(values: Values, after: Function | None) -> tuple[Array, Array]:
    """Each channel's extremes, with 0 between them, less what the activation flattens."""
    lows, highs = np.minimum(values.lows.min(0), 0), np.maximum(values.highs.max(0), 0)
    if after is not None:
        x = np.linspace(-16, 16, 257)
        y = after(x)
        live_below, live_above = (x[np.abs(y - end) > _FLAT] for end in (y[0], y[-1]))
        if len(live_below) and live_below[0] > -15:
            lows = np.maximum(lows, min(live_below[0] - 0.125, 0))
        if len(live_above) and live_above[-1] < 15:
            highs = np.minimum(highs, max(live_above[-1] + 0.125, 0))
    return lows.astype(np.float64), highs.astype(np.float64)


def measure_noise(
    values: Values, weight: Array, depth_left: int | None, profile: Array, after: Function | None
) -> Noise:
    """`weight` is the importance of each channel after the activation."""
    function = after or _identity
    points = np.concatenate([values.samples, values.lows, values.highs])
    extreme = _EXTREME_PIXELS[-1 if depth_left is None else min(depth_left, len(_EXTREME_PIXELS) - 1)]
    share = np.full(len(points), min(extreme / values.pixels, 0.5) / len(values.lows), np.float32)
    share[: len(values.samples)] = 1 / len(values.samples)
    exact, units = function(points), points / profile.astype(np.float32)
    lows, highs = useful_range(values, after)
    low, high = min(1.2 * (lows / profile).min(), -1e-12), max((highs / profile).max(), 1e-12)

    def clipping(end: float) -> Array:
        row, channel = np.nonzero(units * np.sign(end) > 0)
        reach, wanted, weights = np.abs(units[row, channel]), exact[row, channel], share[row] * weight[channel]
        errors = []
        for cut in _CUTS * end:
            outside = reach > abs(cut)
            reach, wanted, weights, channel = reach[outside], wanted[outside], weights[outside], channel[outside]
            errors.append(weights @ (function(cut * profile)[channel] - wanted) ** 2)
        # In a small map each pixel stands for a whole object, so clipping it costs more.
        return np.asarray(np.array(errors) * (3000 / max(values.pixels, 100)) ** 0.3)

    slopes = squared_slope(after, values.samples) if after else 1
    return Noise(low, high, clipping(low), clipping(high), float((weight * profile**2 * (slopes + 1e-3)).sum()))


def fixed_range(low: float, high: float) -> Noise:
    """Make the best grid the finest one that covers low..high."""
    low, high = min(low, -1e-12), max(high, 1e-12)
    return Noise(low, high, 1e3 * ((1 - _CUTS) * low) ** 2, 1e3 * ((1 - _CUTS) * high) ** 2, 1.0)


def _scales(noises: list[Noise]) -> Array:
    span = max(noise.high for noise in noises) - min(noise.low for noise in noises)
    return np.asarray(span / 255 * 2 ** (np.arange(-96, 73) / 24))


def zero_costs(noises: list[Noise]) -> Array:
    """The error at each of the 256 zero points, for tensors that share one scale."""
    zeros, scales = np.arange(256)[:, None], _scales(noises)[::2]
    return np.asarray(np.sum([noise.at(zeros, scales) for noise in noises], 0).min(1))


def best_scale(noises: list[Noise], zero: int) -> float:
    scales = _scales(noises)
    return float(scales[np.sum([noise.at(zero, scales) for noise in noises], 0).argmin()])
