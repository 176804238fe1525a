"""How far detections move when one group of layers is quantized alone, under each recipe that it could have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quant.cache import Entry
from quant.progress import track
from quant.quantizer.backend import Backend
from quant.quantizer.body import Body
from quant.quantizer.layers import Layer, Learned
from quant.quantizer.plan import Plan
from quant.quantizer.recipes import equalizing, unrounding
from quant.tuning.cost import cost
from quant.tuning.simulation import simulate

_MOST_GROUPS = 14
_NEGLIGIBLE = 0.025
"""A group with less than this share of the damage is not worth trying recipes on."""
_LEFT_BY_FLOAT = 0.25
"""A float group's result is still rounded. That leaves about this share of its best integer recipe's damage."""


@dataclass(frozen=True)
class Option:
    """`extra` is joined to the first Plan, at `cost` more. `damage` is the movement that the group then causes."""

    extra: Plan
    cost: float
    damage: float


@dataclass(frozen=True)
class Group:
    """Consecutive Convs with what follows each. The first option leaves them as the first Plan has them."""

    layers: tuple[Layer, ...]
    options: list[Option]


def group_layers(body: Body) -> list[tuple[Layer, ...]]:
    """Groups grow with depth, since the first layers are the largest and the most fragile."""
    count = len(body.learned)
    growing = np.geomspace(1, count + 1, min(count, _MOST_GROUPS) + 1) - 1
    ends = np.maximum(np.rint(growing), np.arange(len(growing)))[1:]
    numbers = {layer.output: int(np.searchsorted(ends, i, "right")) for i, layer in enumerate(body.learned)}
    groups: list[list[Layer]] = [[] for _ in ends]
    for layer in body.layers:
        if not isinstance(layer, Learned):
            numbers[layer.output] = max(numbers.get(name, 0) for name in layer.inputs)
        groups[numbers[layer.output]].append(layer)
    return [tuple(group) for group in groups if group]


def _recipes(backend: Backend, body: Body, layers: Sequence[Layer]) -> Iterator[Plan]:
    narrow, wide = (unrounding(body, layers, backend.pins, wide=wide) for wide in (False, True))
    yield from (equalizing(layers), narrow, narrow.joined(equalizing(layers)), wide, wide.joined(equalizing(layers)))


def measure_groups(
    backend: Backend, first: Plan, moved: Callable[[bytes], float], key: object, hurry: Callable[[], bool]
) -> list[Group]:
    """`moved` measures a model, and `key` identifies how. Once `hurry` is true, no more recipes are tried."""
    body, values = backend.body.without(first.floats), backend.quantizer.calibration.statistics.values
    price = cost(backend.body, first, values)

    def damage(layers: Sequence[Layer], plan: Plan) -> float:
        names = [layer.name for layer in layers]

        def compute() -> Entry:
            return {"movement": np.array(moved(simulate(backend.candidate(plan), names)))}

        return float(backend.cache.fetch(("damage", backend.key, key, plan.to_json(), names), compute)["movement"])

    parts = group_layers(body)
    groups = [
        Group(layers, [Option(Plan(), 0, damage(layers, first))])
        for layers in track(parts, "Ranking layers", len(parts))
    ]
    total = sum(group.options[0].damage for group in groups)
    for group in track(groups, "Trying recipes", len(groups)):
        recipes = zip(_recipes(backend, body, group.layers), _recipes(backend, body, body.layers), strict=True)
        for extra, everywhere in recipes if group.options[0].damage > _NEGLIGIBLE * total else ():
            dearer = cost(backend.body, first.joined(extra), values) - price
            # A recipe that costs the same as another changes nothing more here.
            if not hurry() and not any(np.isclose(dearer, option.cost, atol=1) for option in group.options):
                group.options.append(Option(extra, dearer, damage(group.layers, first.joined(everywhere))))
        if floats := frozenset(layer.name for layer in group.layers) - backend.pins.integer:
            left = _LEFT_BY_FLOAT * min(option.damage for option in group.options)
            if any(layer.name not in floats for layer in group.layers if isinstance(layer, Learned)):
                continue
            extra = Plan(floats=floats)
            group.options.append(Option(extra, cost(backend.body, first.joined(extra), values) - price, left))
    return groups
