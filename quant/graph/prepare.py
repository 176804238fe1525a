"""All the rewrites that make an exported model ready to quantize, in order."""

import logging
from dataclasses import dataclass

import onnx
import onnx_ir as ir

from quant.errors import ModelError
from quant.graph.affine import fold_affine
from quant.graph.focus import fuse_focus
from quant.graph.fold import fold_constants
from quant.graph.model import Graph
from quant.graph.names import Origin, follow, list_origins, name_nodes
from quant.graph.opset import raise_opset
from quant.graph.scatter import replace_scatter
from quant.graph.widen import widen_float16

LOWEST_OPSET = 11
"""From here on, Slice, Pad, Clip and Resize take their arguments as inputs."""

# Both log each fold that they decline.
for _library in ("onnxscript", "onnx_ir"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Prepared:
    graph: Graph
    origins: tuple[Origin, ...]


def prepare(content: bytes, opset: int = LOWEST_OPSET) -> Prepared:
    """Rewrite a model into one that computes the same, with the same inputs and outputs."""
    proto = onnx.ModelProto.FromString(content)
    name_nodes(proto)
    origins = list_origins(proto)
    try:
        model = ir.from_proto(proto)
        ir.passes.common.TopologicalSortPass()(model)
        raise_opset(model, opset)
        widen_float16(model)
        fold_constants(model)
        proto = ir.to_proto(model)
    except (ir.passes.PassError, ir.serde.SerdeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise ModelError(f"The model's graph is not valid: {cause}") from error
    del model
    name_nodes(proto)
    graph = replace_scatter(fuse_focus(fold_affine(Graph.from_proto(proto))))
    return Prepared(graph, follow(origins, graph.inputs, graph.producers))
