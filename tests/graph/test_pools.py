"""A strided pool goes before the Concat and the leaky ReLU that feed it."""

import pytest

from quant.quantizer import writer
from tests.graphs import error, graph_of, model, quantized

BLOCK = """a = Conv(x, w16x3x1x1, b16) first = LeakyRelu<alpha=0.1>(a)
    b = Conv(first, w16x16x1x1, b16) second = LeakyRelu<alpha=0.1>(b) c = Concat<axis=1>(first, second)
    p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides={}>(c) y = Conv(p, w8x32x1x1)"""


def pooled(content):
    """Give the op type that feeds each pool."""
    graph = graph_of(content)
    return [graph.producers[node.input[0]].op_type for node in graph.nodes if node.op_type == "NhwcMaxPool"]


def test_fires_and_changes_no_value(monkeypatch):
    hoisted, _ = quantized(original := model(BLOCK.format([2, 2])))
    monkeypatch.setattr(writer, "hoist_pools", lambda graph: graph)
    plain, _ = quantized(original)
    assert pooled(plain) == ["Concat"]
    assert pooled(hoisted) == ["QLinearAdd", "QLinearConv"]  # A Conv reads the whole of the first.
    assert error(plain, hoisted) == 0


@pytest.mark.parametrize(("strides", "outputs"), [([1, 1], "y"), ([2, 2], "y, c")])
def test_refuses(strides, outputs):
    assert pooled(quantized(model(BLOCK.format(strides), outputs=outputs))[0]) == ["Concat"]
