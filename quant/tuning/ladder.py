"""Plans in order of cost. Each adds the recipe that removes the most damage for its price."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quant.quantizer.backend import Backend
from quant.quantizer.layers import Layer, Learned
from quant.quantizer.outline import Outline
from quant.quantizer.plan import Plan
from quant.quantizer.recipes import equalizing, unrounding
from quant.tuning.cost import cost, products
from quant.tuning.forecast import Forecast
from quant.tuning.sensitivity import Group

_MOST_FLOAT = 0.5
"""With a larger share of its products in float, a model is not what anyone means by INT8."""
_LEAST_PRICE = 1e-4
"""As a share of the whole cost. Recipes that are free or save time are ranked as if they had this price."""


@dataclass(frozen=True)
class Rung:
    plan: Plan
    cost: float
    damage: float


def _recipes(backend: Backend, first: Plan, groups: Sequence[Group]) -> list[Plan]:
    """All that can be added to a Plan in one step."""
    body, pins = backend.body.without(first.floats), backend.pins

    def floating(layers: Sequence[Layer]) -> Plan:
        return Plan(floats=frozenset(layer.name for layer in layers) - pins.integer)

    found: list[Plan] = []
    for layer in body.learned:
        block = [layer, *filter(None, [body.activation_after(layer.output)])]
        unrounded = unrounding(body, block, pins, wide=True)
        found += [equalizing(block), unrounded, unrounded.joined(equalizing(block)), floating(block)]
        found += [equalizing([part]) for part in block]
        found += [] if body.readers[layer.output] else [Plan(refined=frozenset([layer.name]))]
    # Float layers side by side need no conversion between them.
    for count, group in enumerate(groups, 1):
        found += [floating(group.layers), floating([layer for each in groups[:count] for layer in each.layers])]
    return list(dict.fromkeys(found))


def climb(backend: Backend, first: Plan, groups: Sequence[Group]) -> Iterator[Rung]:
    """Yield the first Plan, and then Plans of ever less damage."""
    forecast, values = Forecast(backend, first, groups), backend.quantizer.calibration.statistics.values
    work = {layer.name: products(layer, values) for layer in backend.body.learned}
    least_integer = (1 - _MOST_FLOAT) * sum(count for name, count in work.items() if name not in first.floats)

    def rung_of(plan: Plan) -> Rung:
        outline = Outline.of(backend.body, plan)
        integer = sum(work[layer.name] for layer in outline.integer.layers if isinstance(layer, Learned))
        allowed = outline.integer.learned and integer >= least_integer
        return Rung(plan, cost(outline, values), forecast.damage(outline) if allowed else float("inf"))

    yield (current := rung_of(first))
    recipes = _recipes(backend, first, groups)
    # A recipe's worth changes little when another is taken, so only the one that looks best is weighed again.
    queue = [(-float("inf"), number) for number in range(len(recipes))]
    while queue:
        number = heapq.heappop(queue)[1]
        if (plan := current.plan.joined(recipes[number])) == current.plan:
            continue
        rung = rung_of(plan)
        worth = (current.damage - rung.damage) / max(rung.cost - current.cost, _LEAST_PRICE * current.cost)
        if worth > 0 and queue and -worth > queue[0][0]:
            heapq.heappush(queue, (-worth, number))
        elif worth > 0:
            yield (current := rung)
