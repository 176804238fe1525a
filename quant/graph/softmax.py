"""Softmax(x)  ->  e / ReduceSum(e), with e = Exp(x - ReduceMax(x)).

onnxruntime's Softmax is slow on a short axis that is not the last, as in DFL heads, and its last bit depends on the
CPU, which matters before a QuantizeLinear. Any other Softmax stays, and so does an old one that flattens its input.
A DFL head then weighs the result with one 1 x 1 filter. There, one matrix product makes both sums before the division.
"""

import math

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes, is_pointwise


def _single_filter(graph: Graph, node: NodeProto) -> Array | None:
    """Return the weights of a Conv that is no more than a weighted sum of channels."""
    weight = graph.argument(node, 1) if node.op_type == "Conv" and not any(node.input[2:]) else None
    if weight is None or len(weight) != 1 or not is_pointwise(weight, attributes(node)):
        return None
    return weight.ravel()


def spell_out_softmax(graph: Graph) -> Graph:
    quantized, spelled = graph.quantized_later(), dict[str, tuple[str, str]]()

    def weigh(node: NodeProto, builder: Builder) -> bool:
        if (weight := _single_filter(graph, node)) is None:
            return False
        top, powers = spelled[node.input[0]]
        # An empty batch, of crops of a fixed size, would leave -1 open.
        pixels = math.prod(side or 0 for side in graph.shapes.get(node.input[0], ())[2:] or [None])
        rows = builder.add("Reshape", powers, [0, 0, pixels or -1])
        sums = builder.add("MatMul", np.stack([weight, np.ones_like(weight)]), rows)
        mean = builder.add("Div", *(builder.add("Slice", sums, [row], [row + 1], [1]) for row in (0, 1)))
        builder.add("Reshape", mean, builder.add("Shape", top), output=node.output[0])
        return True

    def spell_out(node: NodeProto, builder: Builder) -> bool:
        if node.op_type == "Conv" and node.input[0] in spelled:
            return weigh(node, builder)
        if node.op_type != "Softmax":
            return False
        x, axis = node.input[0], attributes(node).get("axis", -1 if graph.opset >= 13 else 1)
        last = axis in (-1, len(graph.shapes.get(x, ())) - 1)
        if (last and node.output[0] not in quantized) or (not last and graph.opset < 13):
            return False

        def reduce(op_type: str, tensor: str, axes_are_input_from: int) -> str:
            if graph.opset >= axes_are_input_from:
                return builder.add(op_type, tensor, [axis])
            return builder.add(op_type, tensor, axes=[axis])

        powers = builder.add("Exp", builder.add("Sub", x, top := reduce("ReduceMax", x, 18)))
        builder.add("Div", powers, reduce("ReduceSum", powers, 13), output=node.output[0])
        spelled.update({node.output[0]: (top, powers)} if axis == 1 else {})
        return True

    return rewrite(graph, spell_out)
