"""The float model with only some layers rounded as a candidate rounds them, to see their damage alone."""

from collections.abc import Collection

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import Builder, rewrite
from quant.graph.model import rewired
from quant.quantizer.candidate import Candidate
from quant.quantizer.form import arguments, planes
from quant.quantizer.gates import UNIT, Scale
from quant.quantizer.grids import Grid
from quant.quantizer.layers import Activation, Arithmetic, Dense, Learned


def _through(builder: Builder, x: str, writes: Scale, reads: Scale) -> str:
    return builder.add("DequantizeLinear", builder.add("QuantizeLinear", x, *arguments(writes)), *arguments(reads))


def _shifted(builder: Builder, x: str, offsets: Array | None, sign: int) -> str:
    return x if offsets is None or not offsets.any() else builder.add("Add", x, planes(sign * offsets))


def _rounded(builder: Builder, x: str, grid: Grid) -> str:
    x = builder.add("Mul", _shifted(builder, x, grid.offsets, -1), planes(1 / grid.scales))
    x = builder.add("Mul", _through(builder, x, Scale(1, grid.zero), Scale(1, grid.zero)), planes(grid.scales))
    return _shifted(builder, x, grid.offsets, 1)


def _gated(builder: Builder, layer: Activation, candidate: Candidate) -> str:
    x, gate = layer.inputs[0], candidate.gates[layer.output]
    if layer.curve.kind == "hardswish":
        opening = builder.add("HardSigmoid", _through(builder, x, gate.source, gate.source), alpha=1 / 6)
    else:
        opening = builder.add("Sigmoid", _through(builder, x, gate.source, gate.reads))
        opening = _through(builder, opening, gate.writes, UNIT)
    x = _shifted(builder, x, gate.lead * candidate.grids[x].scales, 1)
    product = builder.add("Mul", builder.add("Mul", x, opening), np.float32(gate.gain))
    return _shifted(builder, product, gate.drop * candidate.grids[layer.output].scales, -1)


def _learned(builder: Builder, layer: Learned, candidate: Candidate, output: str | None) -> str:
    x, weights = layer.inputs[0], candidate.weights[layer.output]
    grid, bias = candidate.grids[x], weights.bias.astype(np.float32)
    scales = np.repeat(grid.scales.reshape(layer.groups, -1), layer.channels // layer.groups, 0)
    weight = (weights.levels * (weights.steps[:, None] / scales)[..., None, None]).astype(np.float32)
    if isinstance(layer, Dense):
        x = builder.add("Mul", _through(builder, x, Scale.of(grid), Scale(1, grid.zero)), np.float32(grid.scale))
        return builder.add("Add", builder.add("MatMul", x, weight[:, :, 0, 0].T), bias, output=output)
    x = _shifted(builder, x, candidate.drifts[x], 1) if x in candidate.body.producers else _rounded(builder, x, grid)
    return builder.add("Conv", x, weight, bias, output=output, **layer.settings)


def simulate(candidate: Candidate, names: Collection[str]) -> bytes:
    ends = {layer.output: layer for layer in candidate.body.layers if layer.name in names}

    def rule(node: NodeProto, builder: Builder) -> bool:
        layer = ends.get(output := node.output[0])
        if not isinstance(layer, Learned | Activation | Arithmetic):
            return False
        exact = isinstance(layer, Dense) or output in candidate.unrounded
        if isinstance(layer, Learned):
            result = _learned(builder, layer, candidate, output if exact else None)
        elif isinstance(layer, Activation) and output in candidate.gates:
            result = _gated(builder, layer, candidate)
        else:
            builder.keep(rewired(node, outputs=[result := f"{output}/unrounded"]))
        if not exact:
            drift = candidate.drifts[output] if isinstance(layer, Activation) else None
            result = _shifted(builder, _rounded(builder, result, candidate.grids[output]), drift, -1)
            builder.add("Identity", result, output=output)
        return True

    return rewrite(candidate.body.graph, rule).to_proto().SerializeToString()
