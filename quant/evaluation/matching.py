"""pycocotools' evaluation, with its matching loop run only on boxes that overlap.

That loop is Python, and tries each detection on each object of its image and class, at ten thresholds and in four
ranges of area. A pair that overlaps less than the lowest threshold never matches, so the boxes fall into small
clusters that cannot affect each other.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pycocotools.cocoeval import COCOeval

from quant.arrays import Array

Record = dict[str, Any]
"""An annotation, or the result for one image, class and range, as pycocotools keeps them."""


def _clusters(overlaps: Array) -> list[tuple[list[int], list[int]]]:
    """List the rows and columns of each connected part of a (detections, objects) table."""
    parts: dict[int, tuple[set[int], set[int]]] = {}  # By column.
    owners: dict[int, int] = {}  # A column of each row.
    for row, column in np.argwhere(overlaps).tolist():
        part = parts.setdefault(column, (set(), {column}))
        part[0].add(row)
        if (other := parts[owners.setdefault(row, column)]) is not part:
            parts.update(dict.fromkeys(columns := part[1] | other[1], (part[0] | other[0], columns)))
    return [(sorted(rows), sorted(columns)) for column, (rows, columns) in parts.items() if column == min(columns)]


class SparseEvaluation(COCOeval):  # type: ignore[misc]
    def evaluate(self) -> None:
        self._prepare()
        self._paramsEval = settings = self.params
        self._cluster = COCOeval(iouType="bbox")
        results = {pair: self._evaluate_pair(*pair) for pair in self._gts.keys() | self._dts.keys()}
        self.evalImgs = [
            results[image, category][number] if (image, category) in results else None
            for category in settings.catIds
            for number in range(len(settings.areaRng))
            for image in settings.imgIds
        ]

    def _match(self, found: list[Record], objects: list[Record], ious: Array, ignored: Array) -> Iterator[Array]:
        """For each range of area, give the id that each detection matches at each threshold, or 0."""
        self._cluster._dts, self._cluster._gts, self._cluster.ious = ({(0, 0): x} for x in (found, objects, ious))
        # The range matters only where it sets some of the objects behind the others.
        known: dict[tuple[bool, ...], Array] = {}
        for areas, flags in zip(self.params.areaRng, ignored.tolist(), strict=True):
            if (key := tuple(flags) if len(set(flags)) > 1 else ()) not in known:
                known[key] = self._cluster.evaluateImg(0, 0, areas, len(found))["dtMatches"]
            yield known[key]

    def _evaluate_pair(self, image: int, category: int) -> list[Record]:
        """Give one result for each range of area."""
        settings, objects = self.params, self._gts[image, category]
        found = sorted(self._dts[image, category], key=lambda entry: -entry["score"])[: settings.maxDets[-1]]
        low, high = np.array(settings.areaRng).T[..., None]
        areas = np.array([entry["area"] for entry in (*objects, *found)])
        ignored, excused = np.split((areas < low) | (areas > high), [len(objects)], 1)
        ignored |= np.array([entry["ignore"] for entry in objects], bool)
        excused = excused[:, None].repeat(len(settings.iouThrs), 1)
        ids = np.zeros(excused.shape, int)
        if found and objects:
            ious = self.computeIoU(image, category)
            for rows, columns in _clusters(ious >= settings.iouThrs[0]):
                cluster = [found[row] for row in rows], [objects[column] for column in columns], ious[rows][:, columns]
                ids[..., rows] = list(self._match(*cluster, ignored[:, columns]))
            # A match counts as its object does. Ids ascend.
            places = np.searchsorted([entry["id"] for entry in objects], ids)
            excused = np.where(ids, np.take_along_axis(ignored[:, None], places, 2), excused)
        common = {"image_id": image, "category_id": category, "dtScores": [entry["score"] for entry in found]}
        return [
            common | dict(zip(("aRng", "dtMatches", "dtIgnore", "gtIgnore"), parts, strict=True))
            for parts in zip(settings.areaRng, ids > 0, excused, ignored, strict=True)
        ]
