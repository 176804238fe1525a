"""Transpose(Reshape(Transpose(x)))  ->  Transpose(Reshape(x)), or only the Reshape.

A channels-last head goes to NCHW only for the decode tail to split its channels and move them last again.
It leaves a Reshape that does more than split the channels and join the pixels.
"""

import math

from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


def _merge(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    reshape = graph.made_by(node.input[0], "Reshape") if node.op_type == "Transpose" else None
    first = reshape and graph.made_by(reshape.input[0], "Transpose")
    if not reshape or not first or attributes(first).get("perm") != TO_NCHW or "perm" not in attributes(node):
        return False
    before, after = graph.shapes.get(reshape.input[0], ()), graph.shapes.get(reshape.output[0], ())
    if len(before) != 4 or len(after) < 3:
        return False
    # The axes after the batch must be a run that makes up the channels, then one or two for the pixels.
    known = [length or 0 for length in after]
    pixel_axes = [count for count in (2, 1) if known[1:-count] and math.prod(known[1:-count]) == before[1]]
    if not pixel_axes or not _keeps_batch(graph, reshape):
        return False
    rank = len(after)
    order = [0, *range(rank - pixel_axes[0], rank), *range(1, rank - pixel_axes[0])]
    target = graph.integers(reshape, 1, "")
    if target and 0 in target[1:]:
        return False
    moved = builder.add("Reshape", first.input[0], builder.add("Gather", reshape.input[1], order))
    builder.add(
        "Transpose", moved, perm=[order.index(axis) for axis in attributes(node)["perm"]], output=node.output[0]
    )
    return True


def _keeps_batch(graph: Graph, reshape: NodeProto) -> bool:
    """Tell whether a Reshape leaves axis 0 as it is: by its shapes, or because it reads that length from a Shape."""
    before, after = graph.shapes[reshape.input[0]], graph.shapes[reshape.output[0]]
    if None not in (*before[1:], *after[1:]):
        return math.prod(before[1:]) == math.prod(after[1:])  # type: ignore[arg-type]
    tensor = reshape.input[1]
    while node := graph.made_by(tensor, "Concat", "Unsqueeze", "Cast"):
        tensor = node.input[0]
    gather = graph.made_by(tensor, "Gather")
    shape = gather and graph.made_by(gather.input[0], "Shape")
    return bool(gather and shape and graph.integers(gather, 1, "") == [0] and shape.input[0] == reshape.input[0])


def merge_transposes(graph: Graph) -> Graph:
    return rewrite(graph, _merge)
