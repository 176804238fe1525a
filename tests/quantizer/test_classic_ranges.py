import numpy as np
import pytest

from quant.quantizer.classic_ranges import classic_range
from quant.quantizer.statistics import Values
from tests.graphs import error, model, quantized

SAMPLES = np.random.default_rng(0).standard_normal((20000, 2))
WITH_OUTLIERS = Values(SAMPLES, np.array([[-5.0, -40]]), np.array([[30.0, 5]]), pixels=1e6)


@pytest.mark.parametrize(
    ("method", "low", "high", "slack"),
    [("minmax", -40, 30, 0), ("percentile", -2.58, 2.58, 0.1), ("entropy", -8, 8, 5)],
)
def test_what_each_method_does_with_outliers(method, low, high, slack):
    assert classic_range(WITH_OUTLIERS, np.ones(2), method, 99) == pytest.approx((low, high), abs=slack)


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy"])
def test_a_dead_tensor_has_an_empty_range(method):
    zeros = np.zeros((4, 2))
    assert classic_range(Values(zeros, zeros, zeros, 4), np.ones(2), method, 99) == (0, 0)


@pytest.mark.parametrize("qdq", [False, True])
def test_every_method_gives_a_close_model_of_its_own(qdq):
    original = model("""a = Conv(x, w16x3x3x3, b16) r = Relu(a) c = Conv(r, w16x16x1x1) h = HardSwish(c)
        j = Concat<axis=1>(h, r) y = Conv(j, w4x32x1x1)""", "float[1,3,32,32] x", opset=14)  # fmt: skip
    methods = ("mse", "minmax", "percentile", "entropy", "kl")
    results = {quantized(original, qdq, calibration={"method": name, "percentile": 99.99})[0] for name in methods}
    assert len(results) == 4
    assert max(error(original, result) for result in results) < 0.1
