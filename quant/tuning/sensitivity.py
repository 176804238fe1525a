"""How far detections move when one group of layers is quantized alone."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from quant.cache import Entry
from quant.progress import track
from quant.quantizer.backend import Backend
from quant.quantizer.body import Body
from quant.quantizer.layers import Layer, Learned
from quant.quantizer.plan import Plan
from quant.tuning.simulation import simulate

_EARLY_GROUPS, _LATE_GROUPS = 9, 3


@dataclass(frozen=True)
class Group:
    """Convs with what follows each, and the movement that they cause under the first Plan."""

    layers: tuple[Layer, ...]
    damage: float


def group_layers(body: Body) -> list[tuple[Layer, ...]]:
    """The first layers are the most fragile and the last ones set the boxes, so groups are small at both ends."""
    to_head = body.depths_left
    early = [layer for layer in body.learned if to_head[layer.output] >= _LATE_GROUPS]
    growing = np.geomspace(1, len(early) + 1, min(len(early), _EARLY_GROUPS) + 1) - 1
    ends = np.maximum(np.rint(growing), np.arange(len(growing)))[1:]
    numbers = {layer.output: _EARLY_GROUPS + _LATE_GROUPS - to_head[layer.output] for layer in body.learned}
    numbers |= {layer.output: int(np.searchsorted(ends, i, "right")) for i, layer in enumerate(early)}
    groups: dict[int, list[Layer]] = {}
    for layer in body.layers:
        if not isinstance(layer, Learned):
            numbers[layer.output] = max(numbers.get(name, 0) for name in layer.inputs)
        groups.setdefault(numbers[layer.output], []).append(layer)
    return [tuple(groups[number]) for number in sorted(groups)]


def measure_groups(backend: Backend, first: Plan, moved: Callable[[bytes], float], key: object) -> list[Group]:
    """`moved` measures a model, and `key` identifies how."""
    candidate = functools.cache(lambda: backend.candidate(first))

    def damage(layers: Sequence[Layer]) -> float:
        names = [layer.name for layer in layers]

        def compute() -> Entry:
            return {"movement": np.array(moved(simulate(candidate(), names)))}

        return float(backend.cache.fetch(("damage", backend.key, key, first.to_json(), names), compute)["movement"])

    parts = group_layers(backend.body.without(first.floats))
    return [Group(layers, damage(layers)) for layers in track(parts, "Ranking layers", len(parts))]
