import numpy as np
import pytest

import quant
from quant.config.load import load_config
from tests.support import DEMO_MODEL, write_model, write_text


@pytest.mark.parametrize(
    ("model", "family", "trained"),
    [
        ("yolov4_tiny_nhwc", "yolov4-tiny", True),
        ("yolov5n", "yolov5", True),
        ("yolov5n_mish", "yolov5", True),
        ("yolov5n_dynamic", "yolov5", True),
        ("yolov8n_w8", "yolov8", True),
        ("yolox_nano", "yolox", True),
        ("picodet_s_320", "picodet", True),
        ("ssd_mobilenet_v1_w8_nms", "ssd-mobilenet", True),
        ("ssdlite320_torchvision", "torchvision-ssd", False),
        ("detectron2_faster_rcnn", "detectron2", False),
    ],
)
def test_the_starter_config_of_a_real_model_works(model, family, trained, shared, tmp_path):
    path = shared / f"models/{model}.onnx"
    assert quant.inspect(path, tmp_path / "starter.yaml").families[0] == family
    (result,) = quant.detect(path, tmp_path / "starter.yaml", shared / "coco/train2017/000000000036.jpg")
    assert "person" in result.names or not trained


def test_what_is_printed(cli):
    code, out, _ = cli("inspect", DEMO_MODEL, "--nodes")
    assert code == 0
    assert all(words in out for words in ("416, 416, 3]", "family: yolov4\n", "mish", "Sigmoid", "decoder: yolov4"))


def test_a_quantized_model_is_said_to_be(cli, tuned):
    code, out, _ = cli("inspect", tuned)
    assert code == 0
    assert "already quantized" in out


def test_a_stranger_gets_names_for_its_nodes_and_a_general_config(tmp_path):
    graph = "m (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { a = Conv(x, w) y = Conv(a, w) }"
    model = write_model(tmp_path / "m.onnx", graph, w=np.ones((3, 3, 1, 1), np.float32))
    found = quant.inspect(model, tmp_path / "starter.yaml")
    assert found.families == []
    assert len({name for name, _ in found.nodes if name}) == 2
    assert load_config(tmp_path / "starter.yaml").postprocess.decoder == "boxes"


def test_a_users_config_is_not_replaced(tmp_path):
    with pytest.raises(quant.QuantError, match="exists already"):
        quant.inspect(DEMO_MODEL, mine := write_text(tmp_path / "mine.yaml", "mine"))
    assert mine.read_text() == "mine"
