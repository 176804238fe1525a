"""The Model Zoo's YOLOv4: heads of (1, rows, columns, 3, 5 + classes), with raw boxes and finished scores."""

import numpy as np

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections
from quant.detection.heads import decode_anchored, sigmoid, unexpected
from quant.errors import ConfigError


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    heads = [output[0] for output in outputs if output.ndim == 5 and output.shape[-1] > 5]
    if not heads:
        raise unexpected(outputs, "heads of [1, rows, columns, 3, 5 + classes]")
    return decode_heads(heads, size, settings, logits=False)


def decode_heads(heads: list[Array], size: Size, settings: Postprocess, *, logits: bool) -> Detections:
    anchors, scales = settings.anchors or (), settings.xy_scale or (1.0,)
    if len(scales) not in (1, len(anchors)):
        raise ConfigError(f"postprocess.xy_scale needs one value, or one for each of the {len(anchors)} anchor lists.")

    def rule(box: Array, head: int) -> tuple[Array, Array]:
        scale = scales[head % len(scales)]
        return sigmoid(box[:, :2]) * scale - (scale - 1) / 2, np.exp(box[:, 2:])

    return decode_anchored(heads, size, anchors, rule, settings.score_threshold, logits)


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return len(shapes) == len(settings.anchors or ()) and all(len(shape) == 5 and shape[3] == 3 for shape in shapes)
