"""NhwcMaxPool(f(x))  ->  f(NhwcMaxPool(x)), where f is a Concat of channels or an integer leaky ReLU.

A pool with strides leaves f a fraction of the pixels, and the result is the same because f never reorders values.
It leaves an f whose whole result something else reads.
"""

from onnx import NodeProto

from quant.graph.builder import Builder, rewrite
from quant.graph.model import MICROSOFT, Graph, attributes


def _rectifier(graph: Graph, node: NodeProto) -> NodeProto | None:
    """For QLinearAdd(x, Clip(x)), return the Clip."""
    clip = graph.made_by(node.input[3], "Clip") if node.op_type == "QLinearAdd" else None
    return clip if clip and clip.input[0] == node.input[0] else None


def _pool_first(pool: NodeProto, builder: Builder) -> bool:
    graph = builder.graph

    def pooled(tensor: str, reader: NodeProto, output: str | None = None) -> str:
        node = graph.producers.get(tensor) if graph.only_reader(tensor, reader.op_type) else None
        if node and node.op_type == "Concat" and attributes(node)["axis"] == 3:
            return builder.add("Concat", *(pooled(name, node) for name in node.input), axis=3, output=output)
        if node and (clip := _rectifier(graph, node)):
            x = pooled(node.input[0], node)
            inputs = (x, *node.input[1:3], *builder.copy(clip, x, *clip.input[1:]), *node.input[4:])
            return builder.add("QLinearAdd", *inputs, domain=MICROSOFT, output=output)
        return builder.add("NhwcMaxPool", tensor, domain=MICROSOFT, output=output, **attributes(pool))

    if pool.op_type != "NhwcMaxPool" or max(attributes(pool).get("strides", [1])) == 1:
        return False
    pooled(pool.input[0], pool, pool.output[0])
    return True


def hoist_pools(graph: Graph) -> Graph:
    return rewrite(graph, _pool_first)
