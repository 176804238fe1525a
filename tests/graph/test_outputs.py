import numpy as np
import pytest

from quant.errors import ModelError
from quant.graph.outputs import edit_outputs, spare_outputs
from quant.graph.prepare import prepare
from quant.runtime import Session
from tests.graphs import content_of, model, noise, ops

TEXT = "raw = Conv(x, w4x3x1x1) s = Sigmoid(raw) y = Reshape(s, $[1,4,-1]) size = Shape(x) mask = Conv(x, w1x3x1x1)"


@pytest.fixture(params=["float[1,3,8,8] x", "float[1,3,H,W] x"])
def graph(request):
    return prepare(model(TEXT, request.param, "y, raw, size, mask")).graph


def test_constants_and_raw_heads_are_spare(graph):
    spare = spare_outputs(graph)
    assert spare.keys() == {"raw", "size"}
    assert "'y'" in spare["raw"]


def test_dropping_and_renaming(graph):
    edited = edit_outputs(graph, ["mask", "y"], {"raw": "head", "size": "sides"})
    before, after = Session(content_of(graph)), Session(content_of(edited))
    assert [port.name for port in after.outputs] == ["head", "sides"]
    assert (ops(edited)["Conv"], ops(edited)["Sigmoid"]) == (1, 0)
    np.testing.assert_equal(after.run(feed := noise(before.inputs)), before.run(feed)[1:3])


@pytest.mark.parametrize(
    ("drop", "rename", "message"),
    [
        (["masks"], {}, "nearest are 'mask'"),
        (["y", "raw", "size", "mask"], {}, "with none"),
        ([], {"y": "x"}, "in use"),
        ([], {"y": "a", "raw": "a"}, "in use"),
        ([], {"y": ""}, "empty"),
    ],
)
def test_impossible_edits(graph, drop, rename, message):
    with pytest.raises(ModelError, match=message):
        edit_outputs(graph, drop, rename)


def test_raw_heads_are_found_behind_slice_assignments(shared):
    graph = prepare((shared / "models/yolov5n_dynamic.onnx").read_bytes()).graph
    assert spare_outputs(graph).keys() == {"347", "655", "963"}
