"""ScatterND(x, indices of x[..., a:b], y)  ->  Concat(x[..., :a], y, x[..., b:]).

torch exports an assignment to a slice this way. The indices may be constant, or built from open axes.
It leaves a ScatterND whose indices depend on data, have gaps, or come with a reduction.
"""

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import END, Builder, Operand, rewrite
from quant.graph.model import Graph, attributes

Bounds = tuple[int, int] | tuple[int, str]
"""The start and the end on one axis. The end may be a scalar that the graph computes."""


def _run(values: Array) -> Bounds | None:
    first = int(values.flat[0]) if values.size else -1
    consecutive = first >= 0 and np.array_equal(values.ravel(), np.arange(first, first + values.size))
    return (first, first + values.size) if consecutive else None


def _constant_bounds(indices: Array) -> list[Bounds | None]:
    if not indices.size or indices.ndim != indices.shape[-1] + 1:
        return [None]
    first = indices.reshape(-1, indices.shape[-1])[0]
    if first.min() < 0 or not np.array_equal(indices, np.moveaxis(np.indices(indices.shape[:-1]), 0, -1) + first):
        return [None]
    return [(start, start + count) for start, count in zip(first.tolist(), indices.shape, strict=False)]


def _skip_casts(graph: Graph, tensor: str) -> str:
    while cast := graph.made_by(tensor, "Cast"):
        tensor = cast.input[0]
    return tensor


def _is_length(graph: Graph, scalar: str, data: str, axis: int) -> bool:
    """Tell whether `scalar` is the length of `data` on `axis`."""
    gather = graph.made_by(_skip_casts(graph, scalar), "Gather")
    shape = gather and graph.made_by(gather.input[0], "Shape")
    if not gather or not shape or attributes(shape).get("start") or graph.integers(gather, 1, "") != [axis]:
        return False
    while shape.input[0] != data and (earlier := graph.made_by(data, "ScatterND")):
        data = earlier.input[0]
    return bool(shape.input[0] == data)


def _vector_bounds(graph: Graph, vector: str, data: str, axis: int) -> Bounds | None:
    if vector in graph.constants:
        return _run(graph.constants[vector])
    if count := graph.made_by(vector, "Range"):
        if (graph.integers(count, 0, ""), graph.integers(count, 2, "")) != ([0], [1]):
            return None
        return (0, END) if _is_length(graph, count.input[1], data, axis) else (0, count.input[1])
    node = graph.made_by(vector, "Slice")
    part = (graph.slice_of(node, 1) or {}).get(0) if node else None
    if node and part and part.step == 1 and _vector_bounds(graph, node.input[0], data, axis) == (0, END):
        return part.start, part.stop
    return None


def _built_bounds(graph: Graph, column: str, data: str, axis: int, later_axes: int) -> Bounds | None:
    """Read one column of the indices: Unsqueeze(Expand(a vector shaped to lie along `axis`))."""
    unsqueeze = graph.made_by(column, "Unsqueeze")
    expand = unsqueeze and graph.made_by(unsqueeze.input[0], "Expand")
    if not expand:
        return None
    vector = expand.input[0]
    if reshape := graph.made_by(vector, "Reshape"):
        vector, shape = reshape.input[0], graph.integers(reshape, 1, "")
    else:
        shape = list(graph.constants[vector].shape) if vector in graph.constants else [-1]
    if shape is None or (shape[1:] != [1] * later_axes and set(shape) - {1}):
        return None
    return _vector_bounds(graph, vector, data, axis)


def _assign(builder: Builder, data: str, updates: str, cuts: list[tuple[int, Bounds]], output: str | None) -> str:
    if not cuts:
        return builder.add("Identity", updates, output=output) if output else updates
    axis, (start, end) = cuts[0]
    stop: Operand = builder.add("Reshape", end, [1]) if isinstance(end, str) else [end]
    middle = _assign(builder, builder.add("Slice", data, [start], stop, [axis]), updates, cuts[1:], None)
    before = [builder.add("Slice", data, [0], [start], [axis])] if start else []
    after = [builder.add("Slice", data, stop, [END], [axis])] if end != END else []
    return builder.add("Concat", *before, middle, *after, axis=axis, output=output)


def _replace(node: NodeProto, builder: Builder) -> bool:
    graph = builder.graph
    if node.op_type != "ScatterND" or attributes(node).get("reduction", b"none") != b"none":
        return False
    data, indices, updates = node.input
    if indices in graph.constants:
        bounds = _constant_bounds(graph.constants[indices])
    elif (concat := graph.made_by(indices, "Concat")) and attributes(concat)["axis"] in (-1, len(concat.input)):
        last = len(concat.input) - 1
        bounds = [_built_bounds(graph, column, data, axis, last - axis) for axis, column in enumerate(concat.input)]
    else:
        return False
    if None in bounds:
        return False
    lengths = dict(enumerate(graph.shapes.get(data, ())))
    whole = [[(0, END), (0, lengths.get(axis))] for axis in range(len(bounds))]
    cuts = [(axis, pair) for axis, pair in enumerate(bounds) if pair and pair not in whole[axis]]
    _assign(builder, data, updates, cuts, node.output[0])
    return True


def replace_scatter(graph: Graph) -> Graph:
    return rewrite(graph, _replace)
