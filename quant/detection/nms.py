"""Per-class non-maximum suppression, hard and soft."""

from dataclasses import replace

import cv2
import numpy as np

from quant.arrays import Array
from quant.config.processing import Postprocess
from quant.detection.detections import Detections, iou


def suppress(found: Detections, settings: Postprocess) -> Detections:
    """Drop empty and weak boxes, apply NMS, and return the best `max_detections`, best first."""
    found = found[(found.scores > settings.score_threshold) & (found.xyxy[:, 2:] > found.xyxy[:, :2]).all(1)]
    found = found[np.argsort(-found.scores, kind="stable")]
    if len(found) and settings.nms == "hard":
        found = _hard(found, settings.iou_threshold, settings.max_detections)
    elif len(found) and settings.nms == "soft":
        found = _soft(found, settings.sigma, settings.max_detections)
    return found[: settings.max_detections]


def _hard(ranked: Detections, threshold: float, wanted: int) -> Detections:
    # Only better boxes can suppress a box, so the head of the ranking gives exactly the first survivors.
    count = 3 * wanted
    while True:
        head = ranked[:count]
        apart = head.xywh.astype(np.float64)
        apart[:, 0] += head.labels * (np.ptp(head.xyxy) + 1.0)  # Classes lie side by side and never overlap.
        ranks = np.arange(len(head), 0, -1, dtype=np.float32)
        kept: Array = np.asarray(cv2.dnn.NMSBoxes(apart, ranks, 0, threshold), np.intp)  # type: ignore[arg-type]
        if len(kept) >= wanted or count >= len(ranked):
            return head[kept]
        count *= 3


def _soft(ranked: Detections, sigma: float, wanted: int) -> Detections:
    scores = ranked.scores.astype(np.float64)
    kept: list[int] = []
    final = []
    while len(kept) < wanted and scores[best := int(scores.argmax())] > 0:
        kept.append(best)
        final.append(scores[best])
        rivals = np.flatnonzero(ranked.labels == ranked.labels[best])
        scores[rivals] *= np.exp(-(iou(ranked.xyxy[best : best + 1], ranked.xyxy[rivals])[0] ** 2) / sigma)
        scores[best] = 0
    return replace(ranked[np.array(kept)], scores=np.array(final))
