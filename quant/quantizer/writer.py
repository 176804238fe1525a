"""Writing a candidate as an ONNX model."""

from dataclasses import replace
from typing import Generic

import onnx

from quant.graph.anchors import unroll_anchors
from quant.graph.broadcasts import lengthen_broadcasts
from quant.graph.builder import END, Builder
from quant.graph.model import Graph, attributes, reads
from quant.graph.pools import hoist_pools
from quant.graph.softmax import spell_out_softmax
from quant.graph.steady import steady_convs
from quant.graph.transposes import sink_transposes
from quant.quantizer.candidate import Candidate
from quant.quantizer.form import Form, Kernel, T, planes
from quant.quantizer.gates import UNIT, Scale
from quant.quantizer.layers import Activation, Arithmetic, Conv, Dense, Layer, Pick, Spatial
from quant.quantizer.qdq import QDQ
from quant.quantizer.qoperator import QOperator
from quant.quantizer.remainder import MIDDLE

WEIGHT_LIMIT_KEY, CPUS_KEY = "quant.weight_limit", "quant.cpus"
VNNI_ONLY = "VNNI-only"
SAFE_WEIGHT_LIMIT = 64
"""Without VNNI, two products are added in 16 bits: 2 * 255 * 64 is the most that fits."""


def opset_needed(*, qdq: bool) -> int:
    """Clip takes uint8 from opset 12, and DequantizeLinear a scale for each channel from 13."""
    return 13 if qdq else 12


