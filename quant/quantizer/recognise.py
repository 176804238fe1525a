"""From a float node to the layers that could replace it."""

from collections.abc import Callable, Mapping

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.model import Graph, attributes
from quant.quantizer.curves import curve_of, find_run
from quant.quantizer.layers import Activation, Arithmetic, Concat, Conv, Dense, Layer, Pick, Spatial

Channels = Mapping[str, int]
"""The channel count of every varying tensor that is known to be NCHW."""


def _weights(graph: Graph, node: NodeProto, rank: int) -> Array | None:
    weight = graph.argument(node, 1)
    if weight is None or weight.ndim != rank or weight.dtype != np.float32 or node.input[0] in graph.constants:
        return None
    constants = [graph.constants.get(name) for name in node.input[1:] if name]
    return weight if all(each is not None and each.size and np.isfinite(each).all() for each in constants) else None


def _decodes_distribution(graph: Graph, node: NodeProto, filters: int) -> bool:
    """Tell the fixed layer that takes the mean of a Softmax, as in DFL heads, from a learned one."""
    tensor = node.input[0]
    while move := graph.made_by(tensor, "Transpose", "Reshape"):
        tensor = move.input[0]
    return filters == 1 and graph.made_by(tensor, "Softmax") is not None


def _conv(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    weight, bias = _weights(graph, node, 4), graph.argument(node, 2)
    if weight is None or _decodes_distribution(graph, node, len(weight)):
        return []
    bias = np.zeros(len(weight), np.float32) if bias is None else bias
    return [Conv(node.name, (node.input[0],), node.output[0], (node,), len(weight), weight, bias, attributes(node))]


def _dense(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    weight, bias, settings = _weights(graph, node, 2), graph.argument(node, 2), attributes(node)
    if weight is None or settings.get("transA"):
        return []
    weight = (weight if settings.get("transB") else weight.T) * np.float32(settings.get("alpha", 1))
    if _decodes_distribution(graph, node, len(weight)) or (bias is not None and bias.ndim == 2 and len(bias) > 1):
        return []
    bias = np.resize(0 if bias is None else bias * settings.get("beta", 1), len(weight)).astype(np.float32)
    return [Dense(node.name, (node.input[0],), node.output[0], (node,), len(weight), weight[..., None, None], bias, {})]


def _activation(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    source = next((name for name in node.input if name in channels), None)
    run = find_run(graph, source, node) if source else []
    curve = curve_of(graph, source, run) if source and run else None
    if not source or not curve:
        return []
    return [Activation(run[-1].name, (source,), run[-1].output[0], tuple(run), channels[source], curve)]


def _binary(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    first, second = node.input
    if first == second or first not in channels or channels[first] != channels.get(second):
        return _activation(graph, node, channels)
    if node.op_type == "Add":
        return [Arithmetic(node.name, (first, second), node.output[0], (node,), channels[first], "Add")]
    if graph.made_by(first, "Sigmoid", "HardSigmoid", "Clip", "Div"):
        first, second = second, first
    return [Arithmetic(node.name, (first, second), node.output[0], (node,), channels[first], "Mul")]


def _pool(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    source, settings = node.input[0], attributes(node)
    if source not in channels or any(node.output[1:]):
        return []
    common = (node.name, (source,), node.output[0], (node,), channels[source])
    if node.op_type == "MaxPool":
        return [Spatial(*common)] if settings.get("dilations", [1, 1]) == [1, 1] else []
    axes = sorted(axis % 4 for axis in graph.integers(node, 1, "axes") or ())
    whole = node.op_type == "GlobalAveragePool" or (axes == [2, 3] and settings.get("keepdims", 1))
    return [Arithmetic(*common, "GlobalAveragePool")] if whole else []


def _resize(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    source, settings, scales = node.input[0], attributes(node), graph.argument(node, 2)
    if source not in channels or settings.get("mode", b"nearest") != b"nearest" or "axes" in settings:
        return []
    if settings.get("coordinate_transformation_mode") == b"tf_crop_and_resize":
        return []
    if settings.get("keep_aspect_ratio_policy", b"stretch") != b"stretch":
        return []
    if (scales is not None and set(scales[:2]) - {1}) or channels.get(node.output[0]) not in (None, channels[source]):
        return []
    return [Spatial(node.name, (source,), node.output[0], (node,), channels[source])]


def _concat(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    if attributes(node)["axis"] not in (1, -3) or not all(name in channels for name in node.input):
        return []
    return [Concat(node.name, tuple(node.input), node.output[0], (node,), sum(channels[name] for name in node.input))]


def _pick(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    if node.input[0] not in channels or any(name and name not in graph.constants for name in node.input[1:]):
        return []
    everything = np.arange(channels[node.input[0]])
    if node.op_type == "Slice":
        slices = graph.slice_of(node, 4) or {}
        parts = [everything[slices[1]]] if list(slices) == [1] else []
    elif attributes(node).get("axis", 0) in (1, -3):
        even = [-(-len(everything) // len(node.output))] * len(node.output)
        parts = np.split(everything, np.cumsum(graph.integers(node, 1, "split") or even)[:-1])
    else:
        parts = []
    if not all(map(len, parts)):
        return []
    pairs = zip(node.output, parts, strict=False)
    return [Pick(node.name, (node.input[0],), output, (node,), len(part), part) for output, part in pairs]


def _shuffle(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    swap = graph.only_reader(node.output[0], "Transpose")
    back = swap and graph.only_reader(swap.output[0], "Reshape")
    if node.input[0] not in channels or not swap or not back or attributes(swap).get("perm") != [0, 2, 1, 3, 4]:
        return []
    before, middle, after = (graph.shapes.get(name, ()) for name in (node.input[0], node.output[0], back.output[0]))
    if len(middle) != 5 or None in middle[1:] or middle[3:] != before[2:] or before[1:] != after[1:]:
        return []
    if (middle[1] or 0) * (middle[2] or 0) != (count := channels[node.input[0]]):
        return []
    index = np.arange(count).reshape(middle[1] or 1, -1).T.ravel()
    return [Pick(back.name, (node.input[0],), back.output[0], (node, swap, back), count, index)]


_RULES: dict[str, Callable[[Graph, NodeProto, Channels], list[Layer]]] = {
    "Conv": _conv,
    "Gemm": _dense,
    "MatMul": _dense,
    "Add": _binary,
    "Mul": _binary,
    "MaxPool": _pool,
    "GlobalAveragePool": _pool,
    "ReduceMean": _pool,
    "Resize": _resize,
    "Concat": _concat,
    "Split": _pick,
    "Slice": _pick,
    "Reshape": _shuffle,
}


def recognise(graph: Graph, node: NodeProto, channels: Channels) -> list[Layer]:
    """Return the layers that start at `node`: none if it has no integer form."""
    return [] if node.domain else _RULES.get(node.op_type, _activation)(graph, node, channels)
