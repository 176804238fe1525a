"""f(Transpose(x))  ->  Transpose(f(x)), for a Transpose from channels-last to NCHW.

It sinks through elementwise nodes, Concats and Reshapes until it cancels with another, or meets a Conv, where
onnxruntime makes it part of the copy into its own layout.
It stops at a node that also reads an NCHW tensor, and at a Reshape that does more than split channels and join pixels.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from quant.graph.builder import Builder, Operand, rewrite
from quant.graph.model import Dims, Graph, attributes

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Clip", "Exp", "Log", "Tanh", "Softplus"),
    *("Relu", "LeakyRelu", "PRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Mish"),
}


class _Pending(NamedTuple):
    """Stands for Transpose(source, perm)."""

    source: str
    perm: list[int]


def made_nchw_by(graph: Graph, tensor: str) -> NodeProto | None:
    """Return the Transpose that made `tensor` from a channels-last one, if one did."""
    node = graph.made_by(tensor, "Transpose")
    return node if node and attributes(node).get("perm") == TO_NCHW else None


def was_channels_last(graph: Graph, tensor: str) -> bool:
    """Tell whether a Transpose to NCHW made this tensor, with only elementwise nodes since."""
    while node := graph.made_by(tensor, *ELEMENTWISE):
        tensor = node.input[0]
    return made_nchw_by(graph, tensor) is not None


def _through_elementwise(node: NodeProto, builder: Builder, pending: dict[str, _Pending]) -> _Pending | None:
    perm = next(pending[name].perm for name in node.input if name in pending)
    operands: list[Operand] = []
    for name in node.input:
        constant = builder.graph.constants.get(name)
        if name in pending and pending[name].perm == perm:
            operands.append(pending[name].source)
        elif not name or (constant is not None and not constant.ndim):
            operands.append(name)
        elif constant is not None and constant.ndim <= len(perm) and node.op_type not in ("Clip", "QuantizeLinear"):
            operands.append(np.array(constant, ndmin=len(perm)).transpose(np.argsort(perm)))
        else:
            return None
    return _Pending(builder.copy(node, *operands)[0], perm)


def _through_concat(node: NodeProto, builder: Builder, pending: dict[str, _Pending]) -> _Pending | None:
    parts = [pending[name] for name in node.input if name in pending]
    if len(parts) < len(node.input) or any(part.perm != parts[0].perm for part in parts):
        return None
    axis = parts[0].perm[attributes(node)["axis"]]
    return _Pending(builder.add("Concat", *(part.source for part in parts), axis=axis), parts[0].perm)


def _reshaped(graph: Graph, reshape: NodeProto) -> Dims:
    """The lengths after a Reshape. Before opset 14, shape inference misses the constants in a target that is built."""
    concat = graph.made_by(reshape.input[1], "Concat")
    if not concat or any(graph.shapes.get(name) != (1,) for name in concat.input if name not in graph.constants):
        return graph.shapes.get(reshape.output[0], ())
    built = [length for name in concat.input for length in graph.constants.get(name, [-1])]
    return graph.shapes.get(reshape.output[0]) or tuple(int(length) if length > 0 else None for length in built)


def _through_reshape(node: NodeProto, builder: Builder, x: _Pending) -> _Pending | None:
    graph = builder.graph
    before, after = graph.shapes.get(node.input[0], ()), _reshaped(graph, node)
    if x.perm != TO_NCHW or len(before) != 4 or len(after) < 3:
        return None
    # The axes after the batch must be a run that makes up the channels, then one or two for the pixels.
    known = [length or 0 for length in after]
    pixel_axes = [count for count in (2, 1) if known[1:-count] and math.prod(known[1:-count]) == before[1]]
    if not pixel_axes or not _keeps_batch(graph, node) or 0 in (graph.integers(node, 1, "") or [])[1:]:
        return None
    rank = len(after)
    order = [0, *range(rank - pixel_axes[0], rank), *range(1, rank - pixel_axes[0])]
    moved = builder.add("Reshape", x.source, builder.add("Gather", node.input[1], order))
    return _Pending(moved, np.argsort(order).tolist())


def _keeps_batch(graph: Graph, reshape: NodeProto) -> bool:
    """Tell whether a Reshape leaves axis 0 as it is: by its shapes, or because it reads that length from a Shape."""
    before, after = graph.shapes[reshape.input[0]], _reshaped(graph, reshape)
    if None not in (*before[1:], *after[1:]):
        return math.prod(before[1:]) == math.prod(after[1:])  # type: ignore[arg-type]
    tensor = reshape.input[1]
    while node := graph.made_by(tensor, "Concat", "Unsqueeze", "Cast"):
        tensor = node.input[0]
    gather = graph.made_by(tensor, "Gather")
    shape = gather and graph.made_by(gather.input[0], "Shape")
    return bool(gather and shape and graph.integers(gather, 1, "") == [0] and shape.input[0] == reshape.input[0])


def _through(node: NodeProto, builder: Builder, pending: dict[str, _Pending]) -> _Pending | None:
    if node.domain or pending.keys().isdisjoint(node.input):
        return None
    if node.op_type == "Transpose" and "perm" in attributes(node):
        x = pending[node.input[0]]
        return _Pending(x.source, [x.perm[axis] for axis in attributes(node)["perm"]])
    if node.op_type == "Reshape":
        return _through_reshape(node, builder, pending[node.input[0]])
    if node.op_type == "Concat":
        return _through_concat(node, builder, pending)
    return _through_elementwise(node, builder, pending) if node.op_type in (*ELEMENTWISE, "QuantizeLinear") else None


def sink_transposes(graph: Graph) -> Graph:
    pending: dict[str, _Pending] = {}

    def sink(node: NodeProto, builder: Builder) -> bool:
        if node.op_type == "Shape" and node.input[0] in pending and not node.attribute:
            source, perm = pending[node.input[0]]
            builder.add("Gather", builder.add("Shape", source), perm, output=node.output[0])
            return True
        if not (moved := _through(node, builder, pending)):
            if made_nchw_by(graph, node.output[0]):
                pending[node.output[0]] = _Pending(node.input[0], TO_NCHW)
            return False
        if moved.perm == sorted(moved.perm):
            builder.add("Identity", moved.source, output=node.output[0])
        else:  # The Transposes that the next nodes sink further are pruned.
            pending[builder.add("Transpose", moved.source, perm=moved.perm, output=node.output[0])] = moved
        return True

    result, shapes = rewrite(graph, sink), dict(graph.shapes)
    for name, (source, perm) in pending.items():
        if len(dims := graph.shapes.get(name, ())) == len(perm):
            shapes[source] = tuple(dims[axis] for axis in np.argsort(perm))
    return replace(result, shapes=shapes)
