"""Which tensors must share what, so that the integer operators between them are exact.

The kernels know one scale a tensor, but a Conv can fold a different one for each channel into its weights, on either
side. So a tensor has a *profile*, its channels' scales relative to each other, wherever only scale-free operators lie
between Convs.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from quant.quantizer.body import Body
from quant.quantizer.layers import Activation, Arithmetic, Concat, Conv, Dense, Layer, Learned, Pick, Spatial
from quant.quantizer.plan import Plan

THIN = 4
"""A tensor with at most this many channels is taken for an image."""
GATED = ("silu", "mish", "hardswish")
Classes = dict[str, tuple[str, ...]]
"""From each tensor to all the tensors of its class, in the order of execution."""


@dataclass(frozen=True)
class Sharing:
    profiles: Classes
    zeros: Classes
    scales: Classes
    """Only among flat tensors."""
    flat: frozenset[str]
    """The tensors whose channels all have one scale."""
    recipes: dict[str, str]
    """For each activation's output: its kind, `bridge`, `table`, or `clip` if its producer saturates for it."""


def _classes(tensors: tuple[str, ...], links: Iterable[Iterable[str]]) -> Classes:
    members = {name: {name} for name in tensors}
    for link in links:
        merged = set[str]().union(*(members[name] for name in link))
        members.update(dict.fromkeys(merged, merged))
    order = {name: position for position, name in enumerate(tensors)}
    groups = {id(group): group for group in members.values()}
    ordered = {key: tuple(sorted(group, key=order.__getitem__)) for key, group in groups.items()}
    return {name: ordered[id(group)] for name, group in members.items()}


def _recipe(body: Body, layer: Activation, plan: Plan) -> str:
    kind, source = layer.curve.kind, layer.inputs[0]
    if layer.name in plan.bridged:
        return "bridge"
    # These recipes dictate their input's grid, which needs the input to be theirs alone.
    private = isinstance(body.producers.get(source), Conv | Arithmetic) and body.only_reader(source) is layer
    if kind == "relu":
        return "clip" if private else "leaky"
    if kind in ("relu6", "hardswish"):
        return "table" if not private or layer.name in plan.symmetric else "clip" if kind == "relu6" else kind
    return "table" if kind == "other" else kind


def moves(layer: Layer | None, recipes: dict[str, str]) -> bool:
    """Tell whether a layer's output holds the very levels of its input."""
    return isinstance(layer, Spatial | Pick | Concat) or (layer is not None and recipes.get(layer.output) == "clip")


def multiplications(body: Body, recipes: dict[str, str], tensor: str) -> int:
    """Count the passes over a tensor that a profile adds."""
    readers = sum(recipes.get(layer.output) == "bridge" for layer in body.readers[tensor])
    return readers + 2 * (recipes.get(tensor) in GATED) + (recipes.get(tensor) == "bridge")


def find_sharing(body: Body, plan: Plan) -> Sharing:
    recipes = {layer.output: _recipe(body, layer, plan) for layer in body.layers if isinstance(layer, Activation)}
    links, flat = [], set[str]()
    for layer in body.layers:
        if recipes.get(layer.output) in ("table", "sigmoid") or layer.name in plan.one_activation_scale:
            flat.update([*layer.inputs, layer.output])
        elif isinstance(layer, Arithmetic) and layer.op_type == "Mul":
            flat.add(layer.inputs[1])
        if isinstance(layer, Arithmetic) and layer.op_type == "Mul":
            links.append([layer.inputs[0], layer.output])
        elif not isinstance(layer, Learned | Concat | Pick) and recipes.get(layer.output) != "bridge":
            links.append([*layer.inputs, layer.output])
    profiles = _classes(body.tensors, links)
    flat.update(name for name in body.tensors if name not in body.producers and body.channels(name) <= THIN)
    flat.update(layer.inputs[0] for layer in body.learned if isinstance(layer, Dense))

    for group in set(profiles.values()):
        layers = [body.producers[name] for name in group if name in body.producers]
        gated = any(recipes.get(layer.output) in GATED for layer in layers)
        priced = any(multiplications(body, recipes, name) for name in group)
        # A Concat or a Pick brings its inputs' profile along, which others in the class can adopt only after it.
        inherited = [layer.output for layer in layers if isinstance(layer, Concat | Pick)]
        unwanted = priced and plan.equalized.isdisjoint(layer.name for layer in layers)
        if unwanted or (gated and inherited) or inherited not in ([], [group[0]]):
            flat.update(group)

    regrouping = [layer for layer in body.layers if isinstance(layer, Concat | Pick)]
    flat.intersection_update(body.tensors)
    while True:
        grown = {member for name in flat for member in profiles[name]}
        grown.update(name for layer in regrouping if layer.output in flat for name in layer.inputs)
        if grown == flat:
            break
        flat = grown
    moving = [[*layer.inputs, layer.output] for layer in body.layers if moves(layer, recipes)]
    scales = _classes(body.tensors, (link for link in moving if link[-1] in flat))
    return Sharing(profiles, _classes(body.tensors, moving), scales, frozenset(flat), recipes)
