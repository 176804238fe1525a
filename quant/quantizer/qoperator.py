"""QOperator form: onnxruntime's integer operators, channels-last from the first Conv to the last."""

from dataclasses import replace
from typing import Any

import numpy as np

from quant.arrays import Array
from quant.graph.builder import Builder, Operand
from quant.graph.model import MICROSOFT, attributes
from quant.graph.transposes import TO_NCHW, TO_NHWC, was_channels_last
from quant.quantizer.curves import quick_mish
from quant.quantizer.form import Kernel, arguments, in_float
from quant.quantizer.gates import UNIT, Scale
from quant.quantizer.grids import Grid
from quant.quantizer.layers import Activation, Conv, Dense, Layer, Spatial
from quant.quantizer.patches import gather_patches
from quant.quantizer.rounding import Weights
from quant.quantizer.sharing import THIN
from quant.quantizer.stem import Pixels, can_fold, folded_conv
from quant.quantizer.views import Arranger, View, padded


class QOperator:
    """Implements `Form[View]`."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._add, self._graph, self._arrange = builder, builder.add, builder.graph, Arranger(builder)
        self._planes: dict[str, str] = {}

    def enter(self, tensor: str, channels: int, scale: Scale) -> View:
        planes = self._add("QuantizeLinear", tensor, *arguments(scale))
        levels = self._add("Transpose", planes, perm=TO_NHWC)
        if not was_channels_last(self._graph, tensor):
            self._planes[levels] = planes
        return View.plain(levels, channels, channels)

    def leave(self, x: View, output: str) -> None:
        self._add("Transpose", x.tensor, perm=TO_NCHW, output=output)

    def _row(self, x: View, values: Array, tensor: str) -> Array:
        """Repeat one value a channel along a row: broadcasting takes half as long that way as pixel by pixel."""
        return np.tile(x.spread(values), (self._graph.shapes.get(tensor, (None,))[-1] or 1, 1))

    def dequantize(self, x: View, grid: Grid, tensor: str, *, leaving: bool) -> View:
        x = self._arrange.exact(x) if leaving else self._arrange.tight(x)
        values = self._add("DequantizeLinear", x.tensor, *arguments(Scale.of(grid)))
        for op_type, constant in (("Mul", None if grid.flat else grid.profile), ("Add", grid.offsets)):
            if constant is not None:
                values = self._add(op_type, values, self._row(x, constant.astype(np.float32), tensor))
        return x.like(values)

    def bridge(self, layer: Activation, x: View, grid: Grid) -> View:
        if layer.curve.kind == "silu":
            values = self._add("QuickGelu", x.tensor, domain=MICROSOFT, alpha=1.0)
        elif layer.curve.kind == "mish":
            values = quick_mish(self._builder, x.tensor)
        else:
            values = in_float(self._builder, layer, x.tensor)
        if not grid.flat:
            values = self._add("Mul", values, self._row(x, (1 / grid.profile).astype(np.float32), layer.output))
        return x.like(self._add("QuantizeLinear", values, *arguments(Scale.of(grid))))

    def shape(self, x: View) -> str:
        return self._add(
            "Gather", self._add("Concat", self._add("Shape", x.tensor), [len(x.index)], axis=0), [0, 4, 1, 2]
        )

    def conv(self, layer: Conv, x: View, kernel: Kernel, writes: Scale) -> View:
        def conv(tensor: str, kernel: Kernel, settings: dict[str, Any]) -> str:
            weights = (kernel.levels, kernel.steps, np.int8(0))
            inputs = (tensor, *arguments(kernel.reads), *weights, *arguments(writes), kernel.bias)
            return self._add("QLinearConv", *inputs, domain=MICROSOFT, channels_last=1, **settings)

        def spread(result: View, levels: Array) -> Kernel:
            steps = result.spread(kernel.steps, fill=kernel.steps[0])
            return Kernel(result.spread(levels), steps, result.spread(kernel.bias), kernel.reads)

        if layer.groups == layer.channels == len(x.index) > 1:
            x = self._arrange.tight(x)
            return x.like(conv(x.tensor, spread(x, kernel.levels), layer.settings | {"group": x.width}))
        if layer.groups > 1:
            return View.plain(
                conv(self._arrange.exact(x).tensor, kernel, layer.settings), layer.channels, layer.channels
            )
        result = View.plain("", layer.channels)
        if x.width == len(x.index) <= THIN and can_fold(layer):
            image = Pixels(self._planes.get(x.tensor, x.tensor), planar=x.tensor in self._planes)
            return result.like(
                folded_conv(self._builder, layer, image, spread(result, x.spread(kernel.levels, 1)), conv)
            )
        x = self._input_of(layer, x)
        return result.like(conv(x.tensor, spread(result, x.spread(kernel.levels, 1)), layer.settings))

    def _input_of(self, layer: Conv, x: View) -> View:
        """A small 1 x 1 Conv skips unused channels by zero weights faster than they could be copied away."""
        direct = layer.pointwise and x.width % 4 == 0 and (x.width - len(x.index)) * padded(layer.channels) <= 4096
        return x if direct else self._arrange.tight(x)

    def _matmul(self, levels: str, matrix: Array, weights: Weights, reads: Scale, output: str | None = None) -> str:
        step, zero = arguments(reads)
        steps, bias = (weights.steps / reads.step).astype(np.float32), weights.bias.astype(np.float32)
        inputs = (levels, matrix, step, steps, zero, np.zeros(len(steps), np.int8), bias)
        return self._add("MatMulIntegerToFloat", *inputs, domain=MICROSOFT, output=output)

    def conv_to_float(self, layer: Conv, x: View, weights: Weights, reads: Scale, *, leaving: bool) -> View:
        x, result = self._input_of(layer, x), View.plain("", layer.channels, layer.channels if leaving else None)
        levels = result.spread(x.spread(weights.levels, 1))
        wide = replace(weights, steps=result.spread(weights.steps), bias=result.spread(weights.bias))
        patches = x.tensor if layer.pointwise else gather_patches(self._builder, layer, x, reads.zero)
        return result.like(self._matmul(patches, levels.transpose(2, 3, 1, 0).reshape(-1, result.width), wide, reads))

    def dense(self, layer: Dense, weights: Weights, reads: Scale) -> None:
        levels = self._add("QuantizeLinear", layer.inputs[0], *arguments(reads))
        self._matmul(levels, weights.levels[:, :, 0, 0].T, weights, reads, layer.output)

    def apply(self, op_type: str, inputs: list[tuple[View, Scale]], writes: Scale) -> View:
        result = self._arrange.tight(inputs[0][0])
        operands: list[Operand] = []
        for x, reads in inputs:
            operands += [self._arrange.like(x, result).tensor, *arguments(reads)]
        settings: dict[str, Any] = {"channels_last": 1} if op_type == "GlobalAveragePool" else {}
        return result.like(self._add(f"QLinear{op_type}", *operands, *arguments(writes), domain=MICROSOFT, **settings))

    def times(self, layer: Layer, x: View, reads: Scale, factors: Array, writes: Scale) -> View:
        x = self._arrange.tight(x)
        row = self._builder.name_of(self._row(x, UNIT.levels(factors), layer.output))
        return self.apply("Mul", [(x, reads), (x.like(row), UNIT)], writes)

    def _clip(self, x: View, low: int, high: int) -> View:
        x = self._arrange.tight(x)
        return x if (low, high) == (0, 255) else x.like(self._add("Clip", x.tensor, np.uint8(low), np.uint8(high)))

    def rectify(self, x: View, reads: Scale, slope: float, writes: Scale) -> View:
        positive = self._clip(x, reads.zero, 255)
        if slope == 0 and reads == writes:
            return positive
        # Clip and QLinearAdd are vectorized. Together they take half the time of QLinearLeakyRelu's table.
        parts = [(x if slope else positive, slope or 0.5), (positive, 1 - (slope or 0.5))]
        return self.apply("Add", [(part, Scale(reads.step * share, reads.zero)) for part, share in parts], writes)

    def hard_gate(self, x: View, reads: Scale) -> tuple[View, Scale]:
        return self._clip(x, 0, 2 * reads.zero), Scale(1 / (2 * reads.zero), 0)

    def table(self, layer: Activation, x: View, reads: Scale, writes: Scale) -> View:
        x, table = self._arrange.tight(x), writes.levels(layer.curve.function(reads.values()))
        positions = self._add("Cast", self._add("Reshape", x.tensor, [-1]), to=6)
        return x.like(self._add("Reshape", self._add("GatherElements", table, positions), self._add("Shape", x.tensor)))

    def spatial(self, layer: Spatial, x: View, scale: Scale) -> View:
        x, node = self._arrange.tight(x), layer.nodes[0]
        settings = attributes(node)
        if node.op_type == "MaxPool":
            settings = {key: value for key, value in settings.items() if key not in ("storage_order", "dilations")}
            return x.like(self._add("NhwcMaxPool", x.tensor, domain=MICROSOFT, **settings))
        # Resize copies a byte at a time and Gather a pixel or a row. So only the positions are resized.
        result, shape, by_size = x.tensor, self._add("Shape", x.tensor), len(node.input) > 3 and bool(node.input[3])
        for axis in (2, 1):
            fixed = self._graph.shapes.get(layer.inputs[0], (None,) * 4)[axis + 1]
            length = np.int32(fixed) if fixed else self._add("Cast", self._add("Gather", shape, np.int64(axis)), to=6)
            target = self._add("Gather", node.input[3 if by_size else 2], [axis + 1])
            nothing = np.zeros(0, np.float32) if self._graph.opset < 13 else ""
            rest = (nothing, nothing, target) if by_size else (nothing, target)
            positions = self._add("Resize", self._add("Range", np.int32(0), length, np.int32(1)), *rest, **settings)
            result = self._add("Gather", result, positions, axis=axis)
        return x.like(result)

    def pick(self, x: View, index: Array, scale: Scale) -> View:
        return View(x.tensor, x.index[index], x.width)

    def concat(self, parts: list[View], scale: Scale) -> View:
        return self._arrange.concat(parts)
