import math

import numpy as np
import pytest

from quant.config.processing import Postprocess
from quant.detection.nms import suppress
from tests.support import detections


def overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def plain_loop(found, settings):
    rows = zip(found.xyxy.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True)
    left, kept = [list(row) for row in rows if row[1] > settings.score_threshold], []
    while left and len(kept) < settings.max_detections:
        kept.append(best := max(left, key=lambda row: row[1]))
        left.remove(best)
        for row in left:
            iou = overlap(best[0], row[0]) if row[2] == best[2] else 0
            row[1] *= math.exp(-(iou**2) / settings.sigma) if settings.nms == "soft" else iou <= settings.iou_threshold
        left = [row for row in left if row[1] > 0]
    return [[*box, score, label] for box, score, label in kept]


@pytest.mark.parametrize("method", ["hard", "soft"])
@pytest.mark.parametrize("seed", range(15))
def test_equals_a_plain_loop(method, seed):
    """With negative coordinates, tied scores, and crowds in which the first few hundred boxes leave too few."""
    random = np.random.default_rng(seed)
    count = random.integers(1, 400)
    boxes = np.c_[random.uniform(-40, 10, (count, 2)), random.uniform(10, 60, (count, 2))]
    found = detections(boxes, random.random(count).round(2), random.integers(0, 1 + seed % 4, count))
    settings = Postprocess(
        nms=method, iou_threshold=random.uniform(0, 0.7), score_threshold=0.1, max_detections=[5, 20, 100][seed % 3]
    )
    kept = suppress(found, settings)
    np.testing.assert_allclose(np.c_[kept.xyxy, kept.scores, kept.labels], plain_loop(found, settings))


@pytest.mark.parametrize("method", ["hard", "soft", "none"])
def test_empty_inverted_and_undefined_boxes_are_dropped(method):
    found = detections([[0, 0, 0, 5], [9, 9, -5, -5], [np.nan, 0, 5, 5], [0, 0, 5, 5]], [1, 1, 1, np.nan], [0] * 4)
    assert len(suppress(found, Postprocess(nms=method))) == 0


def test_without_nms_boxes_are_only_ranked():
    found = detections([[0, 0, 5, 5]] * 3, [0.2, 0.9, 0.5], [0] * 3)
    assert suppress(found, Postprocess(nms="none", max_detections=2)).scores.tolist() == [0.9, 0.5]
