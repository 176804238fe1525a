"""Plans in order of cost, each the cheapest found for its damage."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from quant.quantizer.layers import Learned
from quant.quantizer.plan import Plan
from quant.quantizer.statistics import Values
from quant.tuning.cost import products
from quant.tuning.sensitivity import Group

_MOST_FLOAT = 0.5
"""With a larger share of its products in float, a model is not what anyone means by INT8."""
_PRICE_STEPS = 2000


@dataclass(frozen=True)
class Rung:
    plan: Plan
    cost: float
    damage: float


def build_ladder(first: Plan, groups: Sequence[Group], values: Mapping[str, Values]) -> list[Rung]:
    """Choose one option a group, as in a knapsack. The groups' damages are taken to add up."""
    work = [sum(products(layer, values) for layer in group.layers if isinstance(layer, Learned)) for group in groups]
    step = sum(max(abs(option.cost) for option in group.options) for group in groups) / _PRICE_STEPS or 1
    # Each entry holds cost, damage, products in float and the options chosen.
    front: list[tuple[float, float, float, tuple[Plan, ...]]] = [(0, 0, 0, ())]
    for group, count in zip(groups, work, strict=True):
        grown = [
            (
                price + option.cost,
                damage + option.damage,
                floats + count * bool(option.extra.floats),
                (*chosen, option.extra),
            )
            for price, damage, floats, chosen in front
            for option in group.options
        ]
        front = []
        for entry in sorted(grown, key=lambda entry: (round(entry[0] / step), entry[1])):
            if entry[2] <= _MOST_FLOAT * sum(work) and (not front or entry[1] < front[-1][1]):
                front.append(entry)
    return [Rung(functools.reduce(Plan.joined, chosen, first), price, damage) for price, damage, _, chosen in front]
