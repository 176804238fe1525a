"""What the writer asks of an output format. `T` is the format's handle on a tensor, uint8 unless said otherwise."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from quant.arrays import Array
from quant.graph.builder import Builder
from quant.quantizer.gates import Scale
from quant.quantizer.grids import Grid
from quant.quantizer.layers import Activation, Conv, Dense, Layer, Spatial
from quant.quantizer.rounding import Weights

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Kernel:
    """The arguments of an integer Conv: int8 `levels`, float32 `steps` and int32 `bias`, one of each a filter."""

    levels: Array
    steps: Array
    bias: Array
    reads: Scale

    @classmethod
    def of(cls, weights: Weights, reads: Scale, profile: Array | float = 1, offsets: Array | float = 0) -> "Kernel":
        """Make the filters write (value - offsets) / profile."""
        bias = np.clip(np.rint((weights.bias - offsets) / weights.steps), -(2**30), 2**30).astype(np.int32)
        return cls(weights.levels, (weights.steps / reads.step / profile).astype(np.float32), bias, reads)


def arguments(scale: Scale) -> tuple[np.float32, np.uint8]:
    return np.float32(scale.step), np.uint8(scale.zero)


def planes(values: Array) -> Array:
    """Shape one value a channel to broadcast over NCHW."""
    return values.astype(np.float32).reshape(1, -1, 1, 1)


def in_float(builder: Builder, layer: Activation, x: str) -> str:
    """Write an activation's own nodes on another tensor."""
    names = {layer.inputs[0]: x}
    for node in layer.nodes:
        names[node.output[0]] = builder.copy(node, *(names.get(name, name) for name in node.input))[0]
    return names[layer.output]


class Form(Protocol[T]):
    def enter(self, tensor: str, channels: int, scale: Scale) -> T:
        """Quantize a float NCHW tensor."""

    def leave(self, x: T, output: str) -> None:
        """Write a float handle as the NCHW tensor `output`."""

    def dequantize(self, x: T, grid: Grid, tensor: str, *, leaving: bool) -> T:
        """Return a float handle. `tensor` names the original, whose shape may be known."""

    def bridge(self, layer: Activation, x: T, grid: Grid) -> T:
        """Apply an activation to a float handle, and quantize the result."""

    def shape(self, x: T) -> str:
        """The NCHW shape."""

    def conv(self, layer: Conv, x: T, kernel: Kernel, writes: Scale) -> T: ...

    def conv_to_float(self, layer: Conv, x: T, weights: Weights, reads: Scale, *, leaving: bool) -> T:
        """Return a float handle to the unrounded sums. Only for layers that `can_skip_rounding` accepts."""

    def dense(self, layer: Dense, weights: Weights, reads: Scale) -> None: ...

    def apply(self, op_type: str, inputs: list[tuple[T, Scale]], writes: Scale) -> T:
        """Sigmoid, Add, Mul or GlobalAveragePool."""

    def times(self, layer: Layer, x: T, reads: Scale, factors: Array, writes: Scale) -> T:
        """Multiply each channel by a multiple of 1/255."""

    def rectify(self, x: T, reads: Scale, slope: float, writes: Scale) -> T:
        """A leaky ReLU, or with slope 0 a plain one."""

    def hard_gate(self, x: T, reads: Scale) -> tuple[T, Scale]:
        """clip(x / 6 + 0.5, 0, 1), for a grid that starts at -3."""

    def table(self, layer: Activation, x: T, reads: Scale, writes: Scale) -> T:
        """Any activation, exactly."""

    def spatial(self, layer: Spatial, x: T, scale: Scale) -> T: ...

    def pick(self, x: T, index: Array, scale: Scale) -> T: ...

    def concat(self, parts: list[T], scale: Scale) -> T: ...
