import numpy as np
import onnx
import pytest

from quant.errors import ConfigError
from quant.intake.subject import open_subject
from tests.support import DEMO_MODEL, write_model

BOXES = """m (float[1, 3, {0}, {0}] x) => (float[5, 4] boxes, float[5] scores, int64[5] labels) {{
    boxes = Identity(b) scores = Identity(s) labels = Identity(l)
}}"""


def test_the_only_family_that_fits_is_used_and_named():
    subject = open_subject(DEMO_MODEL, None)
    assert subject.config.postprocess.decoder == "yolov4"
    assert "fit only yolov4" in subject.notes[0]


@pytest.mark.parametrize(
    ("side", "families"),
    [(300, "ssd-mobilenet, torchvision-ssd, boxes"), (320, "torchvision-ssd, ssd-mobilenet, boxes")],
)
def test_several_families_are_listed_with_the_likeliest_first(side, families, tmp_path):
    constants = {"b": np.ones((5, 4), np.float32), "s": np.ones(5, np.float32), "l": np.arange(5)}
    with pytest.raises(ConfigError, match=f"--config: {families}"):
        open_subject(write_model(tmp_path / "m.onnx", BOXES.format(side), **constants), None)


def test_no_family_fits(tmp_path):
    with pytest.raises(ConfigError, match=r"no bundled family.*yolov5"):
        open_subject(write_model(tmp_path / "m.onnx", "m (float[2] x) => (float[2] y) { y = Neg(x) }"), None)


@pytest.mark.parametrize(
    ("stored", "names"), [("{1: 'b', 0: 'a'}", ("a", "b")), ("['a']", ("a",)), ("list('ab')", None), ("{3: 'a'}", None)]
)
def test_class_names_are_read_from_the_model_as_a_literal(stored, names, tmp_path):
    onnx.helper.set_model_props(model := onnx.load(DEMO_MODEL), {"names": stored})
    onnx.save(model, tmp_path / "m.onnx")
    assert open_subject(tmp_path / "m.onnx", "yolov4").class_names == names
