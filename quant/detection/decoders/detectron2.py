"""Detectron2's traced exports: no batch axis; boxes, classes, scores and, last, the image size."""

from quant.arrays import Shape, Size
from quant.config.processing import Postprocess
from quant.detection.decoders.boxes import decode, ends_in_boxes

__all__ = ["decode", "fits"]


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return len(input_shape) == 3 and ends_in_boxes(shapes)
