"""Conv, then BatchNormalization, or Mul, Div, Add or Sub by a constant for each channel  ->  Conv.

Frozen batch norms and separate biases are exported this way. A weight that Convs share is copied.
It leaves a Conv whose output has other readers, and a factor that is not finite.
"""

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, attributes, rewired

_OPS = ("Mul", "Div", "Add", "Sub", "BatchNormalization")


def _line(node: NodeProto, constants: list[Array], filters: int) -> tuple[Array, Array] | None:
    """The factor and the offset that `node` applies to each channel."""
    if node.op_type == "BatchNormalization":
        if any(node.output[1:]) or any(constant.shape != (filters,) for constant in constants):
            return None
        scale, offset, mean, variance = constants
        factor = scale / np.sqrt(variance + attributes(node).get("epsilon", 1e-5))
        return factor, offset - mean * factor
    (constant,) = constants
    if (1,) * (4 - constant.ndim) + constant.shape not in ((1, 1, 1, 1), (1, filters, 1, 1)):
        return None
    values = np.resize(constant, filters)
    if node.op_type in ("Mul", "Div"):
        return values if node.op_type == "Mul" else 1 / values, np.zeros_like(values)
    return np.ones_like(values), values if node.op_type == "Add" else -values


def _fold(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    if node.op_type not in _OPS:
        return False
    source, *others = (
        node.input[::-1] if node.op_type in ("Mul", "Add") and node.input[0] in graph.constants else node.input
    )
    conv = graph.made_by(source, "Conv")
    if conv is None or not graph.only_reader(source, *_OPS):
        return False
    if any(name and name not in graph.constants for name in (*conv.input[1:], *others)):
        return False
    weight, bias = graph.constants[conv.input[1]], graph.argument(conv, 2)
    with np.errstate(all="ignore"):
        line = _line(node, [graph.constants[name] for name in others], len(weight))
    if weight.ndim != 4 or line is None or not np.isfinite(line).all():
        return False
    factor, offset = line
    weight, bias = weight * factor[:, None, None, None], offset if bias is None else bias * factor + offset
    builder.keep(rewired(conv, [conv.input[0], builder.name_of(weight), builder.name_of(bias)], node.output[:1]))
    return True


def fold_affine(graph: Graph) -> Graph:
    while len((folded := rewrite(graph, _fold)).nodes) < len(graph.nodes):
        graph = folded
    return graph
