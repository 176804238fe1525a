"""Conv(Concat(x[::2, ::2], x[1::2, ::2], x[::2, 1::2], x[1::2, 1::2]))  ->  Conv(x), twice as wide with stride 2.

This is the Focus stem of YOLOX and early YOLOv5, whose strided slices cost more than its convolution.
It leaves any other set of slices, and a Conv with groups, dilation or automatic padding.
"""

import numpy as np
from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes

_OPEN_END = 2**31 - 1


def _phase(graph: Graph, tensor: str) -> tuple[str, int, int] | None:
    """Trace `tensor` back to x[:, :, row::2, column::2], and return (x, row, column)."""
    starts: dict[int, int] = {}
    while len(starts) < 2:
        node = graph.made_by(tensor, "Slice")
        if node is None or not (slices := graph.slice_of(node, 4)):
            return None
        tensor = node.input[0]
        for axis, part in slices.items():
            length = graph.shapes.get(tensor, (None,) * 4)[axis] or _OPEN_END
            if axis < 2 or axis in starts or part.step != 2 or part.start not in (0, 1) or part.stop < length:
                return None
            starts[axis] = part.start
    return tensor, starts[2], starts[3]


def _fuse(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    concat = graph.made_by(node.input[0], "Concat") if node.op_type == "Conv" else None
    weight, settings = graph.argument(node, 1), attributes(node) if concat else {}
    if concat is None or weight is None or weight.ndim != 4 or attributes(concat)["axis"] not in (1, -3):
        return False
    phases = [phase for name in concat.input if (phase := _phase(graph, name))]
    plain = settings.get("group", 1) == 1 and settings.get("dilations", [1, 1]) == [1, 1]
    if len(concat.input) != 4 or len(set(phases)) != 4 or len({phase[0] for phase in phases}) != 1:
        return False
    if not plain or settings.get("auto_pad", b"NOTSET") != b"NOTSET":
        return False
    filters, channels, rows, columns = weight.shape
    wide = np.zeros((filters, channels // 4, 2 * rows, 2 * columns), weight.dtype)
    for (_, row, column), part in zip(phases, np.split(weight, 4, 1), strict=True):
        wide[:, :, row::2, column::2] = part
    strides, pads = ([2 * x for x in settings.get(*default)] for default in (("strides", [1, 1]), ("pads", [0] * 4)))
    builder.add("Conv", phases[0][0], wide, *node.input[2:], output=node.output[0], strides=strides, pads=pads)
    return True


def fuse_focus(graph: Graph) -> Graph:
    return rewrite(graph, _fuse)
