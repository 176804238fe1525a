"""What runs as integers under a Plan, and why the rest does not."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from onnx import NodeProto

from quant.graph.model import LEARNED_OPS, subgraphs, walk
from quant.quantizer.body import Body
from quant.quantizer.plan import Plan

_TAIL = "after the last learned layers (decoding)"


@dataclass(frozen=True)
class Census:
    """`learned` counts Convs and matrix products. `floats` maps each reason to the names of its nodes."""

    learned: int
    integer: int
    floats: dict[str, list[str]]

    def __str__(self) -> str:
        return f"{self.integer} of {self.learned} Convs and matrix products run as integers"


def tail_of(body: Body) -> list[NodeProto]:
    """The nodes that feed no learned layer."""
    feeding = body.graph.pruned([layer.output for layer in body.learned]).producers
    return [node for node in body.graph.nodes if node.output[0] not in feeding]


def take_census(body: Body, plan: Plan, reasons: Mapping[str, str]) -> Census:
    """`reasons` explains those of `plan.floats` that the search did not choose."""
    graph, integer = body.graph, body.without(plan.floats)
    floats = defaultdict[str, list[str]](list)
    kept = {layer.name for layer in integer.layers}
    for layer in body.layers:
        if layer.name in plan.floats:
            floats[reasons.get(layer.name, "chosen by the search, for accuracy or speed")].append(layer.name)
        elif layer.name not in kept:
            floats["next to a float layer"].append(layer.name)
        elif layer.name in plan.bridged:
            floats["a float activation between integer Convs: faster or more exact there"].append(layer.name)
    claimed = {node.output[0] for layer in body.layers for node in layer.nodes}
    tail = {node.output[0] for node in tail_of(body)}
    inner = graph.downstream((layer.output for layer in body.learned), through_shapes=False)
    pixels = graph.downstream(graph.inputs, through_shapes=False)
    for node in graph.nodes:
        nested = [each.name for branch in subgraphs(node) for each in walk(branch.node) if each.op_type in LEARNED_OPS]
        if nested:
            floats[f"inside {node.op_type}"] += nested
        if (name := node.output[0]) in claimed or name not in pixels:
            continue
        if node.op_type in LEARNED_OPS:
            fixed = graph.argument(node, 1) is not None
            reason = f"no integer form for this {node.op_type}" if fixed else "its weights are computed"
            reason = _TAIL if name in tail and fixed and 1 in graph.constants[node.input[1]].shape[:1] else reason
        elif name in tail or name not in inner:
            reason = _TAIL if name in tail else "before the first learned layers"
        else:
            reason = "no integer form, or among nodes that have none"
        floats[reason].append(node.name)
    learned = sum(node.op_type in LEARNED_OPS for node in walk(graph.nodes))
    return Census(
        learned, len(integer.learned), {reason: list(dict.fromkeys(names)) for reason, names in floats.items()}
    )
