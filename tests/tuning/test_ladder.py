import itertools
import random

import numpy as np
import pytest

from quant.quantizer.plan import Plan
from quant.tuning.ladder import climb
from quant.tuning.sensitivity import Group, group_layers
from tests.graphs import backend_of, error, model
from tests.random_graphs import random_model

CHAIN = model("""
    a = Conv(x, w16x3x1x1) r = LeakyRelu(a) b = Conv(r, w16x16x1x1) s = LeakyRelu(b)
    c = Conv(s, w16x16x1x1_c) t = LeakyRelu(c) y = Conv(t, w16x16x1x1_y)""")


def ladder(backend, damages):
    first = backend.first_plan()
    parts = group_layers(backend.body.without(first.floats))
    return list(climb(backend, first, [Group(layers, damage) for layers, damage in zip(parts, damages, strict=False)]))


@pytest.mark.parametrize("seed", range(12))
def test_every_rung_forecasts_less_damage_and_the_top_one_builds(seed):
    backend = backend_of(original := random_model(draw := random.Random(seed)), qdq=seed % 4 == 0)
    parts = group_layers(backend.body)
    assert sorted(map(id, itertools.chain(*parts))) == sorted(map(id, backend.body.layers))
    rungs = ladder(backend, damages := [draw.random() for _ in parts])
    assert rungs[0].damage == pytest.approx(sum(damages))
    assert (np.diff([rung.damage for rung in rungs]) < 0).all()
    assert error(original, backend.build(rungs[-1].plan)) < 0.15


def test_only_the_group_that_does_the_damage_gets_recipes():
    top = ladder(backend_of(CHAIN), [0, 1, 0, 0])[-1]
    assert top.damage < 0.8
    assert top.plan.unrounded | top.plan.floats >= {"b"}
    assert not (top.plan.unrounded | top.plan.refined) & {"a", "c", "y"}


def test_a_layer_pinned_to_integers_stays_so():
    backend = backend_of(CHAIN, op_wise={"b|s": {"activation": {"dtype": "uint8"}}})
    assert not any((rung.plan.floats | rung.plan.bridged) & {"b", "s"} for rung in ladder(backend, [0, 1, 0, 0]))


def test_at_least_half_of_the_products_stay_integer():
    top = ladder(backend_of(CHAIN), [1, 1, 1, 1])[-1]
    assert len(top.plan.floats & {"b", "c", "y"}) <= 1


def test_refining_a_head_takes_the_error_of_its_weights_away():
    original = model("y = Conv(x, w12x64x1x1, b12)", "float[1,64,16,16] x")
    backend = backend_of(original, calibration={"method": "minmax"})
    plain, refined = (backend.build(backend.pins.plan.joined(Plan(refined=frozenset(x)))) for x in ("", "y"))
    # What is left is the rounding of the input: 255 steps over some nine standard deviations.
    assert error(original, refined) < 0.0105 < 0.014 < error(original, plain)
