import numpy as np
import pytest

from quant.graph.scatter import replace_scatter
from tests.graphs import content_of, error, graph_of, model, ops

CELLS = np.moveaxis(np.indices((2, 4, 6)), 0, -1)


def assignment(indices, attributes=""):
    inputs = f"float[2,4,6] x, float{[*indices.shape[:-1], *(2, 4, 6)[indices.shape[-1] :]]} u"
    return model(f"y = ScatterND{attributes}(x, i, u)", inputs, opset=16, i=indices)


def built_assignment(step=1, rows="all"):
    """x[:, 1:3] = u with an open first axis, as torch writes it."""
    text = f"""
        shape = Shape(x) n = Gather(shape, $0) m = Gather(shape, $1) target = Shape(u)
        all = Range($0, n, $1) backwards = Slice(all, $[-1], $[-99], $[0], $[-1]) rows = Reshape({rows}, $[-1,1])
        every = Range($0, m, $1) columns = Slice(every, $[1], $[{1 + 2 * step}], $[0], $[{step}])
        a = Expand(rows, target) b = Expand(columns, target) ua = Unsqueeze(a, $[-1]) ub = Unsqueeze(b, $[-1])
        i = Concat<axis=-1>(ua, ub) y = ScatterND(x, i, u)"""
    return model(text, "float[N,6] x, float[N,2] u")


@pytest.mark.parametrize(
    "original",
    [
        *map(assignment, (CELLS[:, :, :2], CELLS[:, :, 2:4], CELLS[1:, 1:3, 4:], CELLS[:, 1:3, 0, :2], CELLS)),
        built_assignment(),
    ],
    ids=["start", "middle", "three axes", "whole rows", "everything", "open axis"],
)
def test_an_assignment_to_a_slice_is_replaced(original):
    result = replace_scatter(graph_of(original))
    assert not ops(result)["ScatterND"]
    assert error(original, content_of(result), N=3) == 0


@pytest.mark.parametrize(
    "original",
    [
        *map(assignment, (CELLS[:, :, ::2], CELLS[:, :, ::-1], CELLS[:, :, :2] - 2)),
        assignment(CELLS[:, :, :2], '<reduction="add">'),
        built_assignment(step=2),
        built_assignment(rows="backwards"),
        model("y = ScatterND(x, i, u)", "float[4,6] x, int64[1,1] i, float[1,6] u"),
    ],
    ids=["gaps", "reversed", "negative", "reduction", "built gaps", "built reversed", "from data"],
)
def test_any_other_scatter_stays(original):
    assert ops(replace_scatter(graph_of(original)))["ScatterND"] == 1
