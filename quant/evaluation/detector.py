"""A model with its pre- and postprocessing, run over images."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from quant.arrays import Array
from quant.config.schema import Config
from quant.data.dataset import Image
from quant.data.images import read_bgr
from quant.detection.decoders import Decoder, family_of
from quant.detection.detections import Detections
from quant.detection.nms import suppress
from quant.errors import ModelError
from quant.evaluation.feeder import Feeder
from quant.runtime import Session, in_parallel


@dataclass(frozen=True, eq=False)
class Detector:
    """The session opens on first use, and is not pickled, so a Detector can travel to other machines."""

    model: bytes
    config: Config
    decoder: Decoder | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.model, self.config, self.decoder)

    @cached_property
    def session(self) -> Session:
        return Session(self.model)

    @cached_property
    def feeder(self) -> Feeder:
        return Feeder.of(self.session.inputs, self.config.preprocess)

    def candidates(self, images: Sequence[Array]) -> list[Detections]:
        """Decode up to one batch of uint8 BGR images, to boxes in their own pixels, before NMS."""
        settings, batch = self.config.postprocess, self.feeder.batch
        decode = self.decoder or family_of(settings).decode
        feed, placements = self.feeder.feed(images)
        outputs = [x.astype(np.float32) if x.dtype == np.float16 else x for x in self.session.run(feed)]
        if batch > 1 and any(x.shape[:1] != (batch,) for x in outputs):
            raise ModelError(f"The model takes {batch} images at once, but its outputs do not keep them apart.")
        results = []
        for slot, placement in enumerate(placements):
            with np.errstate(over="ignore", invalid="ignore"):
                found = decode(
                    [x[slot : slot + 1] for x in outputs] if batch > 1 else outputs, self.feeder.size, settings
                )
            results.append(replace(found, xyxy=placement.to_image(found.xyxy)))
        return results

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        results = []
        for batch in in_batches(images, self.feeder.batch):
            for found in self.candidates([read_bgr(image) for image in batch]):
                results.append(suppress(found, self.config.postprocess))
        return results

    def detect_each(self, images: Sequence[Image]) -> Iterator[Detections]:
        """Detect on all cores. Each works on an image of its own, so reading, inference and NMS overlap."""
        return chain.from_iterable(in_parallel(self.detect, in_batches(images, self.feeder.batch)))


def in_batches(images: Sequence[Image], size: int) -> list[Sequence[Image]]:
    return [images[number * size : (number + 1) * size] for number in range(math.ceil(len(images) / size))]
