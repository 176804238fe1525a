"""The one type that decoders, NMS and metrics share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from quant.arrays import Array


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays: `xyxy` (N, 4) in pixels, `scores` (N,) and integer `labels` (N,).

    `class_count` is the number of classes that the model scores, where its outputs show it.
    """

    xyxy: Array
    scores: Array
    labels: Array
    class_count: int | None = None

    def __post_init__(self) -> None:
        count = len(self.scores)
        shapes = (self.xyxy.shape, self.scores.shape, self.labels.shape)
        if shapes != ((count, 4), (count,), (count,)) or self.labels.dtype.kind not in "iu":
            raise ValueError(f"Detections needs xyxy (N, 4), scores (N,) and integer labels (N,), not {shapes}.")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, xyxy=self.xyxy[rows], scores=self.scores[rows], labels=self.labels[rows])

    @property
    def xywh(self) -> Array:
        return np.concatenate([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]], 1)


def corners(centre: Array, size: Array) -> Array:
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def iou(first: Array, second: Array) -> Array:
    """Overlap of (N, 4) with (M, 4) xyxy boxes, as (N, M)."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
    one, other = ((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) for boxes in (first, second))
    return np.asarray(shared / (one[:, None] + other - shared))
