import json
from pathlib import Path

import onnx
import pytest

import quant
from quant.files import sha256
from quant.runtime import VERSION
from tests.support import DEMO_MODEL, write_model


def tensors(folder, kind):
    return {x.name: onnx.numpy_helper.to_array(x) for x in map(onnx.load_tensor, sorted(folder.glob(f"{kind}_*.pb")))}


def test_several_inputs_and_outputs_get_tagged_sets(cli, tmp_path):
    graph = "m (float[N, 5] x, int64[2] n) => (float[N, 5] y, int64[2] k) { y = Neg(x) k = Add(n, n) }"
    model = write_model(tmp_path / "m.onnx", graph)
    assert cli("test-data", input_model=model, output_dir=tmp_path / "sets", count=2)[0] == 0
    first, second = (tmp_path / f"sets/test_data_set_{number}" for number in range(2))
    inputs, outputs, tags = (
        tensors(first, "input"),
        tensors(first, "output"),
        json.loads((first / "tags.json").read_text()),
    )
    assert (list(inputs), list(outputs)) == (["x", "n"], ["y", "k"])
    assert (outputs["y"] == -inputs["x"]).all()
    assert (tensors(second, "input")["x"] != inputs["x"]).any()
    assert (tags["model_sha256"], tags["onnxruntime"]) == (sha256(model.read_bytes()), VERSION)
    assert isinstance(tags["avx512_vnni"], bool) and tags["cpu"]


def test_an_fp32_detector_gets_sets_from_images_in_the_current_folder(shapes, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder,) = quant.write_test_data(DEMO_MODEL, ".", config=config, data_path=shapes)
    assert max(head[..., 4].max() for head in tensors(folder, "output").values()) > 0.5
    assert {path.name for path in Path().iterdir()} == {DEMO_MODEL.name, "test_data_set_0"}
    assert quant.verify(".").outcome == "match"


def test_a_config_without_images_is_refused(config, tmp_path):
    with pytest.raises(quant.QuantError, match="--data_path"):
        quant.write_test_data(DEMO_MODEL, tmp_path / "sets", config=config)
    assert not any(tmp_path.iterdir())
