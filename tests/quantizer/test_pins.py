"""Each setting under `quantization` does what it says, on the input model's node names."""

import subprocess
import sys

import numpy as np
import pytest

from quant.config.load import load_config
from quant.errors import ConfigError
from quant.quantizer.backend import analyse
from quant.quantizer.census import take_census
from tests.graphs import backend_of, error, model, ops

MODEL = model("""
    stem = Conv(x, w16x3x3x3, b16) leaky = LeakyRelu(stem)
    pad = Pad(leaky, $[0,0,1,1,0,0,1,1]) middle = Conv(pad, w16x16x3x3)
    norm = BatchNormalization(middle, p16, b16, b16, p16)
    gate = Sigmoid(norm) silu = Mul(norm, gate) ["neck[0]"] neck = Conv(silu, w16x16x1x1) relu = Relu(neck)
    head = Conv(relu, w8x16x1x1, b8) y = Sigmoid(head)""")
CONVS = {"stem", "middle", "neck[0]", "head"}
FLOAT, INTEGER = {"activation": {"dtype": ["fp32"]}}, {"activation": {"dtype": "uint8"}}


def candidate_of(**settings):
    backend = backend_of(MODEL, **settings)
    return backend.candidate(backend.first_plan())


@pytest.mark.parametrize(
    ("settings", "floats"),
    [
        ({"op_wise": {"middle": FLOAT}}, {"middle"}),
        ({"op_wise": {"norm": FLOAT}}, {"middle"}),
        ({"op_wise": {"pad": FLOAT}}, {"middle"}),
        ({"op_wise": {"gate": FLOAT}}, {"silu"}),
        ({"op_wise": {"neck[0]": FLOAT}}, {"neck[0]"}),
        ({"op_wise": {"ste.|h.*": {"weight": {"dtype": "fp32"}}}}, {"stem", "head"}),
        ({"op_wise": {"middle": {"activation": {"dtype": ["uint8", "fp32"]}}}}, set()),
        ({"optype_wise": {"LeakyRelu": FLOAT}}, {"leaky"}),
        ({"optype_wise": {"Conv": FLOAT}, "op_wise": {"middle": INTEGER}}, CONVS - {"middle"}),
        ({"model_wise": FLOAT, "optype_wise": {"Conv": INTEGER}}, {"leaky", "silu", "relu"}),
        ({"recipes": {"first_conv_or_matmul_quantization": False}}, {"stem"}),
        ({"recipes": {"last_conv_or_matmul_quantization": False}}, {"head"}),
        ({"recipes": {"pre_post_process_quantization": False}}, set()),
    ],
)
def test_pins_to_float(settings, floats):
    backend = backend_of(MODEL, **settings)
    result, census = backend.build(plan := backend.first_plan()), backend.census(plan)
    pinned = {name for why, names in census.floats.items() if why.startswith("quantization.") for name in names}
    assert pinned == floats
    assert ops(result)["Conv"] == len(floats & CONVS) == 4 - census.integer
    assert any("costs speed" in note for note in backend.pins.notes) == bool(floats)
    assert error(MODEL, result) < 0.05


def test_a_pin_to_integers_rules_out_a_float_activation():
    assert candidate_of().recipes["silu"] == "bridge"
    assert candidate_of(op_wise={"gate": INTEGER}).recipes["silu"] == "silu"


@pytest.mark.parametrize(
    ("setting", "holds"),
    [
        ({"weight": {"granularity": "per_tensor"}}, lambda result: np.ptp(result.weights["neck"].steps) == 0),
        ({"activation": {"granularity": "per_tensor"}}, lambda result: result.grids["neck"].flat),
        ({"activation": {"scheme": "sym"}}, lambda result: result.grids["leaky"].zero == 128),
    ],
    ids=["weight scales", "activation scales", "symmetric"],
)
def test_coarser_settings(setting, holds):
    assert not holds(candidate_of())
    assert holds(candidate_of(op_wise={"neck.*|leaky": setting}))


def test_a_calibration_method_for_one_node():
    plain, pinned = candidate_of(), candidate_of(op_wise={"stem": {"activation": {"algorithm": "minmax"}}})
    assert pinned.grids["stem"].scale == candidate_of(calibration={"method": "minmax"}).grids["stem"].scale
    assert pinned.grids["stem"].scale != plain.grids["stem"].scale
    assert pinned.grids["neck"].scale == plain.grids["neck"].scale


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"op_wise": {"midle": FLOAT}}, "matches no node.*nearest names are 'middle'"),
        ({"op_wise": {"mid": FLOAT}}, "matches no node"),
        ({"optype_wise": {"conv": FLOAT}}, "nearest are 'Conv'"),
        ({"model_wise": FLOAT}, "Nothing is left to quantize: model_wise"),
    ],
)
def test_a_setting_that_cannot_work_is_an_error(settings, message):
    with pytest.raises(ConfigError, match=message):
        backend_of(MODEL, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"calibration": {"sampling_size": "2,8"}}, "calibration.sampling_size (8)"),
        ({"calibration": {"method": "kl"}}, "calibration.method (kl)"),
        ({"model_wise": {"weight": {"granularity": "per_tensor"}}}, "weight.granularity of model_wise"),
        ({"optype_wise": {"Gemm": FLOAT}}, "does not have: Gemm"),
        ({"op_wise": {"y": INTEGER}}, "no effect, since their nodes are float in any case: op_wise 'y'"),
        ({"full_range_weights": True}, "VNNI-only"),
    ],
)
def test_a_costly_or_idle_setting_is_noted(settings, words):
    (note,) = backend_of(MODEL, **settings).pins.notes
    assert words in note


def test_intels_config_leaves_its_two_convs_float(shared, tmp_path):
    photo, twin = min((shared / "coco/train2017").iterdir()), tmp_path / "twin.onnx"
    subprocess.run([sys.executable, shared / "tools/make_yolov4_twin.py", photo, twin], check=True)
    analysis = analyse(twin.read_bytes(), load_config(shared / "reference/intel_yolov4.yaml"))
    twin.unlink()
    body, pins = analysis.body, analysis.pins
    named = {f"StatefulPartitionedCall/model/conv2d_{number}/BiasAdd" for number in (101, 109)}
    census = take_census(body, pins.plan, pins.reasons)
    assert {layer.name for layer in body.learned} & pins.plan.floats == named
    assert (census.integer, census.learned) == (108, 110)
    assert all(words in " ".join(pins.notes) for words in ("delete", "lambda.*?", "sampling_size (1)", *named))
