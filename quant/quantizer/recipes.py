"""The dearer recipes that a set of layers can be given, and the Plan that a run starts from."""

from collections.abc import Sequence
from dataclasses import replace

from quant.quantizer.body import Body
from quant.quantizer.grids import Calibration, GridFitter
from quant.quantizer.layers import Activation, Conv, Layer
from quant.quantizer.patches import can_skip_rounding
from quant.quantizer.pins import Pins
from quant.quantizer.plan import Plan
from quant.quantizer.sharing import find_sharing

_UNEVEN, _UNEVEN_WITH_DEPTHWISE = 0.2, 0.35
"""Channels are equalized from the start where that leaves less than this share of the rounding noise.

A depthwise filter cannot average one channel's noise with the others', so such networks need it sooner.
"""


def equalizing(layers: Sequence[Layer]) -> Plan:
    return Plan(equalized=frozenset(layer.name for layer in layers))


def unrounding(body: Body, layers: Sequence[Layer], pins: Pins, *, wide: bool) -> Plan:
    """Let 1 x 1 Convs, and with `wide` all that can, hand their sums to a float activation."""
    unrounded, bridged = set(), set()
    for layer in layers:
        if (
            isinstance(layer, Conv)
            and not pins.plan.qdq
            and can_skip_rounding(body, layer)
            and (wide or layer.pointwise)
        ):
            after = body.activation_after(layer.output)
            if after is None or after.name not in pins.integer:
                unrounded.add(layer.name)
                bridged.update([after.name] if after else [])
    return Plan(unrounded=frozenset(unrounded), bridged=frozenset(bridged))


def first_plan(body: Body, pins: Pins, calibration: Calibration) -> Plan:
    """The fastest recipes, with equalization wherever channels are too uneven to do without."""
    body, plan = body.without(pins.plan.floats), pins.plan
    if not plan.qdq:
        # onnxruntime's float SiLU is one vectorized pass. With its conversions it is faster than an integer gate.
        silus = [layer for layer in body.layers if isinstance(layer, Activation) and layer.curve.kind == "silu"]
        silus = [layer for layer in silus if layer.name not in pins.integer]
        fixed = [layer.inputs[0] for layer in silus if body.graph.shapes.get(layer.inputs[0], (None,))[-1]]
        convs = [body.producers[name] for name in fixed if name in body.producers]
        plan = replace(plan, bridged=frozenset(layer.name for layer in silus))
        plan = plan.joined(unrounding(body, convs, pins, wide=False))
    even = plan.joined(equalizing(body.layers))
    fitter = GridFitter(body, even, find_sharing(body, even), calibration)
    limit = _UNEVEN_WITH_DEPTHWISE if any(layer.depthwise for layer in body.learned) else _UNEVEN
    uneven = [layer for layer in body.producers.values() if (fitter.own_profile(layer.output) ** 2).mean() < limit]
    return plan.joined(equalizing(uneven))
