"""Real exports, and the QDQ form in another runtime."""

import numpy as np
import pytest

from quant.cache import Cache
from quant.data.images import read_bgr
from quant.demo.inputs import demo_inputs
from quant.detection.decoders import family_of
from quant.detection.nms import suppress
from quant.evaluation.detector import Detector
from quant.evaluation.movement import LOST, distances
from quant.intake.splits import sample_images
from quant.intake.subject import open_subject
from quant.quantizer.backend import analyse, calibrate
from quant.runtime import Session
from tests.graphs import ops


def quantize(path, config, data, framework="onnxrt_qlinearops"):
    subject, images = open_subject(path, config), sample_images(data, 4, 0)
    config = subject.config.model_copy(
        update={"model": subject.config.model.model_copy(update={"framework": framework})}
    )
    backend = calibrate(analyse(subject.detector.model, config), subject.feeder(), images, Cache())
    return subject, images, backend.build(backend.first_plan())


def assert_mostly_integer_with_the_same_ports(original, result):
    before, after = Session(original), Session(result)
    assert ops(result)["Conv"] <= 0.2 * ops(original)["Conv"]
    assert after.inputs == before.inputs
    assert [(port.name, port.dtype) for port in after.outputs] == [(port.name, port.dtype) for port in before.outputs]


@pytest.mark.parametrize(
    ("name", "config"), [("ssdlite320_torchvision", "torchvision-ssd"), ("detectron2_faster_rcnn", "detectron2")]
)
def test_exports_with_nms_inside(shared, name, config):
    subject, images, result = quantize(shared / f"models/{name}.onnx", config, shared / "coco")
    assert_mostly_integer_with_the_same_ports(subject.detector.model, result)
    before, after = subject.detector, Detector(result, subject.config)
    for picture in (read_bgr(images[0]), np.full((320, 480, 3), 128, np.uint8)):
        (exact,), (rounded,) = before.candidates([picture]), after.candidates([picture])
        assert rounded.scores.max(initial=0) == pytest.approx(exact.scores.max(initial=0), abs=0.1)


def test_a_dynamic_yolov5_stays_dynamic(shared):
    subject, images, result = quantize(shared / "models/yolov5n_dynamic.onnx", "yolov5", shared / "coco")
    assert_mostly_integer_with_the_same_ports(subject.detector.model, result)
    assert not ops(result)["ScatterND"]
    crops = [subject.detector.feeder.feed([read_bgr(image)])[0] for image in images[:2]]
    feed = {name: np.concatenate([crop[name][..., 160:480, 80:560] for crop in crops]) for name in crops[0]}
    exact, rounded = (session.run(feed)[0] for session in (subject.detector.session, Session(result)))
    confident = exact[..., 4] > 0.25
    assert rounded.shape == exact.shape == (2, 9450, 85)
    assert np.median(np.abs(exact - rounded)[confident][:, :4]) < 3
    assert np.abs(exact - rounded)[confident][:, 4].mean() < 0.1


@pytest.mark.parametrize("name", ["demo", "yolov5n_mish", "yolov5n"])
def test_openvino_detects_what_onnxruntime_does(name, request, tmp_path, monkeypatch):
    monkeypatch.setenv("CI", "true")  # Switches its telemetry off.
    openvino = pytest.importorskip("openvino")
    if name == "demo":
        inputs = demo_inputs(tmp_path)
    else:
        shared = request.getfixturevalue("shared")
        inputs = shared / f"models/{name}.onnx", "yolov5", shared / "coco"
    subject, images, result = quantize(*inputs, "onnxrt_qdq")
    core, feeder, settings, session = openvino.Core(), subject.feeder(), subject.config.postprocess, Session(result)
    compiled = core.compile_model(core.read_model(result), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    shifts = []
    for image in images:
        feed = feeder.feed([read_bgr(image)])[0]
        runs = (session.run(feed), list(compiled(feed).to_tuple()))
        both = [family_of(settings).decode(outputs, feeder.size, settings) for outputs in runs]
        for one, other in (both, both[::-1]):
            found = suppress(one, settings)
            shifts += [*distances(found[found.scores > 0.4], other)]
    assert np.mean(shifts) < 0.02
    assert max(shifts) < LOST
