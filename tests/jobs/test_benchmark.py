import json

import pytest

import quant
from tests.support import DEMO_MODEL, write_model


def test_models_are_listed_in_order(cli, tuned):
    code, out, _ = cli("benchmark", DEMO_MODEL, tuned, "--json", runs=1)
    assert code == 0
    assert [(x["path"], x["bytes"]) for x in json.loads(out)] == [
        (str(x), x.stat().st_size) for x in (DEMO_MODEL, tuned)
    ]


def test_the_model_that_cannot_take_the_size_is_named(tmp_path):
    graph = "m (float[N, 3, H, W] x) => (float[144] y) { y = Reshape(x, count) }"
    model = write_model(tmp_path / "fussy.onnx", graph, count=[2 * 3 * 4 * 6])
    assert len(quant.benchmark(str(model), runs=1, size=(4, 6), batch=2)) == 1
    with pytest.raises(quant.ModelError, match=r"fussy\.onnx"):
        quant.benchmark([DEMO_MODEL, model], runs=1, size=(4, 6))
