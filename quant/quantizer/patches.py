"""Convs whose sums go to float unrounded. QLinearConv cannot do that; a matrix product over their patches can."""

import numpy as np

from quant.graph.builder import Builder
from quant.quantizer.body import Body
from quant.quantizer.layers import Conv
from quant.quantizer.plan import Plan
from quant.quantizer.views import LANES, View


def can_skip_rounding(body: Body, layer: Conv) -> bool:
    """A wider filter needs a table of its patches, so a fixed size, and pixels large enough to copy one by one."""
    sides = body.graph.shapes.get(layer.inputs[0], (None,) * 4)[2:]
    tabled = layer.groups == 1 and layer.pads is not None and None not in sides and layer.weight.shape[1] >= LANES
    return layer.pointwise or tabled


def unrounded_outputs(body: Body, plan: Plan) -> frozenset[str]:
    """Name the outputs of the Convs that the plan asks this of, and of the 1 x 1 heads, where it is also faster."""
    found = set()
    for layer in body.learned:
        if isinstance(layer, Conv) and not plan.qdq and can_skip_rounding(body, layer):
            after, asked = body.activation_after(layer.output), layer.name in plan.unrounded
            is_head = not body.readers[layer.output]
            # A Shape node would find no tensor of that name.
            inner = (
                after and after.name in plan.bridged and all(n in after.nodes for n in body.graph.readers[layer.output])
            )
            if (is_head and (asked or layer.pointwise)) or (asked and inner):
                found.add(layer.output)
    return frozenset(found)


def refined_heads(body: Body, plan: Plan) -> list[Conv]:
    asked = (layer for layer in body.learned if isinstance(layer, Conv) and layer.name in plan.refined)
    return [layer for layer in asked if layer.pointwise and not body.readers[layer.output] and not plan.qdq]


def gather_patches(builder: Builder, layer: Conv, x: View, zero: int) -> str:
    """Write [batch, rows, columns, taps * x.width]: for each output pixel, the input pixels under its filter."""
    top, left, bottom, right = layer.pads or [0] * 4
    rows, columns = (side or 0 for side in builder.graph.shapes[layer.inputs[0]][2:])
    pixels = np.pad(
        np.arange(rows * columns).reshape(rows, columns), ((top, bottom), (left, right)), constant_values=-1
    )
    reach = (np.array(layer.weight.shape[2:]) - 1) * layer.dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(pixels, tuple(reach))
    table = windows[tuple(slice(None, None, step) for step in (*layer.strides, *layer.dilations))]
    # One pixel of zeros after the last stands for all the padding.
    listed = builder.add("Reshape", x.tensor, [0, rows * columns, x.width])
    listed = builder.add("Pad", listed, [0, 0, 0, 0, 1, 0], np.uint8(zero))
    gathered = builder.add("Gather", listed, table.reshape(*table.shape[:2], -1).astype(np.int32), axis=1)
    return builder.add("Reshape", gathered, [0, 0, 0, table[0, 0].size * x.width])
