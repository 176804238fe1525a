"""A head that is transposed to [N, anchors, rows, columns, fields]  ->  one matrix product for each anchor.

The decode tail then runs on each anchor's part, and the parts meet in the Concat that joins the heads anyway. That
saves the Transpose, and a part fits the cache better.
It leaves a head of open size, and one with so few fields that a narrow product would cost more than it saves.
"""

import math
from dataclasses import replace

from onnx import NodeProto

from quant.graph.builder import Builder, Operand, rewrite
from quant.graph.model import MICROSOFT, Graph, attributes
from quant.graph.transposes import ELEMENTWISE, made_nchw_by

Parts = dict[str, list[str]]
"""For a tensor, those that give it when joined on axis 1."""
_FEWEST_FIELDS = 32
_BY_FILTER = (1, 3, 5, 6)
"""The inputs of MatMulIntegerToFloat whose last axis is the filters'."""


def _from_head(node: NodeProto, builder: Builder) -> list[str] | None:
    graph = builder.graph
    reshape = graph.made_by(node.input[0], "Reshape") if attributes(node).get("perm") == [0, 1, 3, 4, 2] else None
    first = reshape and made_nchw_by(graph, reshape.input[0])
    if not first or not graph.only_reader(first.output[0], "Reshape"):
        return None
    product, shape = graph.producers.get(first.input[0]), graph.shapes.get(node.output[0], ())[1:]
    if not product or product.op_type != "MatMulIntegerToFloat" or len(shape) != 4 or None in shape:
        return None
    anchors, rows, columns, fields = (length or 0 for length in shape)
    planes = graph.shapes.get(first.output[0], ())[1:]
    if anchors < 2 or fields < _FEWEST_FIELDS or planes != (anchors * fields, rows, columns):
        return None
    parts = []
    for start in range(0, anchors * fields, fields):
        inputs = (
            graph.constants[name][..., start : start + fields] if position in _BY_FILTER else name
            for position, name in enumerate(product.input)
        )
        sums = builder.add(product.op_type, *inputs, domain=MICROSOFT)
        parts.append(builder.add("Reshape", sums, [0, 1, rows, columns, fields]))
    return parts


def _keeps_anchors_apart(graph: Graph, node: NodeProto) -> bool:
    if node.op_type == "Slice":
        return 1 not in (graph.slice_of(node, 5) or [1])
    if node.op_type in ("Split", "Concat"):
        return bool(attributes(node).get("axis", 0) % 5 != 1)
    return node.op_type in ELEMENTWISE


def _on_each(node: NodeProto, builder: Builder, parts: Parts, anchors: int) -> list[list[str]] | None:
    """Write the node once for each anchor, and give the parts of each of its outputs."""
    graph = builder.graph
    ranks = {len(graph.shapes.get(name, ())) for name in (*node.input, *node.output) if name not in graph.constants}
    known = (len(parts.get(name, ())) == anchors or name in graph.constants for name in node.input)
    if ranks != {5} or not all(known) or not _keeps_anchors_apart(graph, node):
        return None

    def operand(name: str, anchor: int) -> Operand:
        if name in parts:
            return parts[name][anchor]
        constant = graph.constants[name]
        return constant.take([anchor], -4) if constant.ndim >= 4 and constant.shape[-4] > 1 else name

    copies = [builder.copy(node, *(operand(name, anchor) for name in node.input)) for anchor in range(anchors)]
    return [list(names) for names in zip(*copies, strict=True)]


def _as_rows(node: NodeProto, builder: Builder, parts: list[str]) -> list[str] | None:
    before, after = (builder.graph.shapes.get(names[0], ())[1:] for names in (node.input, node.output))
    pixels = math.prod(length or 0 for length in before[1:3])
    if len(before) != 4 or not before[3] or after != (len(parts) * pixels, before[3]):
        return None
    return [builder.add("Reshape", part, [0, pixels, before[3]]) for part in parts]


def unroll_anchors(graph: Graph) -> Graph:
    parts: Parts = {}

    def unroll(node: NodeProto, builder: Builder) -> bool:
        own = next((parts[name] for name in node.input if name in parts), None)
        if node.domain or not (own or node.op_type == "Transpose"):
            return False
        if node.op_type == "Concat" and attributes(node)["axis"] == 1:
            joined = (part for name in node.input for part in parts.get(name, [name]))
            builder.add("Concat", *joined, axis=1, output=node.output[0])
            return True
        if own and node.op_type != "Reshape":
            found = _on_each(node, builder, parts, len(own))
        else:
            single = _as_rows(node, builder, own) if own else _from_head(node, builder)
            found = [single] if single else None
        for name, names in zip(node.output, found or (), strict=False):  # Those that nothing reads whole are pruned.
            parts[builder.add("Concat", *names, axis=1, output=name)] = names
        return bool(found)

    result = rewrite(graph, unroll)
    whole = {part: graph.shapes[name] for name, names in parts.items() for part in names}
    return replace(result, shapes={part: (dims[0], None, *dims[2:]) for part, dims in whole.items()} | {**graph.shapes})
