"""Softmax(x)  ->  e / ReduceSum(e), with e = Exp(x - ReduceMax(x)).

onnxruntime's Softmax is slow on a short axis that is not the last, as in DFL heads, and its last bit depends on the
CPU, which matters before a QuantizeLinear. Any other Softmax stays, and so does an old one that flattens its input.
"""

from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes


def spell_out_softmax(graph: Graph) -> Graph:
    quantized = graph.quantized_later()

    def spell_out(node: NodeProto, builder: Builder) -> bool:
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

        weights = builder.add("Exp", builder.add("Sub", x, reduce("ReduceMax", x, 18)))
        builder.add("Div", weights, reduce("ReduceSum", weights, 13), output=node.output[0])
        return True

    return rewrite(graph, spell_out)
