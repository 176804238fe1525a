"""A float Conv whose result is quantized later  ->  a Gemm, or the same Conv in three dimensions with a depth of 1.

onnxruntime's two-dimensional kernel sums channels in blocks as wide as the CPU's vectors, so its last bit differs
between AVX2 and AVX-512, and rounding to uint8 magnifies that. Gemm and the general kernel sum in one order on both.
The Gemm is for narrow 1 x 1 Convs, which take less time than a change of layout: it is channels-last.
It leaves Convs with too few channels for blocks, such as stems and depthwise ones, and Convs in the float tail.
"""

from collections.abc import Collection

from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes, is_pointwise
from quant.graph.transposes import TO_NCHW, TO_NHWC

_NARROWEST_BLOCK, _WIDEST_GEMM = 8, 64


def _as_gemm(node: NodeProto, builder: Builder, weight: Array) -> None:
    (filters, channels), x = weight.shape[:2], builder.add("Transpose", node.input[0], perm=TO_NHWC)
    rows = builder.add("Gemm", builder.add("Reshape", x, [-1, channels]), weight[:, :, 0, 0].T, *node.input[2:])
    shape = builder.add("Concat", builder.add("Slice", builder.add("Shape", x), [0], [3]), [filters], axis=0)
    builder.add("Transpose", builder.add("Reshape", rows, shape), perm=TO_NCHW, output=node.output[0])


def _deepened(node: NodeProto, builder: Builder, weight: Array) -> None:
    settings = attributes(node)
    for name in settings.keys() & {"kernel_shape", "strides", "dilations"}:
        settings[name] = [1, *settings[name]]
    if "pads" in settings:
        settings["pads"] = [0, *settings["pads"][:2], 0, *settings["pads"][2:]]

    def reshape(op_type: str, x: str, output: str | None = None) -> str:
        if builder.graph.opset >= 13:
            return builder.add(op_type, x, [2], output=output)
        return builder.add(op_type, x, axes=[2], output=output)

    deep = builder.add("Conv", reshape("Unsqueeze", node.input[0]), weight[:, :, None], *node.input[2:], **settings)
    reshape("Squeeze", deep, node.output[0])


def steady_convs(graph: Graph, kept: Collection[str] = ()) -> Graph:
    """The Convs whose outputs are in `kept` stay Convs."""
    quantized = graph.quantized_later()

    def steady(node: NodeProto, builder: Builder) -> bool:
        weight = graph.argument(node, 1) if node.op_type == "Conv" and node.output[0] in quantized else None
        if weight is None or weight.ndim != 4 or weight.shape[1] < _NARROWEST_BLOCK:
            return False
        if is_pointwise(weight, attributes(node)) and weight.shape[1] <= _WIDEST_GEMM and node.output[0] not in kept:
            _as_gemm(node, builder, weight)
        else:
            _deepened(node, builder, weight)
        return True

    return rewrite(graph, steady)
