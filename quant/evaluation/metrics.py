"""COCO's box metrics, by pycocotools."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from quant.arrays import Array
from quant.data.dataset import Objects
from quant.detection.detections import Detections
from quant.evaluation.matching import SparseEvaluation

FIGURES = ("AP", "AP50", "AP75", "AP_small", "AP_medium", "AP_large")
FIGURES += ("AR1", "AR10", "AR100", "AR_small", "AR_medium", "AR_large")  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Matches:
    """One class's detections, best first: their `images`, and at each IoU threshold the `hits` and the `misses`."""

    images: Array
    hits: Array
    misses: Array
    objects: Array
    """The class's objects in each image."""


@dataclass(frozen=True, eq=False)
class Score:
    """A figure is None where the data has no such objects. `classes` and `matches` are by category position."""

    figures: dict[str, float | None]
    classes: dict[int, float]
    matches: dict[int, Matches]

    @property
    def ap(self) -> float:
        return self.figures["AP"] or 0.0


def _as_coco(images: int, categories: Sequence[int], annotations: list[dict[str, Any]]) -> COCO:
    # pycocotools takes a match with id 0 for no match.
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    coco = COCO()
    lists = {"images": range(images), "categories": categories}
    coco.dataset = {name: [{"id": key} for key in keys] for name, keys in lists.items()} | {"annotations": annotations}
    coco.createIndex()
    return coco


def _matches(evaluation: COCOeval, images: int) -> dict[int, Matches]:
    entries = defaultdict(list)
    for entry in filter(None, evaluation.evalImgs):
        if entry["aRng"] == evaluation.params.areaRng[0]:
            entries[int(entry["category_id"])].append(entry)
    found = {}
    for category, own in entries.items():
        order = np.argsort(-np.concatenate([entry["dtScores"] for entry in own]), kind="stable")
        matched, ignored = (np.concatenate([e[key] for e in own], 1)[:, order] > 0 for key in ("dtMatches", "dtIgnore"))
        ids = [entry["image_id"] for entry in own]
        objects = np.bincount(ids, [len(entry["gtIgnore"]) - sum(entry["gtIgnore"]) for entry in own], images)
        owners = np.repeat(ids, [len(entry["dtScores"]) for entry in own])[order]
        found[category] = Matches(owners, matched & ~ignored, ~matched & ~ignored, objects)
    return found


def score(truths: Sequence[Objects], results: Sequence[Detections], classes: Mapping[int, int]) -> Score:
    """Score each image's detections against its objects. `classes` maps labels to category positions."""
    objects = [
        {"image_id": image, "category_id": category, "bbox": box, "iscrowd": int(crowd), "area": area}
        for image, truth in enumerate(truths)
        for box, category, crowd, area in zip(
            truth.xywh.tolist(), truth.categories.tolist(), truth.crowd, truth.area.tolist(), strict=True
        )
    ]
    present = sorted({entry["category_id"] for entry in objects if not entry["iscrowd"]})
    if not present:
        return Score(dict.fromkeys(FIGURES), {}, {})
    detections = [
        {"image_id": image, "category_id": classes[label], "bbox": box, "score": value, "area": box[2] * box[3]}
        for image, found in enumerate(results)
        for box, value, label in zip(found.xywh.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True)
        if label in classes
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = SparseEvaluation(*(_as_coco(len(truths), present, rows) for rows in (objects, detections)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    figures = {
        name: float(value) if value >= 0 else None for name, value in zip(FIGURES, evaluation.stats, strict=True)
    }
    by_class = evaluation.eval["precision"][..., 0, -1].mean((0, 1)).tolist()
    return Score(figures, dict(zip(present, by_class, strict=True)), _matches(evaluation, len(truths)))
