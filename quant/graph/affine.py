"""Conv, then Mul, Div, Add or Sub by a constant for each channel  ->  Conv.

Frozen batch norms and separate biases are exported this way. It leaves a Conv whose output has other readers.
"""

import numpy as np
from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph, rewired

_OPS = ("Mul", "Div", "Add", "Sub")


def _fold(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    if node.op_type not in _OPS:
        return False
    source, other = (
        node.input[::-1] if node.op_type in ("Mul", "Add") and node.input[0] in graph.constants else node.input
    )
    conv, constant = graph.made_by(source, "Conv"), graph.constants.get(other)
    if conv is None or constant is None or not graph.only_reader(source, *_OPS):
        return False
    if any(name and name not in graph.constants for name in conv.input[1:]):
        return False
    weight, bias = graph.constants[conv.input[1]], graph.argument(conv, 2)
    shape = (1,) * (4 - constant.ndim) + constant.shape
    if weight.ndim != 4 or shape not in ((1, 1, 1, 1), (1, len(weight), 1, 1)):
        return False
    values = np.resize(constant, len(weight))
    bias = np.zeros_like(values) if bias is None else bias
    if node.op_type in ("Mul", "Div"):
        factor = values if node.op_type == "Mul" else 1 / values
        weight, bias = weight * factor[:, None, None, None], bias * factor
    else:
        bias = bias + values if node.op_type == "Add" else bias - values
    builder.keep(rewired(conv, [conv.input[0], builder.name_of(weight), builder.name_of(bias)], node.output))
    return True


def fold_affine(graph: Graph) -> Graph:
    while len((folded := rewrite(graph, _fold)).nodes) < len(graph.nodes):
        graph = folded
    return graph
