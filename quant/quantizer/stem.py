"""The first Conv, whose three input channels miss onnxruntime's fast kernel.

In NHWC, [rows, columns, 3] is [rows, columns / 4, 12] for free. A Conv over that view, with rearranged weights, writes
several neighbouring pixels at once, and its output unfolds for free in the same way.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from quant.graph.builder import Builder, Operand
from quant.quantizer.form import Kernel
from quant.quantizer.layers import Conv

_FOLD = 4
_FILTERS = 64
"""As many as the kernel computes in one pass."""


def can_fold(layer: Conv) -> bool:
    return layer.groups == 1 and layer.dilations == [1, 1] and layer.pads is not None


def folded_conv(
    builder: Builder, layer: Conv, image: str, kernel: Kernel, conv: Callable[[str, Kernel, dict[str, Any]], str]
) -> str:
    """Write `layer` on the NHWC uint8 `image`. `conv` writes one QLinearConv with the given attributes."""
    filters, channels, rows, columns = kernel.levels.shape
    (top, left, bottom, right), (row_stride, stride) = layer.pads or [0] * 4, layer.strides
    pixels = _FOLD // math.gcd(_FOLD, stride)  # Output pixels from one position.
    while 2 * pixels * filters <= _FILTERS:
        pixels *= 2
    step, span = pixels * stride, -(-((pixels - 1) * stride + columns) // _FOLD) * _FOLD
    wide = np.zeros((pixels, filters, rows, span, channels), np.int8)
    for pixel in range(pixels):
        wide[pixel, :, :, pixel * stride : pixel * stride + columns] = kernel.levels.transpose(0, 2, 3, 1)
    levels = wide.reshape(pixels * filters, rows, span // _FOLD, _FOLD * channels).transpose(0, 3, 1, 2)

    def compute(op_type: str, a: int | str, b: int | str) -> int | str:
        """Work with the width now if it is fixed, or in the graph if it is open."""
        if isinstance(a, int) and isinstance(b, int):
            return {"Add": a + b, "Sub": a - b, "Mul": a * b, "Div": a // (b or 1)}[op_type]
        return builder.add(op_type, operand(a), operand(b))

    def operand(value: int | str) -> Operand:
        return [value] if isinstance(value, int) else value

    def regrouped(x: str, length: int | str, *last: int) -> str:
        """-1 would not do for `length`: an empty batch leaves it open."""
        return builder.add("Reshape", x, builder.add("Concat", [0, 0], operand(length), list(last), axis=0))

    fixed = builder.graph.shapes.get(layer.inputs[0], (None,))[-1]
    width = fixed or builder.add("Gather", builder.add("Shape", image), [2])
    count = compute("Div", compute("Add", width, left + right - columns + stride), stride)
    positions = compute("Div", compute("Add", count, pixels - 1), pixels)
    padded = compute("Add", compute("Mul", positions, step), span - step)
    extra = compute("Sub", compute("Sub", padded, left), width)
    pads = builder.add("Concat", [0, 0, left * channels, 0, 0], operand(compute("Mul", extra, channels)), axis=0)
    lines = builder.add("Pad", regrouped(image, compute("Mul", width, channels)), pads, np.uint8(kernel.reads.zero))
    folded = Kernel(levels, np.tile(kernel.steps, pixels), np.tile(kernel.bias, pixels), kernel.reads)
    settings = {"strides": [row_stride, step // _FOLD], "pads": [top, 0, bottom, 0]}
    result = conv(regrouped(lines, compute("Div", padded, _FOLD), _FOLD * channels), folded, settings)
    result = regrouped(result, compute("Mul", positions, pixels), filters)
    if isinstance(count, int) and count % pixels == 0:
        return result
    return builder.add("Slice", result, [0], operand(count), [2])
