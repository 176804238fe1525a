import shutil

import numpy as np
import onnx
import pytest

import quant
from quant import pipeline
from quant.quantizer.writer import CPUS_KEY, VNNI_ONLY
from quant.zoo import replay, sets, verification
from quant.zoo.cpu import saturating_layers
from quant.zoo.replay import Replay, difference
from tests.support import needs_qemu, write_config, write_model

FORMS = {
    "QOperator": "y = QLinearConv(x, one, zero, w, one, signed, step, zero)",
    "QDQ": """real = DequantizeLinear(x, one, zero)
        weights = DequantizeLinear(w, one, signed)
        sums = Conv(real, weights)
        y = QuantizeLinear(sums, step, zero)""",
}


def bright_conv(folder, form, weight):
    """Write 64 products of 255 and `weight`, and an untagged set with the exact result."""
    graph = f"m (uint8[1, 64, 4, 4] x) => (uint8[1, 16, 4, 4] y) {{ {FORMS[form]} }}"
    scales = {"one": np.float32(1), "step": np.float32(64 * 255), "zero": np.uint8(0), "signed": np.int8(0)}
    model = write_model(folder / "m.onnx", graph, w=np.full((16, 64, 1, 1), weight, np.int8), **scales)
    (folder / "test_data_set_0").mkdir()
    for name, channels, value in (("input", 64, 255), ("output", 16, weight)):
        tensor = onnx.numpy_helper.from_array(np.full((1, channels, 4, 4), value, np.uint8))
        onnx.save_tensor(tensor, folder / f"test_data_set_0/{name}_0.pb")
    return model


@pytest.mark.parametrize(
    ("expected", "found", "words"),
    [
        ([100.0, np.nan, np.inf], [100.1, np.nan, np.inf], None),
        ([100.0, 0.0], [100.0, 0.002], "1 of 2 values, by up to 0.002"),
        ([1.0], [np.nan], "1 of 1"),
        ([10_000], [10_001], "by up to 1"),
        ([1.0], [[1.0]], "float64[1, 1], not float64[1]"),
    ],
)
def test_the_zoos_tolerances(expected, found, words):
    said = difference(np.array(expected), np.array(found))
    assert said is None if words is None else words in said


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({}, "altered"),
        ({"model_sha256": "0" * 64}, "another model: SHA-256 000000"),
        ({"onnxruntime": "1.2.3"}, "onnxruntime 1.2.3"),
        (None, "no tags"),
    ],
)
def test_one_altered_value_fails_with_its_output_size_and_cause(tags, cause, cli, plain, alter, retag):
    alter(plain / "test_data_set_0/output_0.pb", 0.25)
    if tags is None:
        (plain / "test_data_set_0/tags.json").unlink()
    else:
        retag(plain / "test_data_set_0", **tags)
    code, out, _ = cli("verify", plain)
    assert code == 1
    assert "output 'gap' differs in 1 of 4 values, by up to 0.25" in out
    assert cause in out
    assert "'best'" not in out


def test_another_model_is_named_even_if_outputs_agree(plain, retag):
    retag(plain / "test_data_set_0", model_sha256="0" * 64)
    (check,) = quant.verify(plain).checks
    assert check.outcome == "match"
    assert "another model" in check.details[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("weight", "count"), [(64, 0), (65, 1), (127, 1)])
def test_weights_that_can_saturate_are_found(form, weight, count, tmp_path):
    assert len(saturating_layers(onnx.load(bright_conv(tmp_path, form, weight)), 64)) == count


@needs_qemu
@pytest.mark.parametrize("form", FORMS)
def test_saturation_is_named_under_emulation(form, tmp_path):
    check = quant.verify(bright_conv(tmp_path, form, 127), emulate="avx2").checks[-1]
    assert (check.name, check.outcome) == ("test_data_set_0 on emulated avx2", "mismatch")
    assert "Likely cause: saturation" in check.details[-1]


@needs_qemu
def test_the_demo_model_gives_equal_outputs_under_emulation(cli, tuned):
    for number in (1, 2):
        shutil.rmtree(tuned.parent / f"int8_run/test_data_set_{number}")
    code, out, _ = cli("verify", tuned, emulate="avx2")
    assert (code, out) == (0, "test_data_set_0 on this CPU: matches\ntest_data_set_0 on emulated avx2: matches\n")


def test_emulation_without_qemu_is_no_pass(cli, plain, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    code, out, _ = cli("verify", plain, emulate="avx2")
    assert code == 3
    assert "qemu" in out


def test_full_range_weights_are_recorded_as_vnni_only(flags, tuned, tmp_path, monkeypatch):
    for module in (pipeline, replay, sets):
        monkeypatch.setattr(module, "saturates", lambda: True)
    config = write_config(tmp_path / "c.yaml", quantization={"full_range_weights": True})
    assert "this CPU has no VNNI" in quant.tune(**flags | {"config": config}).notes[-1]
    assert "VNNI-only" in [entry.value for entry in onnx.load(tuned).metadata_props]
    assert sets.read_tags(tuned.parent / "int8_run/test_data_set_0").vnni_only
    with pytest.raises(quant.QuantError, match="saturation"):
        quant.package(tuned, tmp_path / "bundle")
    monkeypatch.setattr(replay, "saturates", lambda: False)
    quant.package(tuned, tmp_path / "bundle")
    assert "VNNI-only" in (tmp_path / "bundle/README.md").read_text()


@pytest.mark.parametrize(
    ("marked", "there", "here", "equal", "status", "words"),
    [
        (True, False, True, False, 3, "cannot be compared"),
        (True, True, True, True, 3, "cannot be compared"),
        (True, False, False, False, 1, "altered"),
        (True, False, False, True, 0, "matches"),
        (False, True, False, False, 1, "cause: saturation"),
        (False, True, True, True, 0, "Beware of saturation"),
    ],
)
def test_full_range_weights_on_each_pair_of_cpus(
    marked, there, here, equal, status, words, cli, retag, tmp_path, monkeypatch
):
    """`there` and `here` say whether the CPUs that made and that replay the set saturate."""
    model = onnx.load(path := bright_conv(tmp_path, "QOperator", 127))
    onnx.helper.set_model_props(model, {CPUS_KEY: VNNI_ONLY} if marked else {})
    onnx.save(model, path)
    retag(*quant.write_test_data(path, tmp_path / "sets"), saturating_cpu=there)
    monkeypatch.setattr(verification, "replay", lambda *_: Replay(here, [[] if equal else ["differs"]]))
    code, out, _ = cli("verify", tmp_path / "sets")
    assert code == status
    assert words in out
