"""The part of a graph that can be integer, found from its structure alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from quant.graph.model import Graph
from quant.graph.prepare import Prepared
from quant.quantizer.layers import Activation, Conv, Dense, Layer, Learned, Pick
from quant.quantizer.recognise import recognise


@dataclass(frozen=True, eq=False)
class Body:
    """Layers in the order of execution. Whatever is not among them is float, and so is the decode tail."""

    graph: Graph
    layers: tuple[Layer, ...]

    @cached_property
    def producers(self) -> dict[str, Layer]:
        """The layers by their output, save Dense layers, whose output is always float."""
        return {layer.output: layer for layer in self.layers if not isinstance(layer, Dense)}

    @cached_property
    def readers(self) -> Mapping[str, list[Layer]]:
        found = defaultdict[str, list[Layer]](list)
        for layer in self.layers:
            for name in layer.inputs:
                found[name].append(layer)
        return found

    @cached_property
    def learned(self) -> tuple[Learned, ...]:
        return tuple(layer for layer in self.layers if isinstance(layer, Learned))

    @cached_property
    def tensors(self) -> tuple[str, ...]:
        """Every tensor that is held in uint8, each before those computed from it."""
        names = (name for layer in self.layers for name in (*layer.inputs, layer.output))
        return tuple(name for name in dict.fromkeys(names) if name in self.producers or self.readers[name])

    @cached_property
    def depths_left(self) -> dict[str, int]:
        """For each layer's output, the fewest learned layers that follow it on a way out of the body."""
        found: dict[str, int] = {}
        for layer in reversed(self.layers):
            ways = (found[each.output] + isinstance(each, Learned) for each in self.readers[layer.output])
            found[layer.output] = min(ways, default=0)
        return found

    def channels(self, tensor: str) -> int:
        if tensor in self.producers:
            return self.producers[tensor].channels
        reader = next((layer for layer in self.readers[tensor] if isinstance(layer, Learned)), None)
        return reader.groups * reader.weight.shape[1] if reader else self.graph.shapes[tensor][1] or 0

    def only_reader(self, tensor: str) -> Layer | None:
        """Return the layer that reads `tensor`, if nothing else in the graph needs its values."""
        readers = self.readers[tensor]
        if len(readers) != 1 or tensor in self.graph.outputs:
            return None
        others = (node for node in self.graph.readers[tensor] if node.op_type != "Shape")
        return readers[0] if all(node in readers[0].nodes for node in others) else None

    def activation_after(self, tensor: str) -> Activation | None:
        reader = self.only_reader(tensor)
        return reader if isinstance(reader, Activation) else None

    def without(self, floats: Collection[str]) -> "Body":
        """Leave the named layers float, and with them all that no longer lies between two integer Convs."""
        return replace(self, layers=_between_convs(layer for layer in self.layers if layer.name not in floats))


def _between_convs(layers: Iterable[Layer]) -> tuple[Layer, ...]:
    fed, integer = [], set[str]()
    for layer in layers:
        if isinstance(layer, Learned) or integer.intersection(layer.inputs):
            fed.append(layer)
            integer.update([] if isinstance(layer, Dense) else [layer.output])
    needed, kept = set[str](), set[str]()
    for layer in reversed(fed):
        if isinstance(layer, Learned) or layer.output in needed:
            kept.add(layer.name)  # The parts of a Split share its name, and stay or go together.
            needed.update([] if isinstance(layer, Dense) else layer.inputs)
    return tuple(layer for layer in fed if layer.name in kept)


def find_body(prepared: Prepared) -> Body:
    graph = prepared.graph
    varying = graph.downstream(graph.inputs, through_shapes=False)
    channels = {name: dims[1] for name, dims in graph.shapes.items() if name in varying and len(dims) == 4 and dims[1]}
    # A learned layer keeps the name that the input model gave it, whatever was fused into it.
    names = {
        origin.tensors[0]: origin.name
        for origin in prepared.origins
        if origin.op_type in ("Conv", "Gemm", "MatMul") and len(origin.tensors) == 1
    }
    layers: list[Layer] = []
    claimed = set[str]()
    for node in graph.nodes:
        for layer in [] if node.output[0] in claimed else recognise(graph, node, channels):
            if isinstance(layer, Pick) or claimed.isdisjoint(inner.output[0] for inner in layer.nodes):
                claimed.update(inner.output[0] for inner in layer.nodes)
                channels.update({} if isinstance(layer, Dense) else {layer.output: layer.channels})
                layers.append(
                    replace(layer, name=names.get(layer.output, layer.name))
                    if isinstance(layer, Conv | Dense)
                    else layer
                )
    order = {name: position for position, node in enumerate(graph.nodes) for name in node.output}
    # A tensor that turns float under some Plan must still know its channels.
    graph = replace(
        graph,
        shapes={name: (None, count, None, None) for name, count in channels.items()}
        | {name: dims for name, dims in graph.shapes.items() if name not in channels or dims[1:2] == (channels[name],)},
    )
    kept = _between_convs(sorted(layers, key=lambda layer: order[layer.output]))
    # A tensor is measured along one channel axis, which for a Dense layer alone is the last.
    planar = {name for layer in kept if not isinstance(layer, Dense) for name in (*layer.inputs, layer.output)}
    return Body(graph, tuple(each for each in kept if not (isinstance(each, Dense) and each.inputs[0] in planar)))
