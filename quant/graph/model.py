"""A model as plain values: nodes in order, constants as arrays, and the shapes that are known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import onnx
from onnx import NodeProto, helper, numpy_helper

from quant.arrays import Array

MICROSOFT = "com.microsoft"
"""The domain of the integer operators that are built into every onnxruntime."""
LEARNED_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
Dims = tuple[int | None, ...]


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def is_pointwise(weight: Array, settings: Mapping[str, Any]) -> bool:
    """Tell whether a Conv with these attributes is one matrix product on each pixel."""
    ones = (*weight.shape[2:], *settings.get("strides", ()), settings.get("group", 1))
    return set(ones) == {1} and not any(settings.get("pads", ()))


def subgraphs(node: NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH)


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield nodes, and those inside their branches and loops."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from walk(graph.node)


def reads(node: NodeProto) -> list[str]:
    """Name the tensors that a node reads, also from inside its branches and loops."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        names += [name for inner in graph.node for name in reads(inner)] + [output.name for output in graph.output]
    return names


def rewired(node: NodeProto, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> NodeProto:
    """Copy a node, with other inputs or outputs."""
    copy = NodeProto.FromString(node.SerializeToString())
    copy.input[:] = node.input if inputs is None else inputs
    copy.output[:] = node.output if outputs is None else outputs
    return copy


@dataclass(frozen=True, eq=False)
class Graph:
    """`shell` is the model without nodes and constants: its interface, opsets and metadata."""

    shell: onnx.ModelProto
    nodes: tuple[NodeProto, ...]
    constants: Mapping[str, Array]
    shapes: Mapping[str, Dims]

    @classmethod
    def from_proto(cls, model: onnx.ModelProto) -> "Graph":
        """Copy out of `model`, so that its memory can be released."""
        graph = model.graph
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        shapes = {
            value.name: tuple(
                axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim
            )
            for value in (*graph.value_info, *graph.input, *graph.output)
            if value.type.tensor_type.HasField("shape")
        }
        inputs = [value for value in graph.input if value.name not in constants]
        shell = onnx.ModelProto(**{field.name: value for field, value in model.ListFields() if field.name != "graph"})
        shell.graph.CopyFrom(helper.make_graph([], graph.name or "graph", inputs, graph.output))
        return cls(shell, tuple(map(rewired, graph.node)), constants, shapes)

    def to_proto(self, outputs: Sequence[str] | None = None) -> onnx.ModelProto:
        """Write the nodes that the model's outputs need or, for measuring, that `outputs` need."""
        kept = self.pruned(outputs)
        model = onnx.ModelProto.FromString(self.shell.SerializeToString())
        model.graph.node.extend(kept.nodes)
        for name, value in kept.constants.items():
            model.graph.initializer.append(numpy_helper.from_array(value, name))
        if outputs is not None:
            del model.graph.output[:]
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        versions = {MICROSOFT: 1} | {entry.domain: entry.version for entry in model.opset_import}
        del model.opset_import[:]
        # The Model Zoo's checker reads only the first opset, so the default domain leads.
        domains = sorted({"", *(node.domain for node in walk(kept.nodes))})
        model.opset_import.extend(helper.make_opsetid(domain, versions[domain]) for domain in domains)
        return model

    def pruned(self, outputs: Sequence[str] | None = None) -> "Graph":
        needed, nodes = set(self.outputs if outputs is None else outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(reads(node))
                nodes.append(node)
        constants = {name: value for name, value in self.constants.items() if name in needed}
        return replace(self, nodes=tuple(reversed(nodes)), constants=constants)

    @property
    def inputs(self) -> list[str]:
        return [value.name for value in self.shell.graph.input]

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.shell.graph.output]

    @property
    def opset(self) -> int:
        return next(int(entry.version) for entry in self.shell.opset_import if not entry.domain)

    @cached_property
    def producers(self) -> dict[str, NodeProto]:
        return {name: node for node in self.nodes for name in node.output if name}

    @cached_property
    def readers(self) -> dict[str, list[NodeProto]]:
        found = defaultdict[str, list[NodeProto]](list)
        for node in self.nodes:
            for name in dict.fromkeys(reads(node)):
                found[name].append(node)
        return found

    def made_by(self, tensor: str, *op_types: str) -> NodeProto | None:
        node = self.producers.get(tensor)
        return node if node is not None and node.op_type in op_types and not node.domain else None

    def only_reader(self, tensor: str, *op_types: str) -> NodeProto | None:
        """Return the one node that uses `tensor`, if it is of these types and the tensor is not an output."""
        nodes = self.readers[tensor]
        return nodes[0] if len(nodes) == 1 and nodes[0].op_type in op_types and tensor not in self.outputs else None

    def argument(self, node: NodeProto, position: int) -> Array | None:
        """Return a node's input if it is there and constant."""
        return self.constants.get(node.input[position]) if position < len(node.input) else None

    def integers(self, node: NodeProto, position: int, attribute: str) -> list[int] | None:
        """Read a list that was an attribute in old opsets and is an input in new ones."""
        value = self.argument(node, position)
        return attributes(node).get(attribute) if value is None else value.ravel().tolist()

    def slice_of(self, node: NodeProto, rank: int) -> dict[int, slice] | None:
        """Give the slice on each axis that a Slice node names, or None if its arguments are not constant."""
        if any(name and name not in self.constants for name in node.input[1:]):
            return None
        starts, ends = (self.constants[name].tolist() for name in node.input[1:3])
        axes = self.integers(node, 3, "axes") or range(len(starts))
        steps = self.integers(node, 4, "steps") or [1] * len(starts)
        return {axis % rank: slice(*bounds) for axis, *bounds in zip(axes, starts, ends, steps, strict=True)}

    def quantized_later(self) -> set[str]:
        """Name the tensors whose values reach a QuantizeLinear, where their last bit can decide a whole level."""
        reaching = set[str]()
        for node in reversed(self.nodes):
            if node.op_type == "QuantizeLinear" or (reaching.intersection(node.output) and node.op_type != "Shape"):
                reaching.update(reads(node))
        return reaching

    def downstream(self, tensors: Iterable[str], *, through_shapes: bool = True) -> set[str]:
        """Name these tensors and all that are computed from them."""
        reached = set(tensors)
        for node in self.nodes:
            if reached.intersection(reads(node)) and (through_shapes or node.op_type not in ("Shape", "Size")):
                reached.update(node.output)
        return reached
