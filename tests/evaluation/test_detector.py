import json
from dataclasses import replace

import numpy as np
import pytest

from quant.cache import Cache
from quant.config.load import load_config
from quant.data.dataset import Image
from quant.evaluation.detector import Detector
from quant.evaluation.metrics import score
from quant.evaluation.passes import detect_all


def with_postprocess(config, **changes):
    return config.model_copy(update={"postprocess": config.postprocess.model_copy(update=changes)})


@pytest.mark.parametrize("number", range(3))
def test_detections_match_the_model_zoos_code(number, shared):
    reference = json.loads((shared / "reference/yolov4_postprocess.json").read_text())
    case = reference["cases"][number]
    expected, method = case.pop("detections"), {"nms": "hard", "soft-nms": "soft"}[case.pop("method")]
    config = with_postprocess(load_config("yolov4-tiny"), nms=method, **case)
    images = [Image(shared / "coco/val2017" / name) for name in expected]
    results = detect_all(Detector((shared / reference["model"]).read_bytes(), config), images, Cache(), "")
    for found, rows in zip(results, expected.values(), strict=True):
        ours, theirs = np.c_[found.xyxy, found.scores, found.labels], np.reshape(rows, (-1, 6))
        ours, theirs = (table[np.lexsort((table[:, :4].sum(1), table[:, 5]))] for table in (ours, theirs))
        np.testing.assert_allclose(ours[:, :4], theirs[:, :4], atol=0.01)
        np.testing.assert_allclose(ours[:, 4:], theirs[:, 4:], atol=1e-4)


def test_detectron2_finds_nothing_in_a_flat_image(shared):
    detector = Detector((shared / "models/detectron2_faster_rcnn.onnx").read_bytes(), load_config("detectron2"))
    assert [len(found) for found in detector.candidates([np.full((320, 480, 3), 114, np.uint8)])] == [0]


def test_the_demo_model_finds_its_shapes(demo_detector, demo_images):
    results = detect_all(demo_detector, demo_images, Cache(), "")
    assert score([image.objects for image in demo_images], results, {0: 0, 1: 1, 2: 2}).figures["AP50"] > 0.7


def test_detections_are_cached_by_content_and_settings(demo_detector, demo_images, tmp_path):
    cache, images = Cache(tmp_path), demo_images[:2]
    first = detect_all(demo_detector, images, cache, "")
    moved = [replace(image, path=tmp_path / "absent.jpg") for image in images]
    for one, other in zip(first, detect_all(demo_detector, moved, cache, ""), strict=True):
        np.testing.assert_equal(vars(one), vars(other))
    fewer = replace(demo_detector, config=with_postprocess(demo_detector.config, max_detections=1))
    assert [len(found) for found in detect_all(fewer, images, cache, "")] == [1, 1]
