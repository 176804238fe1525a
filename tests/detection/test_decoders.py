"""Each family's outputs hold one object of class 1, placed by hand, on an input that is not square."""

import itertools
import math

import numpy as np
import pytest

from quant.config.load import bundled, load_config
from quant.config.processing import Postprocess
from quant.detection.decoders import boxes, family_of
from quant.errors import ConfigError
from quant.runtime import Session, random_feed

SIZE = (64, 128)
CELLS = 8 * 16 + 4 * 8 + 2 * 4
CELL = 8 * 16 + 1 * 8 + 2  # Stride 16, row 1, column 2: its centre is at (40, 24).
CONFIGS = {name: load_config(name) for name in bundled()}


def logit(p):
    return np.log(np.divide(p, np.subtract(1, p)))


def table(rows, at, values, fill=0.0):
    result = np.full((1, rows, len(values)), fill, np.float32)
    result[0, at] = values
    return result


def heads(values, fill, strides=(8, 16, 32)):
    """As (1, rows, columns, 3, fields), with the object in the third anchor of that cell."""
    result = [np.full((1, SIZE[0] // s, SIZE[1] // s, 3, len(values)), fill, np.float32) for s in strides]
    result[strides.index(16)][0, 1, 2, 2] = values
    return result


def nchw(arrays):
    return [x.reshape(*x.shape[:3], -1).transpose(0, 3, 1, 2) for x in arrays]


def picodet():
    reach = np.where(np.eye(8)[[1, 0, 3, 2]], 50, 0).ravel()
    scores, logits = table(CELLS + 2, CELL, [0.1, 0.4]), table(CELLS + 2, CELL, reach)
    return [part for whole in (scores, logits) for part in np.split(whole, [128, 160, 168], 1)]


SCORES = [0.8, 0.1, 0.5]
V4 = [logit(0.75), 0, math.log(2), 0]
V5 = [0.75, 0.5, 0.25, 0.5, *SCORES]
V5_RAW = [x.transpose(0, 3, 1, 2, 4) for x in heads(logit(V5), -20)]
V5_ROWS = table(3 * CELLS, 5, [40, 24, 10, 20, *SCORES])
V8 = table(CELLS, CELL, [40, 24, 10, 20, 0.1, 0.4])
DENSE = {
    "yolov4": ("yolov4", heads(V4 + SCORES, 0), [44.4, 24, 144, 146]),
    "yolov4, coarsest first": ("yolov4", heads(V4 + SCORES, 0)[::-1], [44.4, 24, 144, 146]),
    "yolov4-tiny": ("yolov4-tiny", heads(V4 + SCORES, 0, (16, 32)), [44.2, 24, 162, 82]),
    "darknet": ("darknet", nchw(heads([*V4, *logit(SCORES)], -20)), [44.4, 24, 144, 146]),
    "darknet tiny": ("darknet", nchw(heads([*V4, *logit(SCORES)], -20, (32, 16))), [44.2, 24, 162, 82]),
    "yolov5": ("yolov5", [V5_ROWS], [40, 24, 10, 20]),
    "yolov5 behind raw heads": ("yolov5", [*V5_RAW, V5_ROWS], [40, 24, 10, 20]),
    "yolov5 raw": ("yolov5", V5_RAW, [48, 24, 59 / 4, 119]),
    "yolov5 raw nchw": ("yolov5", nchw(heads(logit(V5), -20)), [48, 24, 59 / 4, 119]),
    "yolov5 raw after sigmoid": ("yolov5", nchw(heads(V5, 0)), [48, 24, 59 / 4, 119]),
    "yolov8": ("yolov8", [V8.transpose(0, 2, 1)], [40, 24, 10, 20]),
    "yolox": ("yolox", [table(CELLS, CELL, [0.25, 0.5, math.log(2), 0, *SCORES])], [36, 24, 32, 16]),
    "picodet": ("picodet", picodet(), [56, 40, 64, 32]),
}


def decode(name, outputs):
    settings = CONFIGS[name].postprocess
    return family_of(settings).decode(outputs, SIZE, settings)


def fitting(input_shape, outputs, size):
    shapes, settings = [x.shape for x in outputs], {name: config.postprocess for name, config in CONFIGS.items()}
    return {name for name, own in settings.items() if family_of(own).fits(input_shape, shapes, size, own)}


@pytest.mark.parametrize("case", DENSE)
def test_dense_heads(case):
    name, outputs, cxcywh = DENSE[case]
    found = decode(name, outputs)
    np.testing.assert_allclose(np.c_[found.xyxy.reshape(-1, 2, 2).mean(1), found.xywh[:, 2:]], [cxcywh], rtol=1e-5)
    assert (found.scores.tolist(), found.labels.tolist(), found.class_count) == ([pytest.approx(0.4)], [1], 2)
    ambiguous = len(outputs) == 3 and outputs[0].ndim == 4
    assert fitting((1, 3, *SIZE), outputs, SIZE) == ({"darknet", "yolov5"} if ambiguous else {name})


@pytest.mark.parametrize("case", DENSE)
def test_dense_heads_with_nothing_in_them(case):
    name, outputs, _ = DENSE[case]
    assert len(decode(name, [np.full_like(x, x.min()) for x in outputs])) == 0


def test_transposed_yolov8():
    assert decode("yolov8", [V8]).xyxy.tolist() == [[35, 14, 45, 34]]


@pytest.mark.parametrize("name", CONFIGS)
def test_a_classifier_is_refused(name):
    outputs = [np.zeros((1, 1000), np.float32)]
    assert name not in fitting((1, 3, *SIZE), outputs, SIZE)
    with pytest.raises(ConfigError, match=r"the model gives \[\[1, 1000\]\]"):
        decode(name, outputs)


def test_anchors_must_fit_the_heads():
    with pytest.raises(ConfigError, match=r"anchors lists 3 heads.*has 2"):
        decode("yolov4", DENSE["yolov4-tiny"][1])


@pytest.mark.parametrize(("name", "message"), [(None, "names no family"), ("yolo8", "nearest is 'yolov8'")])
def test_unknown_decoders(name, message):
    with pytest.raises(ConfigError, match=message):
        family_of(Postprocess(decoder=name))


@pytest.mark.parametrize("count", [0, 1, 2, 4])
@pytest.mark.parametrize(("name", "batch"), [("detectron2", ()), ("boxes", ()), ("boxes", (1,))])
@pytest.mark.parametrize("label_type", [np.int64, np.float32])
def test_boxes_scores_and_labels_in_any_order(count, name, batch, label_type):
    shape, extra = (*batch, count), np.array([count] if batch else SIZE)
    parts = [np.full((*shape, 4), [1.0, 2, 30, 40]), np.full(shape, 0.5), np.full(shape, 3, label_type)]
    for order in itertools.permutations(parts):
        found = decode(name, [*order, extra])
        assert np.c_[found.xyxy, found.scores, found.labels].tolist() == [[1, 2, 30, 40, 0.5, 3]] * count
    assert fitting((3, *SIZE), parts, SIZE) == {"detectron2"}


@pytest.mark.parametrize(
    ("box_format", "units", "box"),
    [
        ("yxyx", "auto", [0.25, 0.125, 0.75, 0.5]),
        ("xywh", "auto", [16, 16, 48, 32]),
        ("cxcywh", "fraction", [0.3125, 0.5, 0.375, 0.5]),
    ],
)
def test_box_formats(box_format, units, box):
    outputs = [np.array([box], np.float32), np.array([0.5]), np.array([1])]
    found = boxes.decode(outputs, SIZE, Postprocess(box_format=box_format, box_units=units))
    assert found.xyxy.tolist() == [[16, 16, 64, 48]]


@pytest.mark.parametrize(
    ("model", "size", "names"),
    [
        ("yolov5n_dynamic", (320, 480), {"yolov5"}),
        ("yolox_nano", (416, 416), {"yolox"}),
        ("picodet_s_320", (320, 320), {"picodet"}),
        ("ssd_mobilenet_v1_w8_nms", (300, 300), {"boxes", "ssd-mobilenet", "torchvision-ssd"}),
        ("detectron2_faster_rcnn", (320, 480), {"detectron2"}),
    ],
)
def test_real_exports_fit_their_families(model, size, names, shared):
    session = Session((shared / f"models/{model}.onnx").read_bytes())
    feed = random_feed(session.inputs, size=size)
    assert fitting(next(iter(feed.values())).shape, session.run(feed), size) == names
