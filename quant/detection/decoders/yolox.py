"""YOLOX: (1, cells, 5 + classes), with boxes relative to their cell and in units of its stride."""

import functools

import numpy as np

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections, corners
from quant.detection.heads import best_class, cell_count, cell_grid, unexpected


@functools.cache
def _cells(size: Size, strides: tuple[int, ...]) -> Array:
    """Rows of (x, y, stride)."""
    grids = [cell_grid(-(-size[0] // stride), -(-size[1] // stride)) for stride in strides]
    return np.c_[np.concatenate(grids), np.repeat(strides, [len(grid) for grid in grids])]  # type: ignore[no-any-return]


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    if not fits((), [output.shape for output in outputs[:1]], size, settings):
        raise unexpected(outputs, f"[1, {cell_count(size, settings.strides)}, 5 + classes]")
    likely = outputs[0][0, :, 4] > settings.score_threshold
    rows, cells = outputs[0][0][likely], _cells(size, settings.strides)[likely]
    xyxy = corners(rows[:, :2] + cells[:, :2], np.exp(rows[:, 2:4])) * cells[:, 2:]
    return best_class(xyxy, rows[:, 5:], rows[:, 4])


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return [shape[1] for shape in shapes if len(shape) == 3 and shape[2] > 5] == [cell_count(size, settings.strides)]
