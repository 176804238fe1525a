"""What is written for each kind of layer, in both forms."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from quant.graph.model import LEARNED_OPS
from quant.quantizer.plan import Plan
from quant.runtime import Session
from tests.graphs import backend_of, error, graph_of, model, noise, ops, optimized_ops, quantized
from tests.random_graphs import ACTIVATIONS

pytestmark = pytest.mark.parametrize("qdq", [False, True], ids=["qoperator", "qdq"])

SPELLINGS = {
    "softplus mish": "p = Softplus(a) t = Tanh(p) z = Mul(t, a)",
    "mish op": "z = Mish(a)",
    "hardswish op": "z = HardSwish(a)",
    "hardsigmoid hardswish": "h = HardSigmoid<alpha=0.1666667>(a) z = Mul(a, h)",
} | {name: text.format(x="a", y="z") for name, text in ACTIVATIONS.items() if name != "other"}
INTEGER = SPELLINGS | {
    "depthwise": "d = Conv<group=16, pads=[1,1,1,1]>(a, w16x1x3x3, b16) z = Relu(d)",
    "squeeze-excite": "g = GlobalAveragePool(a) c = Conv(g, w16x16x1x1, b16) s = Sigmoid(c) z = Mul(s, a)",
    "residual": "c = Conv<pads=[1,1,1,1]>(a, w16x16x3x3) z = Add(a, c)",
    "uneven split": "l, r = Split<axis=1>(a, $[5,11]) c = Conv(r, w11x11x1x1) z = Concat<axis=1>(c, l)",
    "shared weight and bias": "c = Conv(a, w16x16x1x1, b16) r = Relu(c) z = Conv(r, w16x16x1x1, b16)",
    "dilated": "z = Conv<dilations=[2,3]>(a, w16x16x3x3)",
    "grouped": "z = Conv<group=4>(a, w16x4x3x3, b16)",
    "unfused": "p = Pad(a, $[0,0,1,1,0,0,0,0]) c = Conv(p, w16x16x3x3) z = BatchNormalization(c, p16, b16, b16, p16)",
    "pooled": "z = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(a)",
    "empty roi": "z = Resize(a, $[]f, $[1,1,2,2]f)",
    "resized to a size": 'z = Resize<coordinate_transformation_mode="asymmetric">(a, "", "", $[1,16,21,30])',
}
BRANCH = "g () => (float[1,16,16,16] {0}) {{ [{0}] {0} = Conv(a, w16x16x1x1_{0}) }}"
PARTLY_FLOAT = {
    "transposed": ("z = ConvTranspose<strides=[2,2]>(a, w16x16x2x2)", "no integer form for this ConvTranspose"),
    "one-dimensional": (
        "r = Reshape(a, $[1,16,256]) c = Conv(r, w16x16x1) z = Reshape(c, $[1,16,16,16])",
        "no integer form for this Conv",
    ),
    "inside If": (
        "m = ReduceMax<keepdims=0>(x) c = Greater(m, $0f)"
        f"z = If(c) <then_branch={BRANCH.format('yes')}, else_branch={BRANCH.format('no')}>",
        "inside If",
    ),
    "product along rows": ("m = MatMul(a, w16x16) z = Relu(m)", "no integer form for this MatMul"),
    "product of a residual": (
        "t = Transpose<perm=[0,1,3,2]>(a) m = MatMul(t, w16x16) s = Add(t, a) z = Add(s, m)",
        "no integer form for this MatMul",
    ),
    "attention": (
        """qkv = Conv(a, w32x16x1x1) heads = Reshape(qkv, $[1,2,16,256]) q, k, v = Split<axis=2>(heads, $[4,4,8])
        qt = Transpose<perm=[0,1,3,2]>(q) s = MatMul(qt, k) m = Mul(s, $0.1f) p = Softmax(m)
        pt = Transpose<perm=[0,1,3,2]>(p) o = MatMul(v, pt) image = Reshape(o, $[1,16,16,16])
        vi = Reshape(v, $[1,16,16,16]) e = Conv<group=16, pads=[1,1,1,1]>(vi, w16x1x3x3) sum = Add(image, e)
        c = Conv(sum, w16x16x1x1) z = Add(a, c)""",
        "its weights are computed",
    ),
}
FLOAT_OPS = {*LEARNED_OPS, "FusedConv", "Exp", "Log", "Softplus", "Tanh", "Mish", "Sigmoid", "QuickGelu", "Relu"}


def between_convs(text, opset=18, **options):
    return model(
        f"a = Conv<pads=[1,1,1,1]>(x, w16x3x3x3, b16) {text} y = Conv(z, w8x16x1x1, b8)", opset=opset, **options
    )


@pytest.mark.parametrize("name", INTEGER)
def test_the_body_runs_as_integers_and_channels_last(name, qdq):
    original = between_convs(INTEGER[name])
    result, census = quantized(original, qdq, model_wise={"activation": {"dtype": "uint8"}})
    assert (census.integer, census.floats) == (census.learned, {})
    assert error(original, result) < 0.06
    if not (qdq and "mish" in name):
        running = optimized_ops(result)
        assert not FLOAT_OPS & running.keys()
        assert running["QuantizeLinear"] == 1
        assert running["DequantizeLinear"] <= 1
        assert running["Transpose"] <= 2


@pytest.mark.parametrize("name", PARTLY_FLOAT)
def test_what_has_no_integer_form_stays_float_with_its_reason(name, qdq):
    text, reason = PARTLY_FLOAT[name]
    result, census = quantized(original := between_convs(text), qdq)
    assert census.integer == census.learned - len(census.floats[reason]) >= 2
    assert error(original, result) < 0.06


@pytest.mark.parametrize(
    "text",
    [
        "f = Flatten(a) y = Gemm<transB=1, alpha=0.5, beta=2.0>(f, w6x64, b6)",
        "f = Flatten(a) h = Gemm(f, w64x8, b1x8) r = Relu(h) y = Gemm(r, w8x6)",
        "t = Transpose<perm=[0,2,3,1]>(a) y = MatMul(t, w4x6)",
        "t = Transpose<perm=[0,2,3,1]>(a) r = Relu(t) h = MatMul(r, w4x6) s = Relu(h) y = MatMul(s, w6x5)",
    ],
)
def test_matrix_products(text, qdq):
    result, census = quantized(original := model(f"a = Conv<strides=[4,4]>(x, w4x3x3x3) {text}"), qdq)
    assert census.integer == census.learned
    assert not FLOAT_OPS & optimized_ops(result).keys() - {"Relu"}
    assert error(original, result) < 0.06


@pytest.mark.parametrize(("size", "stride", "pad"), [(3, 1, 1), (3, 2, 0), (6, 2, 2), (1, 3, 0), (7, 4, 3)])
@pytest.mark.parametrize("inputs", ["N,3,H,W", "N,H,W,3"])
def test_a_stem_takes_any_size(size, stride, pad, inputs, qdq):
    text = "t = Transpose<perm=[0,3,1,2]>(x) " if inputs.endswith("3") else "t = Identity(x) "
    text += f"y = Conv<strides={[stride] * 2}, pads={[pad] * 4}>(t, w8x3x{size}x{size})"
    result, _ = quantized(original := model(text, f"float[{inputs}] x"), qdq)
    assert max(error(original, result, N=2, H=9, W=width) for width in range(13, 22)) < 0.2


@pytest.mark.parametrize(("height", "width"), [(12, 16), (12, 18), (11, 13), (12, "W"), ("H", 14)])
@pytest.mark.parametrize("conv", ["pads=[2,2,2,2]>({}, w8x3x6x6)", "pads=[1,1,1,1]>({}, w8x3x3x3)"])
def test_a_stem_takes_either_layout(height, width, conv, qdq):
    conv = "y = Conv<strides=[2,2], " + conv
    planar = model(conv.format("x"), f"float[N,3,{height},{width}] x")
    last = model(
        "t = Transpose<perm=[0,3,1,2]>(x) m = Mul(t, $2f) " + conv.format("m"), f"float[N,{height},{width},3] x"
    )
    for original in (planar, last):
        result, _ = quantized(original, qdq)
        assert error(original, result, N=2) < 0.06
    assert optimized_ops(result)["Transpose"] == 1


def test_float_layers_between_integer_ones_add_no_transposes(qdq):
    silu = ACTIVATIONS["silu"].format
    text = f"{silu(x='a', y='s')} c = Conv(s, w16x16x1x1) {silu(x='c', y='t')} z = Add(s, t)"
    backend = backend_of(original := between_convs(text), qdq)
    result = backend.build(backend.first_plan().joined(Plan(floats=frozenset("c"))))
    assert error(original, result) < 0.06
    assert qdq or ops(result)["Transpose"] == ops(quantized(between_convs("z = Relu(a)"))[0])["Transpose"]


def test_scores_survive_beside_boxes(qdq):
    original = model("c = Conv(x, w4x3x3x3, b4) s = Sigmoid(c) m = Mul(s, $640f) y = Concat<axis=1>(m, s)")
    result, census = quantized(original, qdq)
    exact, rounded = (Session(each).run(noise(Session(each).inputs))[0][:, 4:] for each in (original, result))
    assert list(census.floats.values()) == [["s", "m", "y"]]
    assert np.abs(exact - rounded).max() < 0.05


def test_an_exp_that_overflows(qdq):
    text = "big = Mul(a, $60f) " + ACTIVATIONS["mish"].format(x="big", y="z")
    result, census = quantized(original := between_convs(text), qdq)
    assert not census.floats
    assert error(original, result) < 0.06


def test_a_layer_that_is_empty_on_every_image_stays_float(qdq):
    text = """a = Conv(x, w4x3x3x3) y = Flatten(a) m = ReduceMax<axes=[1], keepdims=0>(y) sure = Greater(m, $999f)
        found = Compress<axis=0>(y, sure) classes = Gemm<transB=1>(found, w5x784)"""
    result, census = quantized(original := model(text, outputs="y, classes"), qdq)
    assert census.floats["its tensors were empty on every calibration image"] == ["classes"]
    assert error(original, result) < 0.06


@pytest.mark.parametrize(("full", "limit", "cpus"), [(False, 64, "any"), (True, 127, "VNNI-only")])
def test_weights_fill_their_range_and_the_model_says_which(full, limit, cpus, qdq):
    result, _ = quantized(between_convs(INTEGER["depthwise"]), qdq, full_range_weights=full)
    weights = [x.astype(int) for x in graph_of(result).constants.values() if x.dtype == np.int8 and x.ndim > 1]
    assert [np.abs(levels).max() for levels in weights] == [limit] * 3
    assert Session(result).metadata == {"quant.weight_limit": str(limit), "quant.cpus": cpus}


def test_the_interface_is_kept(qdq):
    text = "f = Cast<to=1>(x) t = Transpose<perm=[0,3,1,2]>(f) a = Conv(t, w8x3x1x1) y = Conv(a, w4x8x1x1) n = Shape(a)"
    original = model(text, "float16[N,H,W,3] x", "float[N,4,H,W] y, int64[4] n, float[N,8,H,W] a")
    result, _ = quantized(original, qdq)
    before, after = (onnx.load_from_string(each) for each in (original, result))
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    assert after.opset_import[0].domain == ""
    assert error(original, result, N=2, H=5, W=7) < 0.1


def test_only_qoperator_form_needs_onnxruntime(qdq):
    result, _ = quantized(between_convs(SPELLINGS["silu"]), qdq)
    assert len(onnx.load_from_string(result).opset_import) == (1 if qdq else 2)
    assert ops(result)["Conv"] == (2 if qdq else 0)


def test_another_process_writes_the_same_bytes(qdq, tmp_path):
    text = INTEGER["uneven split"].replace("z =", "j =") + ACTIVATIONS["mish"].format(x="j", y="z")
    (path := tmp_path / "m.onnx").write_bytes(original := between_convs(text))
    result = f"quantized(open({str(path)!r}, 'rb').read(), {qdq})[0]"
    code = f"import sys; from tests.graphs import quantized; sys.stdout.buffer.write({result})"
    environment, root = os.environ | {"PYTHONHASHSEED": str(1 + qdq)}, Path(__file__).parents[2]
    written = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root)
    assert written == quantized(original, qdq)[0]
