"""Mul(x [..., n, 2], constant [..., 1, 2])  ->  Mul(x, constant [..., n, 2]). Also Add, Sub and Div.

onnxruntime calls its kernel once for each run that needs no broadcasting, which for a decode tail's anchors is every
two values. It leaves a last axis that is long already, and an open or very long axis before it.
"""

import numpy as np
from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph

_SHORT, _MOST_VALUES = 64, 16384


def _lengthen(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    constant = graph.argument(node, 1) if node.op_type in ("Mul", "Add", "Sub", "Div") and not node.domain else None
    if constant is None or len(shape := graph.shapes.get(node.input[0], ())) < 2 or not shape[-2]:
        return False
    constant = np.atleast_2d(constant)
    if constant.shape[-2] != 1 or not 1 < constant.shape[-1] <= _SHORT or constant.size * shape[-2] > _MOST_VALUES:
        return False
    builder.add(node.op_type, node.input[0], constant.repeat(shape[-2], -2), output=node.output[0])
    return True


def lengthen_broadcasts(graph: Graph) -> Graph:
    return rewrite(graph, _lengthen)
