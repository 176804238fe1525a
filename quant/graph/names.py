"""Stable, unique node names, and the way from an input model's nodes to the tensors of the prepared one."""

from collections.abc import Collection
from dataclasses import dataclass

import onnx

from quant.graph.model import reads, walk

# Nodes that only move data. One that a rewrite removes has no part in what follows it.
_MOVES = frozenset({"Identity", "Transpose", "Reshape", "Cast", "Constant", "Squeeze", "Unsqueeze", "Shape", "Dropout"})


@dataclass(frozen=True)
class Origin:
    """A node of the input model, and the tensors that hold its result after preparation."""

    name: str
    op_type: str
    reads: tuple[str, ...]
    tensors: tuple[str, ...]


def name_nodes(model: onnx.ModelProto) -> None:
    """Name an unnamed node by its type and position, and number the repeats of a name. Other names stay."""
    nodes = list(walk(model.graph.node))
    given, seen = {node.name for node in nodes}, {""}
    for position, node in enumerate(nodes):
        if node.name in seen:
            node.name = f"{node.name or node.op_type}_{position}"
            while node.name in given:
                node.name += "_"
            given.add(node.name)
        seen.add(node.name)


def list_origins(model: onnx.ModelProto) -> list[Origin]:
    return [Origin(node.name, node.op_type, tuple(reads(node)), tuple(node.output)) for node in walk(model.graph.node)]


def follow(origins: list[Origin], inputs: Collection[str], surviving: Collection[str]) -> tuple[Origin, ...]:
    """Lead each node that was fused away to the tensors that took over its work."""
    varying = set(inputs)
    for origin in origins:
        if varying.intersection(origin.reads) and origin.op_type != "Shape":
            varying.update(origin.tensors)
    heirs: dict[str, list[str]] = {}
    followed = []
    for origin in reversed(origins):
        tensors = [heir for name in origin.tensors for heir in ([name] if name in surviving else heirs.get(name, []))]
        for name in origin.reads:
            heirs.setdefault(name, []).extend(dict.fromkeys(tensors))
        if origin.op_type in _MOVES or varying.isdisjoint(origin.tensors):
            tensors = [name for name in origin.tensors if name in surviving]
        followed.append(Origin(origin.name, origin.op_type, origin.reads, tuple(dict.fromkeys(tensors))))
    return tuple(reversed(followed))
