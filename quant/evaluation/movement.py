"""How far a model's detections move when it is changed. Needs no labels."""

from collections.abc import Sequence

import numpy as np

from quant.arrays import Array
from quant.config.schema import Config
from quant.detection.detections import Detections

CONFIDENT = 0.1
LOST = 0.15
"""The distance at which a detection counts as gone: a score off by 70%, or every side by 4.6% of the box."""
_SCORE_WEIGHT, _BOX_WEIGHT, _OTHER_CLASS = 0.5, 18, 0.05
"""In the proportion in which noise of each kind lowers AP."""
_MOST_AN_IMAGE = 6
"""Detections counted, on average. Some models give many false ones a middling score, and those wander."""
_MOST_CANDIDATES = 1000


def without_nms(config: Config) -> Config:
    """Keep every likely box. NMS may prefer a neighbouring cell's, which is no movement of the detection itself."""
    update = {"nms": "none", "score_threshold": CONFIDENT / 2, "max_detections": _MOST_CANDIDATES}
    return config.model_copy(update={"postprocess": config.postprocess.model_copy(update=update)})


def distances(reference: Detections, candidates: Detections) -> Array:
    """The squared distance from each reference box to the nearest candidate, in log score, sides and class."""
    candidates = candidates[candidates.scores > reference.scores.min(initial=1) / 2]
    sizes = np.tile(reference.xywh[:, 2:], 2)[:, None]
    shifts = (((candidates.xyxy - reference.xyxy[:, None]) / sizes) ** 2).sum(2)
    squared = _SCORE_WEIGHT * np.log(candidates.scores / reference.scores[:, None]) ** 2 + _BOX_WEIGHT * shifts
    return np.asarray((squared + _OTHER_CLASS * (reference.labels[:, None] != candidates.labels)).min(1, initial=LOST))


def movements(references: Sequence[Detections], changed: Sequence[Detections]) -> Array:
    """For each image, the sum of its confident detections' distances, weighted by score, and the sum of the weights."""
    best = np.sort(np.concatenate([found.scores for found in references]))[-_MOST_AN_IMAGE * len(references) :]
    confident = (found[(found.scores > CONFIDENT) & (found.scores >= best.min(initial=1))] for found in references)
    pairs = zip(confident, changed, strict=True)
    return np.array([(found.scores @ distances(found, other), found.scores.sum()) for found, other in pairs])


def mean_movement(by_image: Array) -> tuple[float, float]:
    """Return the mean of `movements` and its standard error. With nothing to compare, both are as large as can be."""
    moved, weight = by_image.sum(0)
    if not weight:
        return LOST, LOST
    mean = float(moved / weight)
    return mean, float(np.linalg.norm(by_image @ (1, -mean)) / weight)
