"""What rounding took from the weights of a head's box filters, given back by a small Conv.

The Conv's result joins the head's input as extra channels, one for each of those filters. Nothing after a head
averages its errors away, and in a box they cost more AP than anywhere else.
"""

from dataclasses import dataclass, replace

import numpy as np

from quant.arrays import Array
from quant.quantizer.layers import Learned
from quant.quantizer.rounding import Weights
from quant.quantizer.views import LANES

MIDDLE = 128
_LEVELS_PER_DEVIATION = 8


@dataclass(frozen=True, eq=False)
class Remainder:
    """`weights` write levels about MIDDLE. `joins` is int8 (filters, extra channels): the head's weights on those."""

    weights: Weights
    joins: Array

    def joined(self, head: Weights, zero: int) -> Weights:
        """Widen a head's weights. It reads the extra channels with its input's zero point, as it does the others."""
        levels = np.concatenate([head.levels, self.joins[:, :, None, None]], 1)
        return replace(head, levels=levels, bias=head.bias - (MIDDLE - zero) * self.joins.sum(1) * head.steps)


def refined_filters(rounded: Weights, importance: Array) -> Array:
    """Choose the filters whose rounding matters most."""
    return np.sort(np.argsort(-importance * rounded.errors**2, kind="stable")[:LANES])


def find_remainder(
    layer: Learned, rounded: Weights, scales: Array, mean: Array, importance: Array, limit: int
) -> Remainder:
    """For a 1 x 1 Conv. `scales` and `mean` are those of its input channels."""
    filters = refined_filters(rounded, importance)
    missing = (layer.weight[:, :, 0, 0] * scales / rounded.steps[:, None] - rounded.levels[:, :, 0, 0])[filters]
    steps = np.abs(missing).max(1) / limit + 1e-3
    worth = np.clip(np.ceil((rounded.errors / rounded.steps)[filters] / _LEVELS_PER_DEVIATION), 1, limit)
    joins = np.zeros((layer.channels, len(filters)), np.int8)
    joins[filters, np.arange(len(filters))] = worth
    levels = np.rint(missing / steps[:, None]).astype(np.int8)[:, :, None, None]
    # The head's bias has made up for the mean already.
    return Remainder(Weights(levels, steps / worth, -missing @ (mean / scales) / worth, np.zeros(len(filters))), joins)
