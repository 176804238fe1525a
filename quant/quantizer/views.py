"""Channels-last uint8 tensors whose channels may be padded, reordered or only partly in use.

Splitting, slicing and shuffling channels then cost nothing, and a Conv absorbs the arrangement in its weights.
"""

from dataclasses import dataclass

import numpy as np

from quant.arrays import Array
from quant.graph.builder import Builder
from quant.graph.model import MICROSOFT

LANES = 16
"""onnxruntime's fast kernels need depthwise channels, and the filters of any Conv, in multiples of this."""


def padded(channels: int) -> int:
    return -(-channels // LANES) * LANES


@dataclass(frozen=True, eq=False)
class View:
    """Channel `c` is `tensor[..., index[c]]`. The tensor has `width` channels, and those not in use hold anything."""

    tensor: str
    index: Array
    width: int

    @classmethod
    def plain(cls, tensor: str, channels: int, width: int | None = None) -> "View":
        return cls(tensor, np.arange(channels), width or padded(channels))

    def like(self, tensor: str) -> "View":
        return View(tensor, self.index, self.width)

    def spread(self, values: Array, axis: int = 0, fill: float = 0) -> Array:
        """Put one value a channel where the tensor has that channel."""
        wide = np.full((*values.shape[:axis], self.width, *values.shape[axis + 1 :]), fill, values.dtype)
        wide[(slice(None),) * axis + (self.index,)] = values
        return wide


class Arranger:
    """Copies channels into the arrangement that an operator needs, once for each."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._copies: dict[tuple[str, bytes, bytes, int], View] = {}

    def like(self, x: View, wanted: View) -> View:
        if x.width == wanted.width and np.array_equal(x.index, wanted.index):
            return x
        key = (x.tensor, x.index.tobytes(), wanted.index.tobytes(), wanted.width)
        if key not in self._copies:
            self._copies[key] = wanted.like(self._copy(x, wanted))
        return self._copies[key]

    def _copy(self, x: View, wanted: View) -> str:
        shifts = set((x.index - wanted.index).tolist())
        start = min(shifts)
        if len(shifts) == 1 and start >= 0 and start + wanted.width <= x.width:
            return self._builder.add("Slice", x.tensor, [start], [start + wanted.width], [3])
        if shifts == {0}:
            return self._builder.add("Pad", x.tensor, [0] * 7 + [wanted.width - x.width])
        # A 1 x 1 Conv of zeros and ones gathers bytes several times faster than Gather does.
        ones = np.zeros((wanted.width, x.width, 1, 1), np.int8)
        ones[wanted.index, x.index] = 1
        same = (np.float32(1), np.uint8(0))
        inputs = (x.tensor, *same, ones, np.float32(1), np.int8(0), *same)
        return self._builder.add("QLinearConv", *inputs, domain=MICROSOFT, channels_last=1)

    def tight(self, x: View) -> View:
        """Copy the channels together, unless the tensor is padded as the kernels want and mostly in use."""
        if x.width % LANES == 0 and x.width < 2 * padded(len(x.index)) and len(set(x.index)) == len(x.index):
            return x
        return self.like(x, View.plain("", len(x.index)))

    def exact(self, x: View) -> View:
        """The channels in order, and no others."""
        return self.like(x, View.plain("", len(x.index), len(x.index)))

    def concat(self, parts: list[View]) -> View:
        joined = parts[:1]
        for part in parts[1:]:  # Parts of one tensor, as after a Split, are together already.
            last = joined[-1]
            if part.tensor == last.tensor and not np.intersect1d(part.index, last.index).size:
                joined[-1] = View(last.tensor, np.concatenate([last.index, part.index]), last.width)
            else:
                joined.append(part)
        if len(joined) == 1:
            return joined[0]
        joined = [self.tight(part) for part in joined]
        starts = np.cumsum([0, *(part.width for part in joined)])
        index = np.concatenate([part.index + start for part, start in zip(joined, starts, strict=False)])
        return View(self._builder.add("Concat", *(part.tensor for part in joined), axis=3), index, int(starts[-1]))
