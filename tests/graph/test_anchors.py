"""A head is computed anchor by anchor, and no output changes."""

import pytest

from quant.quantizer import writer
from tests.graphs import error, model, ops, quantized

HEAD = "c = Conv(x, w96x8x1x1, b96) r = Reshape(c, $[-1,3,32,4,5]) t = Transpose<perm=[0,1,3,4,2]>(r) "
DECODE = """s = Sigmoid(t) xy, wh = Split<axis=4>(s, $[2,30]) g = Add(xy, b1x3x4x5x2) e = Slice(wh, $[0], $[2], $[-1])
    p = Pow(e, $2f) a = Mul(p3x1x1x2, p) j = Concat<axis=-1>(g, a, wh) rows = Reshape(j, $[-1,60,34])
    y = Concat<axis=1>(rows, rows)"""


@pytest.fixture
def unrolled(monkeypatch):
    """Quantize with the rewrite and without, and count the op types with it."""

    def compare(text, inputs="float[2,8,4,5] x", **options):
        result, _ = quantized(original := model(text, inputs, **options))
        monkeypatch.setattr(writer, "unroll_anchors", lambda graph: graph)
        assert error(quantized(original)[0], result, N=2, H=4) < 1e-6
        return ops(result)

    return compare


@pytest.mark.parametrize("batch", [1, 2, "N"])
def test_the_parts_meet_only_in_the_last_concat(batch, unrolled):
    found = unrolled(HEAD + DECODE, f"float[{batch},8,4,5] x")
    assert [found[op_type] for op_type in ("MatMulIntegerToFloat", "Concat", "Transpose")] == [3, 4, 1]


def test_a_raw_head_can_be_an_output_too(unrolled):
    assert unrolled(HEAD + DECODE, outputs="y, t")["Concat"] == 5


@pytest.mark.parametrize(
    "text",
    [
        "y = Slice(t, $[-1], $[-9], $[1], $[-1])",
        "y, z = Split<axis=-4>(t, $[1,2])",
        "y = Concat<axis=-4>(t, t)",
        "y = Softmax<axis=1>(t)",
        "y = Add(t, b2x1x1x1x1x1)",
        "m = ReduceMax<axes=[1]>(t) y = Sub(t, m)",
        "y = Reshape(t, $[-1,20,32])",
        "y = Reshape(t, $[2,120,16])",
        "rows = Reshape(t, $[2,60,32]) y = Mul(rows, p60x1)",
    ],
)
def test_the_parts_are_joined_for_a_node_that_mixes_anchors(text, unrolled):
    assert unrolled(HEAD + text)["MatMulIntegerToFloat"] == 3


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (HEAD.replace("4,5]", "5,4]"), {}),
        (HEAD.replace("-1,3,32,4", "2,3,32,-1"), {"inputs": "float[2,8,H,5] x"}),
        (HEAD.replace("3,32,", "6,16,"), {}),
        (HEAD.replace("3,32,", "1,96,"), {}),
        (HEAD, {"outputs": "y, c"}),
    ],
)
def test_refuses(text, options, unrolled):
    assert unrolled(text + "y = Sigmoid(t)", **options)["MatMulIntegerToFloat"] == 1
