"""Properties of the whole back end."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import quant
from quant.errors import ModelError
from quant.quantizer.plan import Plan
from quant.tuning.simulation import simulate
from tests.graphs import backend_of, error, model
from tests.random_graphs import ACTIVATIONS, random_model, random_plan
from tests.support import needs_qemu

PEAKS = """
from tests.graphs import backend_of, model
wide = model("a = Conv(x, w64x1x1x1) r = Relu(a) y = Conv(r, w4x64x1x1)", "float[1,1,128,128] x")
for images in (8, 8, 200):
    backend_of(wide, images=images)
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.parametrize("seed", range(30))
def test_a_random_graph_under_a_random_plan_stays_close(seed):
    original = random_model(draw := random.Random(seed))
    backend = backend_of(original, qdq=seed % 3 == 0)
    plan = random_plan(draw, backend)
    assert error(original, backend.build(plan)) < 0.15
    assert error(original, simulate(backend.candidate(plan), [layer.name for layer in backend.body.layers])) < 0.15


@pytest.mark.parametrize(
    "plan",
    [Plan(), Plan(qdq=True), Plan(bridged=frozenset("e"), unrounded=frozenset("cy"))],
    ids=["qoperator", "qdq", "unrounded"],
)
def test_a_head_on_no_detections_gives_an_empty_result(plan):
    text = """a = Conv(x, w16x3x1x1) r = Relu(a) c = Conv<pads=[1,1,1,1]>(r, w16x16x3x3) e = Elu(c)
        u = Resize(e, "", $[1,1,2,2]f) y = Conv(u, w4x16x3x3)"""
    original = model(text, "float[N,3,8,8] x")
    assert error(original, backend_of(original, plan.qdq).build(plan), N=0) == 0


@pytest.mark.parametrize(
    ("original", "reason"),
    [
        (model("y = Relu(x)"), "no Conv, Gemm or MatMul"),
        (model("y = ConvTranspose(x, w3x4x2x2)"), "y: no integer form for this ConvTranspose"),
        (model("y = Conv(x, broken)", broken=np.full((4, 3, 1, 1), np.nan, np.float32)), "y: no integer form"),
    ],
    ids=["no Conv", "transposed", "not a number"],
)
def test_a_model_with_nothing_to_quantize_is_refused(original, reason):
    with pytest.raises(ModelError, match=reason):
        backend_of(original)


@needs_qemu
def test_float_layers_between_integer_ones_give_equal_outputs_without_vnni(tmp_path):
    """One last bit in a float layer would move a whole level of the next integer one."""
    convs = {"stem": "w32x3x3x3", "narrow": "w32x32x1x1", "depthwise": "w32x1x3x3", "wide": "w32x32x3x3"}
    lines, x = [], "x"
    for name, weight in convs.items():
        groups = 32 if name == "depthwise" else 1
        lines += [
            f"{name} = Conv<group={groups}>({x}, {weight}, b32)",
            ACTIVATIONS["silu"].format(x=name, y=f"{name}a"),
        ]
        lines.append(f"{name}i = Conv({name}a, w32x32x1x1_{name})")
        x = f"{name}i"
    backend = backend_of(model(" ".join(lines) + f" y = Conv({x}, w4x32x1x1)", "float[1,3,128,128] x"))
    (path := tmp_path / "m.onnx").write_bytes(backend.build(backend.first_plan().joined(Plan(floats=frozenset(convs)))))
    quant.write_test_data(path, tmp_path / "zoo", count=1)
    path = path.rename(tmp_path / "zoo/m.onnx")
    assert [check.outcome for check in quant.verify(path, emulate="avx2").checks] == ["match", "match"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_calibration_memory_does_not_grow_with_the_images():
    printed = subprocess.check_output([sys.executable, "-c", PEAKS], cwd=Path(__file__).parents[2])
    _, few, many = map(int, printed.split())
    assert many - few < 32 * 1024  # KiB. Keeping the activations would take 1,600 MiB.
