"""QDQ form: standard float operators in NCHW, each between DequantizeLinear and QuantizeLinear, for other runtimes."""

from typing import Any

import numpy as np

from quant.arrays import Array
from quant.graph.builder import Builder, Operand
from quant.graph.model import attributes
from quant.quantizer.form import Kernel, arguments, in_float, planes
from quant.quantizer.gates import UNIT, Scale
from quant.quantizer.grids import Grid
from quant.quantizer.layers import Activation, Conv, Dense, Layer, Spatial
from quant.quantizer.rounding import Weights


class QDQ:
    """Implements `Form[str]`."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._add = builder, builder.add

    def _read(self, x: Operand, scale: Scale) -> str:
        return self._add("DequantizeLinear", x, *arguments(scale))

    def _write(self, values: str, scale: Scale) -> str:
        return self._add("QuantizeLinear", values, *arguments(scale))

    def _between(self, op_type: str, x: str, reads: Scale, writes: Scale, *more: Operand, **settings: Any) -> str:
        return self._write(self._add(op_type, self._read(x, reads), *more, **settings), writes)

    def _constant(self, levels: Array, steps: Array, axis: int = 0) -> str:
        return self._add("DequantizeLinear", levels, steps, np.zeros(len(steps), levels.dtype), axis=axis)

    def enter(self, tensor: str, channels: int, scale: Scale) -> str:
        return self._write(tensor, scale)

    def leave(self, x: str, output: str) -> None:
        self._add("Identity", x, output=output)

    def dequantize(self, x: str, grid: Grid, tensor: str, *, leaving: bool) -> str:
        values = self._read(x, Scale.of(grid))
        values = values if grid.flat else self._add("Mul", values, planes(grid.profile))
        return values if grid.offsets is None else self._add("Add", values, planes(grid.offsets))

    def bridge(self, layer: Activation, x: str, grid: Grid) -> str:
        values = in_float(self._builder, layer, x)
        return self._write(values if grid.flat else self._add("Mul", values, planes(1 / grid.profile)), Scale.of(grid))

    def shape(self, x: str) -> str:
        return self._add("Shape", x)

    def conv(self, layer: Conv, x: str, kernel: Kernel, writes: Scale) -> str:
        bias = self._constant(kernel.bias, kernel.steps * np.float32(kernel.reads.step))
        weight = self._constant(kernel.levels, kernel.steps)
        return self._between("Conv", x, kernel.reads, writes, weight, bias, **layer.settings)

    def conv_to_float(self, layer: Conv, x: str, weights: Weights, reads: Scale, *, leaving: bool) -> str:
        raise AssertionError("A Conv with no QuantizeLinear after it would run in float.")

    def dense(self, layer: Dense, weights: Weights, reads: Scale) -> None:
        matrix = self._constant(weights.levels[:, :, 0, 0].T, Kernel.of(weights, reads).steps, axis=1)
        product = self._add("MatMul", self._read(self._write(layer.inputs[0], reads), reads), matrix)
        # With an Add, onnxruntime would fuse the product into a float Gemm.
        self._add("Sub", product, -weights.bias.astype(np.float32), output=layer.output)

    def apply(self, op_type: str, inputs: list[tuple[str, Scale]], writes: Scale) -> str:
        return self._write(self._add(op_type, *(self._read(x, reads) for x, reads in inputs)), writes)

    def times(self, layer: Layer, x: str, reads: Scale, factors: Array, writes: Scale) -> str:
        return self._between("Mul", x, reads, writes, self._read(UNIT.levels(planes(factors)), UNIT))

    def rectify(self, x: str, reads: Scale, slope: float, writes: Scale) -> str:
        return x if reads == writes and reads.zero == 0 else self._between("LeakyRelu", x, reads, writes, alpha=slope)

    def hard_gate(self, x: str, reads: Scale) -> tuple[str, Scale]:
        three = self._read(np.uint8(1), Scale(3, 0))
        return self._between("Add", x, reads, Scale(6 / 255, 0), three), UNIT

    def table(self, layer: Activation, x: str, reads: Scale, writes: Scale) -> str:
        return self._write(in_float(self._builder, layer, self._read(x, reads)), writes)

    def spatial(self, layer: Spatial, x: str, scale: Scale) -> str:
        node = layer.nodes[0]
        return self._between(node.op_type, x, scale, scale, *node.input[1:], **attributes(node))

    def pick(self, x: str, index: Array, scale: Scale) -> str:
        if (np.diff(index) == 1).all():
            return self._between("Slice", x, scale, scale, [index[0]], [index[-1] + 1], [1])
        return self._between("Gather", x, scale, scale, index, axis=1)

    def concat(self, parts: list[str], scale: Scale) -> str:
        return self._write(self._add("Concat", *(self._read(part, scale) for part in parts), axis=1), scale)
