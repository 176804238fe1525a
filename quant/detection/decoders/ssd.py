"""Raw SSD heads: regressions of (1, boxes, 4) and logits of (1, boxes, 1 + classes), the background first."""

import functools
from dataclasses import replace

import numpy as np

from quant.arrays import Array, Shape, Size
from quant.config.processing import DefaultBoxes, Postprocess
from quant.detection.detections import Detections, corners
from quant.detection.heads import best_class, cell_grid, softmax, unexpected
from quant.errors import ConfigError

_LARGEST_GROWTH = np.log(1000 / 16)  # torchvision's bound on a size regression.


@functools.cache
def default_boxes(settings: DefaultBoxes, size: Size) -> Array:
    """Build torchvision's default boxes, as rows of (centre x, centre y, width, height) in input pixels."""
    maps, scales = len(settings.feature_maps), list(settings.scales)
    if len(scales) != maps + 1:
        scales = [*np.linspace(scales[0], scales[1], maps), 1.0]
    levels = []
    for level, sides in enumerate(settings.feature_maps):
        rows, columns = sides[0], sides[-1]
        roots = np.sqrt([ratio**power for ratio in settings.aspect_ratios[level] for power in (1, -1)])
        squares = [[scales[level]] * 2, [np.sqrt(scales[level] * scales[level + 1])] * 2]
        extents = np.minimum(np.r_[squares, scales[level] * np.c_[roots, 1 / roots]], 1) * size[::-1]
        step = (settings.steps[level],) * 2 if settings.steps else (size[1] / columns, size[0] / rows)
        centres = (cell_grid(rows, columns) + 0.5) * step
        levels.append(np.c_[np.repeat(centres, len(extents), 0), np.tile(extents, (len(centres), 1))])
    return np.concatenate(levels)


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    if settings.default_boxes is None:
        raise ConfigError("The ssd decoder needs postprocess.default_boxes. ssd300-heads.yaml shows how.")
    priors = default_boxes(settings.default_boxes, size)
    if not fits((), [output.shape for output in outputs], size, settings):
        raise unexpected(outputs, f"[1, {len(priors)}, 4] and [1, {len(priors)}, 1 + classes]")
    (regression,), (logits,) = sorted(outputs, key=lambda output: output.shape[2] != 4)
    moves = regression / settings.default_boxes.weights
    extents = np.exp(np.minimum(moves[:, 2:], _LARGEST_GROWTH)) * priors[:, 2:]
    found = best_class(corners(priors[:, :2] + moves[:, :2] * priors[:, 2:], extents), softmax(logits)[:, 1:])
    return replace(found, labels=found.labels + 1) if settings.labels == "category_id" else found


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    count = len(default_boxes(settings.default_boxes, size)) if settings.default_boxes else None
    return [shape[1:-1] for shape in shapes] == [(count,)] * 2 and any(shape[2] == 4 for shape in shapes)
