import json

import numpy as np
import onnx
import pytest

import quant
from tests.support import write_model


@pytest.fixture
def plain(tmp_path):
    """A folder with a small float model of two inputs and two outputs, and one tagged set."""
    graph = """m (float[1, 4] a, float[1, 4] b) => (float[1, 4] gap, int64[1, 1] best) {
        gap = Sub(a, b)
        best = ArgMax<axis = 1>(gap)
    }"""
    quant.write_test_data(write_model(tmp_path / "m.onnx", graph), tmp_path / "plain")
    return tmp_path / "plain"


@pytest.fixture
def alter():
    """Add to the first value of a stored tensor."""

    def add(path, amount):
        values = onnx.numpy_helper.to_array(tensor := onnx.load_tensor(path)).copy()
        values.flat[0] += np.asarray(amount, values.dtype)
        onnx.save_tensor(onnx.numpy_helper.from_array(values, tensor.name), path)

    return add


@pytest.fixture
def retag():
    def change(folder, **tags):
        (folder / "tags.json").write_text(json.dumps(json.loads((folder / "tags.json").read_text()) | tags))

    return change
