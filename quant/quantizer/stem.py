"""The first Conv, whose three input channels miss onnxruntime's fast kernel: that takes channels in fours.

In NHWC, [rows, columns, 3] is [rows, columns * 3 / 4, 4] for free. A Conv over that view, with rearranged weights,
writes several neighbouring pixels at once, and its output unfolds for free in the same way.

An NCHW image has to be transposed anyway. That moves four pixels at a time, and also folds in the rows of one stride.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quant.arrays import Array
from quant.graph.builder import Builder, Operand
from quant.quantizer.form import Kernel
from quant.quantizer.layers import Conv

_FOLD = 4
Length = int | str
"""A number if it is fixed, or else the tensor that holds it."""


class Pixels(NamedTuple):
    """A uint8 image: NCHW if `planar`, else NHWC."""

    tensor: str
    planar: bool


def can_fold(layer: Conv) -> bool:
    return layer.groups == 1 and layer.dilations == [1, 1] and layer.pads is not None


def _listed(builder: Builder, *lengths: Length) -> Operand:
    if all(isinstance(length, int) for length in lengths):
        return np.array(lengths, np.int64)
    return builder.add("Concat", *([each] if isinstance(each, int) else each for each in lengths), axis=0)


def _linear(builder: Builder, x: Length, plus: int = 0, over: int = 1, times: int = 1) -> Length:
    """(x + plus) // over * times."""
    if isinstance(x, int):
        return (x + plus) // over * times
    return builder.add("Mul", builder.add("Div", builder.add("Add", x, [plus]), [over]), [times])


def _minus(builder: Builder, a: Length, b: Length) -> Length:
    if isinstance(a, int) and isinstance(b, int):
        return a - b
    return builder.add("Sub", _listed(builder, a), _listed(builder, b))


def _folded_weights(levels: Array, stride: int, pixels: int, stacked: int, *, planar: bool) -> Array:
    """Filters for `pixels` neighbouring outputs. A planar image has `stacked` rows of each plane in one position."""
    filters, channels, rows, columns = levels.shape
    span = (pixels - 1) * stride + columns
    wide = np.zeros((pixels, filters, channels, rows, -(-span // _FOLD) * _FOLD), np.int8)
    for pixel in range(pixels):
        wide[pixel, ..., pixel * stride : pixel * stride + columns] = levels
    if planar:
        wide = wide.reshape(pixels * filters, channels, rows // stacked, stacked, -1, _FOLD).transpose(0, 1, 3, 5, 2, 4)
        return wide.reshape(pixels * filters, -1, *wide.shape[-2:])
    lines = np.moveaxis(wide, 2, -1).reshape(pixels * filters, rows, -1, _FOLD)
    return np.moveaxis(lines[:, :, : -(-span * channels // _FOLD)], -1, 1)


def folded_conv(
    builder: Builder, layer: Conv, image: Pixels, kernel: Kernel, conv: Callable[[str, Kernel, dict[str, Any]], str]
) -> str:
    """Write `layer` on `image`, with an NHWC result. `conv` writes one QLinearConv with the given attributes."""
    filters, channels, rows, columns = kernel.levels.shape
    (top, left, bottom, right), (row_stride, stride) = layer.pads or [0] * 4, layer.strides
    pixels = _FOLD // math.gcd(_FOLD, stride)  # Output pixels from one position.
    height, fixed_width = builder.graph.shapes.get(layer.inputs[0], (None, None))[-2:]
    whole = image.planar and height and not any(each % row_stride for each in (height, rows, top, bottom))
    stacked, step = row_stride if whole else 1, pixels * stride // _FOLD
    levels = _folded_weights(kernel.levels, stride, pixels, stacked, planar=image.planar)
    per_fold = 1 if image.planar else channels  # The positions that _FOLD pixels take.

    def shaped(x: str, *lengths: Length) -> str:
        """-1 would not do for a length: an empty batch leaves it open."""
        return builder.add("Reshape", x, _listed(builder, 0, *lengths))

    width = fixed_width or builder.add("Gather", builder.add("Shape", image.tensor), [2 + image.planar])
    count = _linear(builder, width, left + right - columns + stride, stride)
    positions = _linear(builder, count, pixels - 1, pixels)
    folds = _linear(builder, _linear(builder, positions, times=step), -(-levels.shape[3] // per_fold) - step)
    extra = _minus(builder, _linear(builder, folds, times=_FOLD), _linear(builder, width, left))
    zero = np.uint8(kernel.reads.zero)
    if image.planar:
        x = builder.add("Pad", image.tensor, _listed(builder, 0, 0, 0, left, 0, 0, 0, extra), zero)
        if height and stacked > 1:
            x = shaped(x, 0, height // stacked, stacked, _linear(builder, folds, times=_FOLD))
            x = builder.add("Transpose", x, perm=[0, 1, 3, 2, 4])
        # One large transposition: onnxruntime would wake its threads for each of many small ones.
        x = shaped(x, channels * stacked, height // stacked if height else 0, folds, _FOLD)
        x = builder.add("Transpose", x, perm=[0, 2, 3, 1, 4])
    else:
        pads = _listed(builder, 0, 0, left * channels, 0, 0, _linear(builder, extra, times=channels))
        x = builder.add("Pad", shaped(image.tensor, 0, _linear(builder, width, times=channels)), pads, zero)
    folded = Kernel(levels, np.tile(kernel.steps, pixels), np.tile(kernel.bias, pixels), kernel.reads)
    settings = {"strides": [row_stride // stacked, step * per_fold], "pads": [top // stacked, 0, bottom // stacked, 0]}
    result = conv(shaped(x, 0, _linear(builder, folds, times=per_fold), levels.shape[1]), folded, settings)
    result = shaped(result, 0, _linear(builder, positions, times=pixels), filters)
    if isinstance(count, int) and count % pixels == 0:
        return result
    return builder.add("Slice", result, [0], _listed(builder, count), [2])
