"""Outputs are dropped or renamed, on request."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import onnx

from quant.errors import ModelError, nearest
from quant.graph.builder import Builder
from quant.graph.model import Graph


def constant_outputs(graph: Graph) -> list[str]:
    varying = graph.downstream(graph.inputs)
    return [name for name in graph.outputs if name not in varying]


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
