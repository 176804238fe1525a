import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from quant.data.coco import read_coco
from quant.data.dataset import Objects
from quant.evaluation.bootstrap import paired_loss, weighted_ap
from quant.evaluation.metrics import score
from tests.support import detections

CLASSES = {label: label for label in range(4)}


def scenes(seed, count=20, noise=5):
    """With crowds, empty images, tied scores, and a class that is detected but has no objects."""
    random, truths, results = np.random.default_rng(seed), [], []
    for _ in range(count):
        n = random.integers(6)
        boxes = np.c_[random.uniform(0, 200, (n + 4, 2)), random.uniform(20, 150, (n + 4, 2))]
        labels = np.r_[random.integers(0, 3, n), random.integers(0, 4, 4)]
        truths.append(Objects.from_rows(np.c_[boxes, labels, random.random(n + 4) < 0.15, boxes[:, 2:].prod(1)][:n]))
        rows = random.integers(0, n + 4, random.integers(12))
        moved = boxes[rows] + noise * random.uniform(-1, 1, (len(rows), 4))
        results.append(detections(moved, random.random(len(rows)).round(2), labels[rows]))
    return truths, results


def plain_pycocotools(truths, results):
    objects = [
        {"image_id": image, "category_id": label, "bbox": box.tolist(), "iscrowd": int(crowd), "area": area}
        for image, truth in enumerate(truths)
        for box, label, crowd, area in zip(*vars(truth).values(), strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in CLASSES],
        "annotations": [entry | {"id": number} for number, entry in enumerate(objects, 1)],
    }
    coco.createIndex()
    rows = [np.c_[np.full(len(x), image), x.xywh, x.scores, x.labels] for image, x in enumerate(results)]
    evaluation = COCOeval(coco, coco.loadRes(np.concatenate(rows)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [None if value < 0 else value for value in evaluation.stats]


def test_cocoapis_own_example(shared):
    data = read_coco(shared / "reference/instances_val2014_100.json", [shared])
    entries = json.loads((shared / "reference/instances_val2014_fakebbox100_results.json").read_text())
    results = [
        detections(
            *([e[key] for e in entries if e["image_id"] == image.id] for key in ("bbox", "score", "category_id"))
        )
        for image in data.images
    ]
    classes = {category.id: position for position, category in enumerate(data.categories)}
    found = score([image.objects for image in data.images], results, classes)
    precisions = [0.50458, 0.69697, 0.57298, 0.58563, 0.51940, 0.50140]
    recalls = [0.38681, 0.59368, 0.59535, 0.63981, 0.56642, 0.56429]
    assert list(found.figures.values()) == pytest.approx(precisions + recalls, abs=1e-5)
    assert weighted_ap(found, np.ones((1, len(results)), np.float32)) == pytest.approx([found.ap])


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_plain_pycocotools(seed):
    found, expected = score(*scenes(seed), CLASSES), plain_pycocotools(*scenes(seed))
    assert list(found.figures.values()) == pytest.approx(expected)
    assert np.mean(list(found.classes.values())) == pytest.approx(expected[0])
    assert weighted_ap(found, np.ones((1, 20), np.float32)) == pytest.approx(expected[:1])


@pytest.mark.parametrize("seed", range(5))
def test_crowded_images_score_as_in_plain_pycocotools(seed):
    """Objects overlap in chains, lie on both sides of the limits of area, and one class has over 100 detections."""
    random, truths, results = np.random.default_rng(seed), [], []
    for side in (32, 96, 60):
        boxes = np.c_[random.uniform(0, 2 * side, (30, 2)), random.uniform(0.8 * side, 1.2 * side, (30, 2))]
        labels = (random.random(30) < 0.1).astype(int)
        truths.append(Objects.from_rows(np.c_[boxes, labels, random.random(30) < 0.05, boxes[:, 2:].prod(1)]))
        rows = random.integers(0, 30, 150)
        moved = boxes[rows] + side * random.uniform(-0.2, 0.2, (150, 4))
        results.append(detections(moved, random.random(150).round(2), labels[rows]))
    assert list(score(truths, results, CLASSES).figures.values()) == pytest.approx(plain_pycocotools(truths, results))


@pytest.mark.parametrize("seed", range(3))
def test_a_weight_counts_as_that_many_copies_of_the_image(seed):
    truths, results = scenes(seed)
    random = np.random.default_rng(seed)
    results = [detections(x.xywh, random.random(len(x)), x.labels) for x in results]  # Copies would reorder ties.
    drawn = random.integers(0, 20, 20)
    expected = plain_pycocotools([truths[at] for at in drawn], [results[at] for at in drawn])[0]
    counts = np.bincount(drawn, minlength=20)[None].astype(np.float32)
    assert weighted_ap(score(truths, results, CLASSES), counts) == pytest.approx([expected])


def test_no_detections_and_no_objects():
    truths, results = scenes(0)
    some, nothing = score(truths, results, CLASSES), score(truths, [found[:0] for found in results], CLASSES)
    assert (nothing.figures["AP"], paired_loss(some, nothing, 0).value) == (0, some.ap)
    assert score([Objects.from_rows([])], results[:1], CLASSES).figures["AP"] is None


def test_the_interval_is_paired_seeded_and_narrows_with_more_images():
    few, many = ([score(*scenes(0, count, noise), CLASSES) for noise in (2, 10)] for count in (20, 200))
    assert paired_loss(few[0], few[0], 1).interval == (0, 0)
    assert paired_loss(*few, 1) == paired_loss(*few, 1) != paired_loss(*few, 2)
    low, high = (loss := paired_loss(*many, 1)).interval
    assert 0 < low < many[0].ap - many[1].ap < high
    assert loss.error < paired_loss(*few, 1).error / 2
