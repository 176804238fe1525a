"""What the decoders of dense heads have in common."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from quant.arrays import Array, Size
from quant.detection.detections import Detections, corners
from quant.errors import ConfigError

BoxRule = Callable[[Array, int], tuple[Array, Array]]
"""From (N, 4) box logits and the head's number to centres within the cell, and sizes as multiples of the anchor."""


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softmax(x: Array) -> Array:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def cell_count(size: Size, strides: Iterable[int]) -> int:
    return sum(-(-size[0] // stride) * -(-size[1] // stride) for stride in strides)


def cell_grid(rows: int, columns: int) -> Array:
    """The (x, y) of each cell, row by row."""
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 2)


def best_class(xyxy: Array, class_scores: Array, objectness: Array | float = 1.0) -> Detections:
    """Give each box its best class. `class_scores` is (N, classes)."""
    labels = class_scores.argmax(1)
    return Detections(xyxy, class_scores[np.arange(len(labels)), labels] * objectness, labels, class_scores.shape[1])


def joined(parts: Sequence[Detections]) -> Detections:
    xyxy, scores, labels = (
        np.concatenate(arrays) for arrays in zip(*((p.xyxy, p.scores, p.labels) for p in parts), strict=True)
    )
    return Detections(xyxy, scores, labels, parts[0].class_count)


def unexpected(outputs: Sequence[Array], expected: str) -> ConfigError:
    return ConfigError(
        f"The config's decoder expects {expected}, but the model gives {[list(x.shape) for x in outputs]}. "
        "`quant inspect MODEL` names the configs that fit."
    )


def split_anchors(head: Array, anchors: int = 3) -> Array:
    """View (1, anchors * fields, rows, columns) as (rows, columns, anchors, fields)."""
    return head.reshape(anchors, -1, *head.shape[2:]).transpose(2, 3, 0, 1)


def decode_anchored(
    heads: Sequence[Array],
    size: Size,
    anchors: Sequence[Sequence[float]],
    rule: BoxRule,
    threshold: float,
    logits: bool,
) -> Detections:
    """Decode heads of (rows, columns, anchors, 5 + classes). `logits`: the scores still need their sigmoid."""
    heads = sorted(heads, key=lambda head: -head.shape[0])
    if [2 * head.shape[2] for head in heads] != [len(pairs) for pairs in anchors]:
        raise ConfigError(
            f"postprocess.anchors lists {len(anchors)} heads of {[len(pairs) / 2 for pairs in anchors]} anchors, but "
            f"the model has {len(heads)} of {[head.shape[2] for head in heads]}. `quant inspect MODEL` names the "
            "configs that fit."
        )
    parts = []
    for number, head in enumerate(heads):
        row, column, anchor = np.nonzero((sigmoid(head[..., 4]) if logits else head[..., 4]) > threshold)
        cells = head[row, column, anchor]
        scores = sigmoid(cells[:, 4:]) if logits else cells[:, 4:]
        centre, extent = rule(cells[:, :4], number)
        stride = (size[1] / head.shape[1], size[0] / head.shape[0])
        xyxy = corners((centre + np.c_[column, row]) * stride, extent * np.reshape(anchors[number], (-1, 2))[anchor])
        parts.append(best_class(xyxy, scores[:, 1:], scores[:, 0]))
    return joined(parts)
