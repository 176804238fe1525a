"""Small data sets and detections that tests share."""

import json

import numpy as np
import PIL.Image

from quant.detection.detections import Detections


def write_image(path, width=40, height=20, **options):
    """Write seeded noise, in the format of the suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)).save(path, **options)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_json(path, document):
    return write_text(path, json.dumps(document))


def coco_document(file_name="a.jpg"):
    """One 40 x 20 image with one dog, the second of two classes."""
    return {
        "images": [{"id": 1, "file_name": file_name, "width": 40, "height": 20}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 2, "bbox": [10, 5, 20, 10], "area": 200, "iscrowd": 0}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    }


def detections(xywh, scores, labels):
    boxes = np.array(xywh, np.float64).reshape(-1, 4)
    xyxy = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]
    return Detections(xyxy, np.array(scores, np.float64), np.array(labels, np.int64))
