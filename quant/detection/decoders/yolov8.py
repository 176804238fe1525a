"""YOLOv8 and YOLO11: (1, 4 + classes, boxes), with centres and sizes in input pixels."""

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.detections import Detections, corners
from quant.detection.heads import best_class, cell_count, unexpected


def _is_dense(count: int, size: Size) -> bool:
    return count in (cell_count(size, strides) for strides in ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32)))


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    table = next((output[0] for output in outputs if output.ndim == 3 and output.shape[1] > 4), None)
    if table is None:
        raise unexpected(outputs, "[1, 4 + classes, boxes]")
    if _is_dense(table.shape[0], size) and not _is_dense(table.shape[1], size):
        table = table.T
    rows = table[:, table[4:].max(0) > settings.score_threshold].T
    return best_class(corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:])


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    return len(shapes) == 1 and len(shapes[0]) == 3 and shapes[0][1] > 4 and _is_dense(shapes[0][2], size)
