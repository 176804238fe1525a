import numpy as np
import pytest

from quant.quantizer.curves import sigmoid
from quant.quantizer.layers import Activation
from tests.graphs import backend_of, model
from tests.random_graphs import ACTIVATIONS


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_the_fitted_mish_gate_beats_one_fixed_for_all_layers(spread):
    mish = ACTIVATIONS["mish"].format(x="a", y="m")
    weight = np.eye(8, dtype=np.float32)[:, :, None, None] * spread
    backend = backend_of(model(f"a = Conv(x, w) {mish} y = Conv(m, w8x8x1x1)", "float[1,8,32,32] x", w=weight))
    candidate = backend.candidate(backend.first_plan())
    curve = next(layer.curve for layer in backend.body.layers if isinstance(layer, Activation))
    x = candidate.grids["a"].round(np.random.default_rng(0).normal(0, spread, (4000, 8)))
    fitted = candidate.gates["m"].errors(curve, x, candidate.grids["a"], candidate.grids["m"])
    fixed = x * np.minimum(1, 1.045 * sigmoid(1.16 * x + 0.32)) - curve.function(x)
    assert fitted.std() < 0.9 * fixed.std()
    assert np.abs(fitted.mean(0) - candidate.drifts["m"]).max() < 0.002
