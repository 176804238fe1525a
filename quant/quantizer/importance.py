"""How much noise in each channel of each tensor reaches the heads.

The squared weights and slopes are carried backwards, as if channels were independent. That is too rough to compare
distant layers, but tells well which channels of one tensor deserve its 256 levels.
"""

from collections.abc import Mapping

import numpy as np

from quant.arrays import Array
from quant.quantizer.body import Body
from quant.quantizer.curves import Function
from quant.quantizer.layers import Activation, Arithmetic, Concat, Dense, Layer, Learned, Pick
from quant.quantizer.statistics import Statistics

_RARELY_FIRES, _SCORE_WEIGHT, _MOST_BOX_CHANNELS = -2, 0.005, 16


def squared_slope(function: Function, samples: Array) -> Array:
    """The mean squared slope in each channel."""
    return np.asarray((((function(samples + 0.01) - function(samples - 0.01)) / 0.02) ** 2).mean(0, np.float64))


def _backwards(layer: Layer, weight: Array, statistics: Statistics) -> list[Array]:
    samples = [statistics.values[name].samples for name in layer.inputs]
    if isinstance(layer, Learned):
        energy = np.einsum("ocyx,ocyx->oc", layer.weight, layer.weight) * weight[:, None] / np.prod(layer.strides)
        return [energy.reshape(layer.groups, -1, energy.shape[1]).sum(1).ravel()]
    if isinstance(layer, Activation):
        return [weight * squared_slope(layer.curve.function, samples[0])]
    if isinstance(layer, Concat):
        return np.split(weight, np.cumsum([part.shape[1] for part in samples])[:-1])
    if isinstance(layer, Pick):
        return [np.bincount(layer.index, weight, samples[0].shape[1])]
    if isinstance(layer, Arithmetic) and layer.op_type == "Mul":
        return [weight * (other**2).mean(0) for other in samples[::-1]]
    if isinstance(layer, Arithmetic) and layer.op_type == "GlobalAveragePool":
        return [weight / statistics.values[layer.inputs[0]].pixels]
    return [weight] * len(samples)


def _head_weights(layer: Layer, statistics: Statistics) -> Array:
    """Box channels matter far more to AP than score logits, which are told by being very negative nearly everywhere."""
    weight = np.where(statistics.values[layer.output].samples.mean(0) < _RARELY_FIRES, _SCORE_WEIGHT, 1)
    return np.asarray(weight / max(1, weight.sum() / _MOST_BOX_CHANNELS))


def of_output(layer: Layer, importance: Mapping[str, Array]) -> Array:
    """A Dense layer's output is float, and whatever reads it may see its channels on another axis."""
    return np.ones(layer.channels) if isinstance(layer, Dense) else importance[layer.output]


def importances(body: Body, statistics: Statistics) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for layer in reversed(body.layers):
        if layer.output not in found and not isinstance(layer, Dense):
            found[layer.output] = _head_weights(layer, statistics)
        weight = of_output(layer, found)
        for name, part in zip(layer.inputs, _backwards(layer, weight, statistics), strict=True):
            found[name] = found.get(name, 0) + part
    # No channel counts for nothing: the estimate is rough, and the calibration images are few.
    return {name: weight + 1e-3 * weight.mean() + 1e-30 for name, weight in found.items()}
