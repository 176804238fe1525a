"""Small data sets and detections that tests share."""

import json
import platform
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import PIL.Image
import pytest
import yaml

from quant.detection.detections import Detections

ROOT = Path(__file__).resolve().parents[1]
DEMO_MODEL, DEMO_CONFIG = ROOT / "quant/demo/shapes_yolov4.onnx", ROOT / "quant/demo/demo.yaml"
needs_qemu = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64 on an x86-64 machine"
)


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


def write_config(path, base=DEMO_CONFIG, **sections):
    """Write `base` for a short run: one trial, one timed run and a goal that is easy. `sections` replace keys."""
    document = yaml.safe_load(base.read_text(encoding="utf-8"))
    short = {
        "evaluation": {"performance": {"warmup": 0, "iteration": 1}},
        "tuning": {"accuracy_criterion": {"absolute": 0.2}, "exit_policy": {"max_trials": 1}},
    }
    for name, keys in (*short.items(), *sections.items()):
        document[name] = document.get(name, {}) | keys
    return write_text(path, yaml.safe_dump(document))


def write_model(path, text, **constants):
    """Write a graph given in ONNX's text syntax, with `constants` as its initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def contents(folder):
    """Map all that is under `folder`, hidden or not, to its bytes, or to None for a folder."""
    return {str(x.relative_to(folder)): x.read_bytes() if x.is_file() else None for x in folder.rglob("*")}
