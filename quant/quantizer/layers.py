"""The kinds of layer that have an integer form. Their tensors are NCHW, except a Dense layer's."""

from dataclasses import dataclass
from typing import Any, Literal

from onnx import NodeProto

from quant.arrays import Array
from quant.graph.model import is_pointwise
from quant.quantizer.curves import Curve


@dataclass(frozen=True, eq=False)
class Layer:
    """`nodes` are the float nodes that it stands for. `channels` counts its output's."""

    name: str
    inputs: tuple[str, ...]
    output: str
    nodes: tuple[NodeProto, ...]
    channels: int


@dataclass(frozen=True, eq=False)
class Learned(Layer):
    """`weight` is (filters, input channels / groups, rows, columns); `settings` are a Conv's attributes."""

    weight: Array
    bias: Array
    settings: dict[str, Any]

    @property
    def groups(self) -> int:
        return int(self.settings.get("group", 1))

    @property
    def strides(self) -> list[int]:
        return list(self.settings.get("strides", (1, 1)))

    @property
    def dilations(self) -> list[int]:
        return list(self.settings.get("dilations", (1, 1)))

    @property
    def pads(self) -> list[int] | None:
        """Top, left, bottom, right. None where they depend on the input's size."""
        automatic = self.settings.get("auto_pad", b"").startswith(b"SAME")
        return None if automatic else list(self.settings.get("pads", (0, 0, 0, 0)))

    @property
    def depthwise(self) -> bool:
        return self.groups > 1 and self.weight.shape[1] == 1

    @property
    def pointwise(self) -> bool:
        return is_pointwise(self.weight, self.settings)


class Conv(Learned):
    """A two-dimensional convolution with constant weights."""


class Dense(Learned):
    """Gemm or MatMul with constant weights, seen as a 1 x 1 convolution on the last axis. Its output is float."""


@dataclass(frozen=True, eq=False)
class Activation(Layer):
    curve: Curve


@dataclass(frozen=True, eq=False)
class Arithmetic(Layer):
    """Computes new values, channel by channel. A Mul's second input is its gate."""

    op_type: Literal["Add", "Mul", "GlobalAveragePool"]


class Spatial(Layer):
    """MaxPool or nearest Resize: each channel keeps its values."""


@dataclass(frozen=True, eq=False)
class Pick(Layer):
    """One part of a Split, a Slice of channels, or a channel shuffle: `index` lists the channels taken."""

    index: Array


class Concat(Layer):
    """Joins channels."""
