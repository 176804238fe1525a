"""A float Conv whose result is quantized later  ->  the same Conv in three dimensions, with a depth of 1.

onnxruntime's two-dimensional kernel sums channels in blocks as wide as the CPU's vectors, so its last bit differs
between AVX2 and AVX-512, and rounding to uint8 magnifies that. Its general kernel sums in one order on both.
It leaves Convs with too few channels for blocks, such as stems and depthwise ones, and Convs in the float tail.
"""

from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes

_NARROWEST_BLOCK = 8


def steady_convs(graph: Graph) -> Graph:
    quantized = graph.quantized_later()

    def deepen(node: NodeProto, builder: Builder) -> bool:
        weight = graph.argument(node, 1) if node.op_type == "Conv" and node.output[0] in quantized else None
        settings = {} if weight is None else attributes(node)
        if weight is None or weight.ndim != 4 or weight.shape[1] < _NARROWEST_BLOCK:
            return False
        for name in settings.keys() & {"kernel_shape", "strides", "dilations"}:
            settings[name] = [1, *settings[name]]
        if "pads" in settings:
            settings["pads"] = [0, *settings["pads"][:2], 0, *settings["pads"][2:]]

        def reshape(op_type: str, x: str, output: str | None = None) -> str:
            if graph.opset >= 13:
                return builder.add(op_type, x, [2], output=output)
            return builder.add(op_type, x, axes=[2], output=output)

        deep = builder.add("Conv", reshape("Unsqueeze", node.input[0]), weight[:, :, None], *node.input[2:], **settings)
        reshape("Squeeze", deep, node.output[0])
        return True

    return rewrite(graph, deepen)
