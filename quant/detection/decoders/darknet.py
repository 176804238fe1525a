"""Raw darknet heads: logits of (1, 3 * (5 + classes), rows, columns)."""

import functools

from quant.arrays import Array, Shape, Size
from quant.config.load import bundled, load_config
from quant.config.processing import Postprocess
from quant.detection.decoders.yolov4 import decode_heads
from quant.detection.detections import Detections
from quant.detection.heads import split_anchors, unexpected


def is_head(shape: Shape) -> bool:
    return len(shape) == 4 and shape[1] % 3 == 0 and shape[1] > 15


@functools.cache
def _published(heads: int) -> Postprocess:
    return load_config(bundled()["yolov4-tiny" if heads == 2 else "yolov4"]).postprocess


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    heads = [split_anchors(output) for output in outputs if is_head(output.shape)]
    if not heads:
        raise unexpected(outputs, "heads of [1, 3 * (5 + classes), rows, columns]")
    if settings.anchors is None:
        published = _published(len(heads))
        update = {"anchors": published.anchors, "xy_scale": settings.xy_scale or published.xy_scale}
        settings = settings.model_copy(update=update)
    return decode_heads(heads, size, settings, logits=True)


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return len(shapes) in (2, 3) and all(map(is_head, shapes))
