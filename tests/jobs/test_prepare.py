import numpy as np
import pytest

from quant.runtime import Session
from tests.support import contents, write_model


@pytest.fixture
def model(tmp_path):
    graph = "m (float[2] x) => (float[2] y, float[2] size) { size = Add(c, c) y = Mul(x, size) }"
    return write_model(tmp_path / "m.onnx", graph, c=np.float32([1, 2]))


@pytest.mark.parametrize(
    ("edits", "names", "reported"),
    [
        ([], ["y", "size"], True),
        (["--drop_unused"], ["y"], False),
        (["--drop=size", "--rename", "y=boxes"], ["boxes"], False),
    ],
)
def test_outputs_change_only_on_request(edits, names, reported, cli, model, tmp_path):
    code, out, _ = cli("prepare", model, tmp_path / "out.onnx", *edits)
    session = Session((tmp_path / "out.onnx").read_bytes())
    assert (code, [port.name for port in session.outputs]) == (0, names)
    assert session.run({"x": np.float32([3, 5])})[0].tolist() == [6, 20]
    assert ("'size' does not depend on the pixels" in out) == reported


@pytest.mark.parametrize(
    ("output", "edits", "words"), [("m.onnx", [], "replace an input"), ("out.onnx", ["--drop=sise"], "'size'")]
)
def test_a_refusal_writes_nothing(output, edits, words, cli, model, tmp_path):
    before = contents(tmp_path)
    code, _, err = cli("prepare", model, tmp_path / output, *edits)
    assert (code, contents(tmp_path)) == (2, before)
    assert words in err
