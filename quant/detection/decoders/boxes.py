"""Models that end in boxes, scores and labels, under any names and in any order."""

import math

import numpy as np

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections, corners
from quant.detection.heads import unexpected

_EXPECTED = "boxes of [N, 4], scores of [N] and labels of [N]"


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    floats = [x for x in outputs if x.dtype.kind == "f" and x.ndim > 1 and x.shape[-1] == 4]
    if not floats:
        raise unexpected(outputs, _EXPECTED)
    source = max(floats, key=np.size)
    boxes = source.reshape(-1, 4)
    # Equal shapes come first: a count or an image size may happen to have as many values as there are boxes.
    beside = [x for x in outputs if x is not source and x.size == len(boxes)]
    columns = [x.ravel() for x in sorted(beside, key=lambda x: x.shape != source.shape[:-1])[:2]]
    if len(columns) < 2:
        raise unexpected(outputs, _EXPECTED)
    # Some exporters write labels as floats. They are still whole numbers.
    scores, labels = sorted(columns, key=lambda x: (x.dtype.kind != "f", (x == np.rint(x)).all(), (x != 1).any()))

    if settings.box_format == "yxyx":
        boxes = boxes[:, [1, 0, 3, 2]]
    elif settings.box_format == "xywh":
        boxes = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]
    elif settings.box_format == "cxcywh":
        boxes = corners(boxes[:, :2], boxes[:, 2:])
    if settings.box_units == "fraction" or (settings.box_units == "auto" and boxes.max(initial=0) <= 2):
        boxes = boxes * (size[::-1] * 2)
    return Detections(boxes, scores, labels.astype(np.int64))


def ends_in_boxes(shapes: list[Shape]) -> bool:
    counts = [math.prod(shape) for shape in shapes]
    return any(len(shape) > 1 and shape[-1] == 4 and counts.count(math.prod(shape[:-1])) >= 2 for shape in shapes)


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return len(input_shape) == 4 and ends_in_boxes(shapes)
