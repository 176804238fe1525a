"""PicoDet: scores of (1, cells, classes) for each level, then logits of (1, cells, 4 * bins) for each."""

import numpy as np

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections
from quant.detection.heads import best_class, cell_count, cell_grid, joined, softmax, unexpected


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    if not fits((), [output.shape for output in outputs], size, settings):
        raise unexpected(outputs, "[1, cells, classes] for strides 8, 16, ..., then [1, cells, 4 * bins] for each")
    levels, parts = len(outputs) // 2, []
    for level in range(levels):
        scores, logits, stride = outputs[level][0], outputs[levels + level][0], 8 << level
        likely, bins = scores.max(1) > settings.score_threshold, logits.shape[1] // 4
        reach = softmax(logits[likely].reshape(-1, bins)) @ np.arange(bins, dtype=np.float32)
        centre = cell_grid(-(-size[0] // stride), -(-size[1] // stride))[likely] + 0.5
        xyxy = (np.tile(centre, 2) + reach.reshape(-1, 4) * (-1, -1, 1, 1)) * stride
        parts.append(best_class(xyxy, scores[likely]))
    return joined(parts)


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    cells = [cell_count(size, [8 << level]) for level in range(len(shapes) // 2)]
    found = [shape[1] if len(shape) == 3 else None for shape in shapes]
    return len(cells) > 1 and found == cells * 2 and shapes[-1][2] % 4 == 0
