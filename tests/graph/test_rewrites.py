"""Each rewrite fires and keeps the outputs, or leaves the graph alone."""

import numpy as np
import pytest

from quant.graph.affine import fold_affine
from quant.graph.broadcasts import lengthen_broadcasts
from quant.graph.focus import fuse_focus
from quant.graph.softmax import spell_out_softmax
from quant.graph.steady import steady_convs
from tests.graphs import content_of, error, graph_of, model, ops

CONV = "c = Conv(x, w4x3x1x1, b4) "
ROUNDED = " q = QuantizeLinear(f, $0.1f) y = DequantizeLinear(q, $0.1f)"
WIDE, NHWC = {"inputs": "float[1,8,6,6] x"}, {"inputs": "float[1,4,5,6] x"}


def focus(settings="pads=[1,1,1,1]", phases=("0,0", "1,0", "0,1", "1,1"), end=16):
    slices = (f"s{i} = Slice(x, $[{start}], $[{end},{end}], $[2,3], $[2,2])" for i, start in enumerate(phases))
    return f"{' '.join(slices)} c = Concat<axis=1>(s0, s1, s2, s3) y = Conv<{settings}>(c, w4x12x3x3, b4)"


def dfl(conv="Conv(s, w1x3x1x1)", axis=1):
    return f"s = Softmax<axis={axis}>(x) y = {conv}"


@pytest.mark.parametrize(
    ("rewrite", "text", "options", "counts"),
    [
        (fold_affine, CONV + "m = Mul(p4x1x1, c) y = Add(m, b1x4x1x1)", {}, {"Mul": 0, "Add": 0}),
        (fold_affine, "c = Conv(x, w4x3x1x1) s = Sub(c, b4x1x1) y = Div(s, $2f)", {}, {"Sub": 0, "Div": 0}),
        (fuse_focus, focus(), {}, {"Slice": 0, "Concat": 0}),
        (fuse_focus, focus("strides=[2,1], pads=[0,1,1,0]", ("1,1", "0,0", "0,1", "1,0")), {}, {"Slice": 0}),
        (spell_out_softmax, "y = Softmax<axis=1>(x)", {}, {"Softmax": 0}),
        (spell_out_softmax, "y = Softmax<axis=1>(x)", {"opset": 18}, {"Softmax": 0}),
        (spell_out_softmax, dfl(), {"inputs": "float[N,3,4,W] x"}, {"Conv": 0, "ReduceSum": 0}),
        (spell_out_softmax, dfl(axis=2), {}, {"Softmax": 0, "Conv": 1}),
        (spell_out_softmax, dfl("Conv(s, w1x3x1x1, b1)"), {}, {"Softmax": 0, "Conv": 1}),
        (spell_out_softmax, dfl("Conv(s, w2x3x1x1)"), {}, {"Softmax": 0, "Conv": 1}),
        (spell_out_softmax, dfl("Conv<group=3>(s, w3x1x1x1)"), {}, {"Softmax": 0, "Conv": 1}),
        (spell_out_softmax, dfl("Conv<strides=[1,2]>(s, w1x3x1x1)"), {}, {"Softmax": 0, "Conv": 1}),
        (spell_out_softmax, "f = Softmax<axis=3>(x)" + ROUNDED, {"opset": 12}, {"Softmax": 0}),
        (steady_convs, "f = Conv<pads=[1,0,0,1], strides=[1,2]>(x, w4x8x3x3, b4)" + ROUNDED, WIDE, {"Squeeze": 1}),
        (steady_convs, "f = Conv<strides=[2,2]>(x, w4x8x1x1)" + ROUNDED, WIDE | {"opset": 12}, {"Squeeze": 1}),
        (steady_convs, "f = Conv<pads=[1,0,0,0]>(x, w4x8x1x1)" + ROUNDED, WIDE, {"Squeeze": 1}),
        (steady_convs, "f = Conv(x, w4x80x1x1)" + ROUNDED, {"inputs": "float[1,80,2,3] x"}, {"Squeeze": 1}),
        (steady_convs, "f = Conv(x, w4x8x1x1, b4)" + ROUNDED, {"inputs": "float[N,8,H,5] x"}, {"Conv": 0, "Gemm": 1}),
        (steady_convs, "f = Conv(x, w4x8x1x1)" + ROUNDED, WIDE | {"opset": 12}, {"Conv": 0, "Gemm": 1}),
    ],
)
def test_fires_and_keeps_the_outputs(rewrite, text, options, counts):
    result = rewrite(graph_of(original := model(text, **options)))
    assert {op_type: ops(result)[op_type] for op_type in counts} == counts
    assert error(original, content_of(result)) < 1e-5


def test_a_dfl_head_takes_an_empty_batch():
    original = model(dfl(), "float[N,3,4,5] x")
    assert error(original, content_of(spell_out_softmax(graph_of(original))), N=0) == 0


@pytest.mark.parametrize(("text", "shape"), [("y = Mul(x, p4x1x6)", (4, 5, 6)), ("y = Sub(x, b6)", (5, 6))])
def test_a_short_broadcast_is_lengthened(text, shape):
    result = lengthen_broadcasts(graph_of(original := model(text, **NHWC)))
    assert [constant.shape for constant in result.constants.values()] == [shape]
    assert error(original, content_of(result)) == 0


@pytest.mark.parametrize(
    ("rewrite", "text", "options"),
    [
        (fold_affine, CONV + "y = Mul(c, p4x1x1)", {"outputs": "y, c"}),
        (fold_affine, CONV + "m = Mul(c, p4x1x1) y = Add(m, c)", {}),
        (fold_affine, CONV + "y = Mul(c, p16)", {}),
        (fold_affine, CONV + "y = Sub(b4x1x1, c)", {}),
        (fold_affine, CONV + "y = Div(c, zeros)", {"zeros": np.zeros((4, 1, 1), np.float32)}),
        (fuse_focus, focus(phases=("0,0", "1,0", "0,1", "0,1")), {}),
        (fuse_focus, focus(end=12), {}),
        (fuse_focus, focus("dilations=[2,2]"), {}),
        (fuse_focus, focus('auto_pad="SAME_UPPER"'), {}),
        (spell_out_softmax, "y = Softmax(x)", {}),
        (spell_out_softmax, "y = Softmax<axis=1>(x)", {"opset": 12}),
        (steady_convs, "y = Conv(x, w4x8x1x1)", WIDE),
        (steady_convs, "f = Conv(x, w4x3x1x1)" + ROUNDED, {}),
        (lengthen_broadcasts, "y = Mul(x, p80)", {"inputs": "float[1,4,80] x"}),
        (lengthen_broadcasts, "y = Mul(x, p5x6)", NHWC),
        (lengthen_broadcasts, "y = Mul(x, p2)", {"inputs": "float[1,H,2] x"}),
    ],
)
def test_refuses(rewrite, text, options):
    graph = graph_of(model(text, **options))
    assert rewrite(graph).nodes == graph.nodes
