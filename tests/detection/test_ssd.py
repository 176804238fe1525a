import itertools
import math

import numpy as np
import onnx
import pytest

from quant.config.load import load_config
from quant.config.processing import DefaultBoxes
from quant.detection.decoders import ssd
from quant.detection.detections import corners
from quant.runtime import Session, random_feed


def test_ssd300_has_its_published_boxes():
    boxes = ssd.default_boxes(load_config("ssd300-heads").postprocess.default_boxes, (300, 300))
    assert len(boxes) == 8732
    np.testing.assert_allclose(boxes[[0, -1]], [[4, 4, 21, 21], [150, 150, 261 / math.sqrt(2), 300]])


def test_default_boxes_equal_those_in_torchvisions_export(shared):
    model = onnx.load(shared / "models/ssdlite320_torchvision.onnx")
    last = [node for node in model.graph.node if node.name.startswith("/anchor_generator/Concat")][-1]
    model.graph.output.append(onnx.ValueInfoProto(name=last.output[0]))
    session = Session(model.SerializeToString())
    boxes = ssd.default_boxes(load_config("ssdlite-heads").postprocess.default_boxes, (320, 320))
    np.testing.assert_allclose(
        corners(boxes[:, :2], boxes[:, 2:]), session.run(random_feed(session.inputs))[-1], atol=1e-3
    )


@pytest.mark.parametrize("steps", [None, [30, 70]])
@pytest.mark.parametrize("size", [(100, 100), (100, 160)])
def test_default_boxes_equal_a_plain_loop(steps, size):
    maps, ratios, scales, expected = [(3, 5), (1, 2)], [[2], [2, 3]], [0.2, 0.7, 1.1], []
    for level, (rows, columns) in enumerate(maps):
        scale, between = scales[level], math.sqrt(scales[level] * scales[level + 1])
        shapes = [(scale, scale), (between, between)]
        for root in map(math.sqrt, ratios[level]):
            shapes += [(scale * root, scale / root), (scale / root, scale * root)]
        step_x, step_y = (steps[level],) * 2 if steps else (size[1] / columns, size[0] / rows)
        for y, x, (w, h) in itertools.product(range(rows), range(columns), shapes):
            expected.append([(x + 0.5) * step_x, (y + 0.5) * step_y, min(w, 1) * size[1], min(h, 1) * size[0]])
    settings = DefaultBoxes(feature_maps=maps, aspect_ratios=ratios, scales=scales, steps=steps)
    np.testing.assert_allclose(ssd.default_boxes(settings, size), expected)


@pytest.mark.parametrize(("labels", "label"), [("category_id", 2), ("index", 1)])
@pytest.mark.parametrize("order", [1, -1])
def test_raw_heads(labels, label, order):
    settings = load_config("ssd300-heads").postprocess.model_copy(update={"labels": labels})
    regression, logits = np.zeros((1, 8732, 4)), np.zeros((1, 8732, 3))
    regression[0, 0], logits[0, 0] = [10, 0, 5 * math.log(2), 0], np.log([0.6, 0.1, 0.3])
    outputs = [regression, logits][::order]
    found = ssd.decode(outputs, (300, 300), settings)
    np.testing.assert_allclose([*found.xyxy[0], found.scores[0], found.labels[0]], [4, -6.5, 46, 14.5, 0.3, label])
    assert ssd.fits((1, 3, 300, 300), [x.shape for x in outputs], (300, 300), settings)
