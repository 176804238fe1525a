"""From images to a model's input tensor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quant.arrays import Array, Feed, Shape, Size
from quant.config.processing import Preprocess
from quant.detection.preprocess import Placement, fill_input
from quant.errors import ModelError
from quant.runtime import Port


@dataclass(frozen=True)
class Feeder:
    """`shape` is the input's, with open axes filled in. It has no batch axis where the model has none."""

    port: Port
    shape: Shape
    channels_last: bool
    settings: Preprocess

    @classmethod
    def of(cls, inputs: Sequence[Port], settings: Preprocess) -> "Feeder":
        if len(inputs) != 1 or len(inputs[0].shape) not in (3, 4):
            raise ModelError(f"Expected a model with one image input, but it takes {', '.join(map(str, inputs))}.")
        fixed = [axis if isinstance(axis, int) and axis > 0 else None for axis in inputs[0].shape]
        layout = settings.layout
        if layout == "auto":
            layout = "nchw" if fixed[-3] in (1, 3) else "nhwc" if fixed[-1] in (1, 3) else layout
        if layout == "auto" and None in (fixed[-3], fixed[-1]):
            raise ModelError(f"The input {inputs[0]} does not show its colour axis. Set preprocess.layout.")
        if layout == "auto" or fixed[-1 if layout == "nhwc" else -3] not in (1, 3, None):
            raise ModelError(f"The input {inputs[0]} has no axis of 1 or 3 colours under preprocess.layout: {layout}.")
        sides = (settings.size[0], settings.size[-1])
        defaults = (1, *sides, 3) if layout == "nhwc" else (1, 3, *sides)
        shape = tuple(axis or default for axis, default in zip(fixed, defaults[-len(fixed) :], strict=True))
        return cls(inputs[0], shape, layout == "nhwc", settings)

    @property
    def size(self) -> Size:
        height, width = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        return height, width

    @property
    def batch(self) -> int:
        return self.shape[0] if len(self.shape) == 4 else 1

    def feed(self, images: Sequence[Array]) -> tuple[Feed, list[Placement]]:
        """Take up to `batch` uint8 BGR images. The last one fills a batch that is not full."""
        tensor = np.empty((self.batch, *self.shape[-3:]), self.port.dtype)
        pairs = zip(tensor, images, strict=False)
        placements = [fill_input(slot, image, self.settings, channels_last=self.channels_last) for slot, image in pairs]
        tensor[len(images) :] = tensor[len(images) - 1]
        return {self.port.name: tensor.reshape(self.shape)}, placements
