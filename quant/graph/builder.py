"""Writing a new graph, node by node, in the place of an old one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from quant.arrays import Array
from quant.graph.model import Graph, rewired, walk

Operand = str | Array | np.generic | Sequence[int]
"""A tensor's name or a constant. A plain list stands for int64 values."""
END = np.iinfo(np.int64).max


class Builder:
    """New names start with `scope`, so that profiles and errors lead back to the original layer."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.scope = "quant"
        self._nodes: list[NodeProto] = []
        self._constants = dict(graph.constants)
        self._small: dict[tuple[str, tuple[int, ...], bytes], str] = {}
        self._taken = {name for node in walk(graph.nodes) for name in (node.name, *node.input, *node.output)}
        self._taken.update(graph.constants, graph.inputs)

    def _fresh(self, stem: str) -> str:
        name, count = stem, 1
        while name in self._taken:
            name, count = f"{stem}_{count}", count + 1
        self._taken.add(name)
        return name

    def name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        value = np.asarray(operand, None if isinstance(operand, np.ndarray | np.generic) else np.int64)
        key = (value.dtype.str, value.shape, value.tobytes()) if value.size <= 8 else None
        if key in self._small:
            return self._small[key]
        name = self._fresh(f"quant/c{len(self._constants)}")
        self._constants[name] = value
        if key:
            self._small[key] = name
        return name

    def add(
        self, op_type: str, *inputs: Operand, output: str | None = None, domain: str = "", **attributes: Any
    ) -> str:
        """Append a node and return the name of its output."""
        name = self._fresh(f"{self.scope}/{op_type}")
        names = [self.name_of(operand) for operand in inputs]
        self._nodes.append(
            helper.make_node(op_type, names, [output or name], name, domain=domain or None, **attributes)
        )
        return output or name

    def copy(self, node: NodeProto, *inputs: Operand) -> list[str]:
        """Append `node` on other inputs, and return the names of its outputs."""
        outputs = [self._fresh(f"{self.scope}/{node.op_type}") for _ in node.output]
        self._nodes.append(rewired(node, [self.name_of(operand) for operand in inputs], outputs))
        self._nodes[-1].name = outputs[0]
        return outputs

    def keep(self, node: NodeProto) -> None:
        self._nodes.append(node)

    def finish(self) -> Graph:
        return replace(self.graph, nodes=tuple(self._nodes), constants=self._constants).pruned()


def rewrite(graph: Graph, rule: Callable[[NodeProto, Builder], bool]) -> Graph:
    """Offer each node to `rule`, which either writes the node's outputs anew and returns True, or declines."""
    builder = Builder(graph)
    for node in graph.nodes:
        builder.scope = node.name or "quant"
        if not rule(node, builder):
            builder.keep(node)
    return builder.finish()
