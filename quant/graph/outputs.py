"""Outputs are dropped or renamed, on request."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import onnx

from quant.errors import ModelError, nearest
from quant.graph.builder import Builder
from quant.graph.model import Graph


def spare_outputs(graph: Graph) -> dict[str, str]:
    """Map the outputs that a decoder has no use for to the reason."""
    varying = graph.downstream(graph.inputs, through_shapes=False)
    spare = {name: "does not depend on the pixels" for name in graph.outputs if name not in varying}
    ranks = {name: len(graph.shapes.get(name, ())) for name in graph.outputs}
    for name in graph.outputs:
        if ranks[name] > 3 and (
            decoded := [x for x in graph.outputs if ranks[x] == 3 and x in graph.downstream([name])]
        ):
            spare[name] = f"is a raw head that {decoded[0]!r} already holds decoded"
    return spare


def edit_outputs(graph: Graph, drop: Collection[str], rename: Mapping[str, str]) -> Graph:
    for name in (*drop, *rename):
        if name not in graph.outputs:
            raise ModelError(f"The model has no output {name!r}. The nearest are {nearest(name, graph.outputs, 3)}.")
    kept = [value for value in graph.shell.graph.output if value.name not in drop]
    if not kept:
        raise ModelError("Dropping these outputs would leave the model with none.")
    shell = onnx.ModelProto.FromString(graph.shell.SerializeToString())
    del shell.graph.output[:]
    shell.graph.output.extend(kept)
    taken = {"", *graph.producers, *graph.constants, *graph.inputs}
    for value in shell.graph.output:
        if (new := rename.get(value.name, value.name)) != value.name and new in taken:
            raise ModelError(f"The output {value.name!r} cannot be renamed: the name {new!r} is empty or in use.")
        value.name = new
        taken.add(new)
    builder = Builder(replace(graph, shell=shell))
    for node in graph.nodes:
        builder.keep(node)
    for old, new in rename.items():
        if old != new:
            builder.add("Identity", old, output=new)
    return builder.finish()