class _Writer(Generic[T]):
    """Walks the float graph, and converts a tensor between float and uint8 when a node first needs it so."""

    def __init__(self, candidate: Candidate, builder: Builder, form: Form[T]) -> None:
        self._candidate, self._builder, self._form = candidate, builder, form
        self._body, self._grids = candidate.body, candidate.grids
        self._integer: dict[str, T] = {}
        self._unrounded: dict[str, T] = {}
        self._only_integer = set[str]()

    def write(self) -> None:
        graph, ends = self._body.graph, {layer.output: layer for layer in self._body.layers}
        replaced = {node.output[0] for layer in self._body.layers for node in layer.nodes}
        for node in graph.nodes:
            self._builder.scope = ends[node.output[0]].name if node.output[0] in ends else node.name
            if node.output[0] in replaced:
                for layer in filter(None, map(ends.get, node.output)):
                    self._layer(layer)
            elif node.op_type == "Shape" and node.input[0] in self._only_integer:
                start, end = attributes(node).get("start", 0), attributes(node).get("end", END)
                shape = self._form.shape(self._integer[node.input[0]])
                self._builder.add("Slice", shape, [start], [end], output=node.output[0])
            else:
                self._as_float(reads(node))
                self._builder.keep(node)
        self._as_float(graph.outputs)

    def _as_float(self, tensors: list[str]) -> None:
        for name in tensors:
            if name in self._only_integer:
                self._only_integer.remove(name)
                self._form.leave(
                    self._form.dequantize(self._integer[name], self._grids[name], name, leaving=True), name
                )

    def _read(self, name: str) -> tuple[T, Scale]:
        grid = self._grids[name]
        if name not in self._integer:
            values = name if grid.flat else self._builder.add("Mul", name, planes(1 / grid.profile))
            self._integer[name] = self._form.enter(values, len(grid.scales), Scale.of(grid))
        return self._integer[name], Scale.of(grid)

    def _layer(self, layer: Layer) -> None:
        form, weights = self._form, self._candidate.weights
        if isinstance(layer, Dense):
            self._as_float(list(layer.inputs))
            form.dense(layer, weights[layer.output], Scale.of(self._grids[layer.inputs[0]]))
            return
        if layer.inputs[0] in self._unrounded and isinstance(layer, Activation):
            self._hold(layer, form.bridge(layer, self._unrounded[layer.inputs[0]], self._grids[layer.output]))
            return
        inputs, grid = [self._read(name) for name in layer.inputs], self._grids[layer.output]
        (x, scale), writes = inputs[0], Scale.of(grid)
        if isinstance(layer, Conv) and layer.output in self._candidate.unrounded:
            self._unrounded_conv(layer, x, scale)
            return
        if isinstance(layer, Conv):
            kernel = Kernel.of(weights[layer.output], scale, grid.profile, 0 if grid.offsets is None else grid.offsets)
            result = form.conv(layer, x, kernel, writes)
        elif isinstance(layer, Activation):
            result = self._activation(layer, x, scale, writes)
        elif isinstance(layer, Arithmetic):
            result = form.apply(layer.op_type, inputs, writes)
        elif isinstance(layer, Spatial):
            result = form.spatial(layer, x, writes)
        elif isinstance(layer, Pick):
            result = form.pick(x, layer.index, scale)
        else:
            result = form.concat([part for part, _ in inputs], writes)
        self._hold(layer, result)

    def _unrounded_conv(self, layer: Conv, x: T, scale: Scale) -> None:
        form, weights, leaving = self._form, self._candidate.weights[layer.output], not self._body.readers[layer.output]
        if remainder := self._candidate.remainders.get(layer.output):
            small, kernel = replace(layer, channels=remainder.joins.shape[1]), Kernel.of(remainder.weights, scale)
            x = form.concat([x, form.conv(small, x, kernel, Scale(1, MIDDLE))], scale)
            weights = remainder.joined(weights, scale.zero)
        self._unrounded[layer.output] = form.conv_to_float(layer, x, weights, scale, leaving=leaving)
        if leaving:
            form.leave(self._unrounded[layer.output], layer.output)

    def _hold(self, layer: Layer, result: T) -> None:
        self._integer[layer.output] = result
        self._only_integer.add(layer.output)

    def _activation(self, layer: Activation, x: T, scale: Scale, writes: Scale) -> T:
        form, recipe, grid = self._form, self._candidate.recipes[layer.output], self._grids[layer.inputs[0]]
        if recipe == "bridge":
            return form.bridge(
                layer, form.dequantize(x, grid, layer.inputs[0], leaving=False), self._grids[layer.output]
            )
        if recipe in ("clip", "leaky"):
            return form.rectify(x, scale, layer.curve.slope, writes)
        if recipe == "sigmoid":
            return form.apply("Sigmoid", [(x, scale)], writes)
        if recipe == "table":
            return form.table(layer, x, scale, writes)
        gate = self._candidate.gates[layer.output]
        source = x if grid.flat else form.times(layer, x, scale, grid.profile, gate.source)
        if recipe == "hardswish":
            opening = form.hard_gate(source, gate.source)
        else:
            opening = form.apply("Sigmoid", [(source, gate.reads)], gate.writes), UNIT
        return form.apply("Mul", [(x, gate.factor(scale)), opening], gate.product(writes))


def _tuned(graph: Graph, pinned: frozenset[str]) -> Graph:
    """Rewrite the nodes for onnxruntime. Other runtimes do better with them as they are."""
    graph = steady_convs(unroll_anchors(hoist_pools(graph)), pinned)
    return spell_out_softmax(lengthen_broadcasts(sink_transposes(graph)))


def write_model(candidate: Candidate) -> bytes:
    builder, plan = Builder(candidate.body.graph), candidate.plan
    if plan.qdq:
        _Writer(candidate, builder, QDQ(builder)).write()
        model = builder.finish().to_proto()
    else:
        _Writer(candidate, builder, QOperator(builder)).write()
        model = _tuned(builder.finish(), candidate.pinned).to_proto()
    cpus = "any" if plan.weight_limit <= SAFE_WEIGHT_LIMIT else VNNI_ONLY
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {WEIGHT_LIMIT_KEY: str(plan.weight_limit), CPUS_KEY: cpus})
    return bytes(model.SerializeToString())
