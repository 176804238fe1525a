"""YOLOv5: decoded rows of (1, boxes, 5 + classes) or, in exports without the grid, raw heads."""

from quant.arrays import Array, Shape, Size
from quant.config.processing import Postprocess
from quant.detection.decoders.darknet import is_head
from quant.detection.detections import Detections, corners
from quant.detection.heads import best_class, cell_count, decode_anchored, sigmoid, split_anchors, unexpected


def decode(outputs: list[Array], size: Size, settings: Postprocess) -> Detections:
    for output in outputs:
        if output.ndim == 3 and output.shape[2] > 5:
            rows = output[0][output[0, :, 4] > settings.score_threshold]
            return best_class(corners(rows[:, :2], rows[:, 2:4]), rows[:, 5:], rows[:, 4])
    heads = [x[0].transpose(1, 2, 0, 3) for x in outputs if x.ndim == 5 and x.shape[-1] > 5]
    heads = heads or [split_anchors(x) for x in outputs if is_head(x.shape)]
    if not heads:
        raise unexpected(outputs, "[1, boxes, 5 + classes] or raw heads")
    logits = any(head[..., 4].min() < 0 for head in heads)  # Exports for NPUs keep the sigmoid.

    def rule(box: Array, head: int) -> tuple[Array, Array]:
        doubled = 2 * (sigmoid(box) if logits else box)
        return doubled[:, :2] - 0.5, doubled[:, 2:] ** 2

    return decode_anchored(heads, size, settings.anchors or (), rule, settings.score_threshold, logits)


def fits(input_shape: Shape, shapes: list[Shape], size: Size, settings: Postprocess) -> bool:
    boxes = [3 * cell_count(size, strides) for strides in ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))]
    raw = len(shapes) == 3 and all(is_head(shape) or (len(shape) == 5 and shape[1] == 3) for shape in shapes)
    return raw or any(len(shape) == 3 and shape[1] in boxes and shape[2] > 5 for shape in shapes)
