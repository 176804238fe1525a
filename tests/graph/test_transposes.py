"""A Transpose to NCHW sinks as far as it can, and the outputs stay the same."""

import random

import pytest

from quant.graph.transposes import sink_transposes
from tests.graphs import content_of, error, graph_of, model, ops

ENTER, BACK = "t = Transpose<perm=[0,3,1,2]>(x) ", " y = Transpose<perm=[0,2,3,1]>(z)"


def sunk(text, inputs="float[1,4,5,6] x", **options):
    """Return the graphs before and after."""
    graph = graph_of(original := model(ENTER + text, inputs, **options))
    result = sink_transposes(graph)
    assert error(original, content_of(result), N=2) < 1e-6
    return graph, result


@pytest.mark.parametrize(
    "text",
    [
        "s = Sigmoid(t) z = Mul(t, s)" + BACK,
        "m = Mul(p6x1x1, t) a = Sub(m, b4x5) z = PRelu(a, p1x6x1x1)" + BACK,
        'z = Clip(t, "", $1f)' + BACK,
        "z = QuantizeLinear(t, $0.1f)" + BACK,
        "z = Concat<axis=-3>(t, t)" + BACK,
        "r = Reshape(t, $[1,6,-1]) c = Concat<axis=2>(r, r) y = Transpose<perm=[0,2,1]>(c)",
        "r = Reshape(t, $[1,2,3,4,5]) y = Transpose<perm=[0,3,4,1,2]>(r)",
    ],
)
def test_transposes_cancel(text):
    assert ops(sunk(text)[1])["Transpose"] == 0


def test_two_transposes_become_one():
    assert ops(sunk("r = Reshape(t, $[1,2,3,4,5]) y = Transpose<perm=[0,1,3,4,2]>(r)")[1])["Transpose"] == 1


def test_a_head_of_open_size_is_transposed_once():
    text = """s = Shape(t) i = Gather(s, $0) n = Unsqueeze<axes=[0]>(i) h = Gather(s, $[2]) w = Gather(s, $[3])
        target = Concat<axis=0>(n, $[2,3], h, w) r = Reshape(t, target) y = Transpose<perm=[0,1,3,4,2]>(r)"""
    assert ops(sunk(text, "float[N,H,5,6] x", outputs="float[N,2,H,5,3] y", opset=12)[1])["Transpose"] == 1


def test_it_stops_just_before_a_conv_and_keeps_track_of_shapes():
    _, result = sunk("r = Relu(t) y = Conv(r, w4x6x1x1)")
    assert [node.op_type for node in result.nodes] == ["Relu", "Transpose", "Conv"]
    assert result.shapes[result.nodes[0].output[0]] == (1, 4, 5, 6)


@pytest.mark.parametrize(
    "text",
    [
        "c = Conv(t, w6x6x1x1) y = Add(t, c)",
        "c = Conv(t, w6x6x1x1) y = Concat<axis=1>(t, c)",
        "y = Add(t, b2x1x1x1x1)",
        "y = QuantizeLinear<axis=1>(t, p6)",
        "y = Softmax<axis=1>(t)",
        "y = Reshape(t, $[1,4,30])",
        "y = Reshape(t, $[2,6,10])",
        "y = Reshape(t, $[1,0,20])",
    ],
)
def test_refuses(text):
    graph, result = sunk(text)
    assert result.nodes == graph.nodes


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_keep_every_output(seed):
    """All sides are equal, so a node on the wrong axes would still run."""
    pick, lines, names = random.Random(seed).choice, [], ["t", "t", "x"]
    for name in "abcdefgh":
        a, b = pick(names[-3:]), pick(names)
        perm = pick([[0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2]])
        steps = [f"Tanh({a})", f"Sub({a}, {b})", f"Mul({a}, {pick(['p3', 'p3x1', 'p3x1x1'])})"]
        lines.append(f"{name} = {pick([*steps, f'Transpose<perm={perm}>({a})'])}")
        names.append(name)
    lines.append(f"y = Concat<axis={pick([1, 2, -1])}>(g, h)")
    sunk(" ".join(lines), "float[N,3,3,3] x", outputs="y, d")
