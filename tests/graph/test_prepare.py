import numpy as np
import onnx
import pytest

from quant.errors import ModelError
from quant.graph.load import check_model
from quant.graph.prepare import prepare
from quant.runtime import Session
from tests.graphs import content_of, error, model, ops, quantized

NORM = "y = BatchNormalization(c, p4, b4, b4_mean, p4_variance)"
GRID = "s = Shape(x) w = Gather(s, $3) r = Range($0, w, $1) g = Cast<to=1>(r) y = Add(x, g)"


def as_ir3(content):
    proto = onnx.load_from_string(content)
    proto.ir_version = 3
    proto.graph.input.extend(
        onnx.helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in proto.graph.initializer
    )
    return proto.SerializeToString()


def old_model(opset):
    upsample = 'Upsample<mode="nearest", scales=[1.0,1.0,2.0,2.0]>(r)' if opset < 9 else "Upsample(r, $[1,1,2,2]f)"
    text = f"""
        p = Pad<pads=[0,0,1,1,0,0,1,1]>(x) c = Conv(p, w8x3x3x3, b8) r = Clip<min=0.0, max=6.0>(c) u = {upsample}
        s = Slice<starts=[2], ends=[6], axes=[1]>(u) h = Conv(s, w4x4x1x1) y = Softmax<axis=2>(h)"""
    return as_ir3(model(text, opset=opset))


def half_model():
    weights = {name: np.random.default_rng(0).normal(0, 0.5, (3, 3, 1, 1)).astype(np.float16) for name in "uv"}
    text = "k = Constant<value=float16[1]{16384}>() c = Conv(x, u) r = Relu(c) h = Conv(r, v) y = Mul(h, k)"
    return model(text, "float16[1,3,8,8] x", "y, r", **weights)


@pytest.mark.parametrize(
    ("text", "inputs", "left"),
    [
        ("c = Conv(x, w4x3x3x3) " + NORM, "float[1,3,8,8] x", {"Conv"}),
        ("c = Relu(x) " + NORM, "float[1,4,8,8] x", {"Relu", "BatchNormalization"}),
        ("p = Pad(x, $[0,0,1,0,0,0,0,1]) y = Conv(p, w4x3x3x3)", "float[N,3,H,W] x", {"Conv"}),
        ("p = Pad(x, $[0,0,1,0,0,0,0,1], $1f) y = Conv(p, w4x3x3x3)", "float[1,3,8,8] x", {"Pad", "Conv"}),
        ('p = Pad<mode="edge">(x, $[0,0,1,0,0,0,0,1]) y = Conv(p, w4x3x3x3)', "float[1,3,8,8] x", {"Pad", "Conv"}),
        (GRID, "float[1,3,8,8] x", {"Add"}),
        (GRID, "float[N,3,H,W] x", {"Shape", "Gather", "Range", "Cast", "Add"}),
    ],
)
def test_folds_what_is_fixed_and_no_more(text, inputs, left):
    graph = prepare(original := model(text, inputs)).graph
    assert set(ops(graph)) == left
    assert error(original, content_of(graph), N=2, H=6, W=10) < 1e-5


def test_norms_fold_into_convs_that_share_a_weight():
    text = f"c = Conv(x, w4x3x3x3, b4_c) {NORM} d = Conv(x, w4x3x3x3) z = BatchNormalization(d, p4_z, b4, b4, p4)"
    graph = prepare(original := model(text, outputs="y, z")).graph
    assert set(ops(graph)) == {"Conv"}
    assert error(original, content_of(graph)) < 1e-5


@pytest.mark.parametrize("opset", [7, 9])
def test_an_old_model_is_raised_only_as_far_as_needed(opset):
    graph = prepare(original := old_model(opset)).graph
    check_model(result := content_of(graph))
    assert (graph.opset, graph.shell.ir_version, graph.inputs) == (11, 6, ["x"])
    assert error(original, result) < 1e-5


@pytest.mark.parametrize("qdq", [False, True])
@pytest.mark.parametrize("original", [old_model(7), old_model(9), half_model()], ids=["7", "9", "float16"])
def test_old_and_float16_models_are_quantized(original, qdq):
    result, census = quantized(original, qdq)
    assert census.integer == 2
    assert error(original, result) < 0.1


def test_a_newer_opset_stays():
    assert prepare(model("y = Relu(x)", opset=17)).graph.opset == 17


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(ModelError, match="opset 99 is newer"):
        prepare(model("y = Relu(x)", outputs="float[1] y", opset=99))


def test_float16_is_widened_behind_the_same_interface():
    graph = prepare(original := half_model()).graph
    before, after = Session(original), Session(result := content_of(graph))
    assert {value.dtype.name for value in graph.constants.values()} == {"float32"}
    assert (after.inputs, after.outputs) == (before.inputs, before.outputs)
    assert error(original, result) < 2e-3


def test_a_cycle_is_refused():
    with pytest.raises(ModelError, match="not valid"):
        prepare(model("a = Add(x, y) y = Relu(a)", outputs="float[1] y"))


def test_unnamed_and_repeated_names_become_unique():
    text = "a = Conv(x, w3x3x1x1) [Conv_0] b = Relu(a) [same] c = Conv(b, w3x3x1x1) [same] y = Tanh(c)"
    prepared, names = prepare(model(text, named=False)), ["Conv_0_", "Conv_0", "same", "same_3"]
    assert [origin.name for origin in prepared.origins] == [node.name for node in prepared.graph.nodes] == names


def test_a_fused_node_leads_to_the_tensor_that_took_over():
    origins = prepare(model(f"i = Identity(x) c = Conv(i, w4x3x3x3) {NORM} z = Relu(y)", outputs="z")).origins
    assert {origin.name: origin.tensors for origin in origins} == {"i": (), "c": ("y",), "y": ("y",), "z": ("z",)}
