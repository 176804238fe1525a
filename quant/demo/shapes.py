"""A generated, labelled data set of coloured shapes, in COCO's layout."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

CLASSES = ("circle", "square", "triangle")
_CORNERS = (48, 4, 3)

Scene = tuple[NDArray[np.uint8], list[tuple[int, int, int, int, int]]]


def draw_scene(random: np.random.Generator, width: int, height: int) -> Scene:
    """Return an image and its objects, each as (class index, x, y, width, height) in pixels."""
    clouds = random.integers(30, 226, (3, 4, 3), dtype=np.uint8)
    image = np.asarray(cv2.resize(clouds, (width, height)), np.uint8)
    for _ in range(random.integers(6)):
        x1, x2, y1, y2 = random.integers(0, (width, width, height, height)).tolist()
        cv2.line(image, (x1, y1), (x2, y2), random.integers(0, 256, 3).tolist(), 2, cv2.LINE_AA)

    objects: list[tuple[int, int, int, int, int]] = []
    for _ in range(random.integers(3, 10)):
        label = int(random.integers(len(CLASSES)))
        radius = np.exp(random.uniform(np.log(12), np.log(min(100, 0.4 * min(width, height)))))
        centre = random.uniform(radius, (width - radius - 1, height - radius - 1))
        angles = random.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, _CORNERS[label], endpoint=False)
        outline = np.rint(centre + radius * np.c_[np.cos(angles), np.sin(angles)]).astype(np.int32)
        x, y, w, h = cv2.boundingRect(outline)
        if any(x < ox + ow and ox < x + w and y < oy + oh and oy < y + h for _, ox, oy, ow, oh in objects):
            continue
        colour = (image[y + h // 2, x + w // 2] + random.integers(60, 196, 3)) % 256
        cv2.fillPoly(image, [outline], colour.tolist(), cv2.LINE_AA)
        objects.append((label, x, y, w, h))
    grain = random.integers(-6, 7, image.shape, dtype=np.int16)
    return np.clip(image + grain, 0, 255).astype(np.uint8), objects


def write_dataset(root: Path, train: int = 64, val: int = 450, seed: int = 0) -> None:
    """Write train2017, val2017 and their annotations under `root`."""
    random = np.random.default_rng(seed)
    (root / "annotations").mkdir(parents=True, exist_ok=True)
    for split, count in (("train2017", train), ("val2017", val)):
        (root / split).mkdir(exist_ok=True)
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id in range(1, count + 1):
            width, height = ((480, 360), (360, 480), (416, 416))[random.integers(3)]
            image, objects = draw_scene(random, width, height)
            name = f"{image_id:012}.jpg"
            (root / split / name).write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
            images.append({"id": image_id, "file_name": name, "width": width, "height": height})
            for label, *box in objects:
                ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": label + 1}
                annotations.append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
        categories = [{"id": index, "name": name} for index, name in enumerate(CLASSES, 1)]
        document = {"images": images, "annotations": annotations, "categories": categories}
        (root / "annotations" / f"instances_{split}.json").write_text(json.dumps(document), encoding="utf-8")
