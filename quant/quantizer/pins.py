"""What the config fixes: from settings on the input model's nodes to a Plan that the search may only add to."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnx

from quant.config.schema import NodeSettings, Quantization
from quant.errors import ConfigError, nearest, some
from quant.graph.names import Origin
from quant.quantizer.body import Body
from quant.quantizer.layers import Layer, Learned
from quant.quantizer.plan import Plan
from quant.quantizer.writer import SAFE_WEIGHT_LIMIT

_FULL_WEIGHT_LIMIT = 127
_FEW_IMAGES = 32
Choices = dict[str, tuple[tuple[str, ...], str]]
"""From a key such as `weight.dtype` to the values allowed, and the setting that said so."""
Rule = tuple[str, Sequence[Origin], NodeSettings]
"""A setting's name, the nodes that it reaches, and its values."""


@dataclass(frozen=True)
class Pins:
    """`integer` names the layers that must not turn float. `reasons` gives the setting behind each of `plan.floats`."""

    plan: Plan
    integer: frozenset[str]
    reasons: Mapping[str, str]
    notes: tuple[str, ...]


def _matching(pattern: str, origins: Sequence[Origin]) -> list[Origin]:
    found = [origin for origin in origins if origin.name == pattern or re.fullmatch(pattern, origin.name)]
    if not found:
        raise ConfigError(
            f"quantization.op_wise: {pattern!r} matches no node of the input model. The nearest names are "
            f"{nearest(pattern, (origin.name for origin in origins), 3)}. `quant inspect --nodes MODEL` lists them all."
        )
    return found


def _of_type(op_type: str, origins: Sequence[Origin]) -> list[Origin]:
    found = [origin for origin in origins if origin.op_type == op_type]
    if not found and not onnx.defs.has(op_type):
        types = nearest(op_type.capitalize(), {origin.op_type for origin in origins}, 3)
        raise ConfigError(
            f"quantization.optype_wise: there is no op type {op_type!r}. The model's nearest are {types}."
        )
    return found


def _rules(settings: Quantization, origins: Sequence[Origin]) -> list[Rule]:
    rules: list[Rule] = [("model_wise", origins, settings.model_wise)]
    rules += [(f"optype_wise {key!r}", _of_type(key, origins), value) for key, value in settings.optype_wise.items()]
    return rules + [(f"op_wise {key!r}", _matching(key, origins), value) for key, value in settings.op_wise.items()]


def _choices(rules: Sequence[Rule], body: Body) -> dict[str, Choices]:
    """Merge the settings that reach each layer, the most specific last."""
    owners = {name: layer.name for layer in body.layers for node in layer.nodes for name in node.output}
    found = defaultdict[str, Choices](dict)
    for source, reached, node_settings in rules:
        given = node_settings.model_dump(exclude_none=True)
        values = {f"{part}.{key}": (value, source) for part, keys in given.items() for key, value in keys.items()}
        for name in {owners[tensor] for origin in reached for tensor in origin.tensors if tensor in owners}:
            found[name].update(values)
    return found


def _idle(rules: Sequence[Rule], body: Body) -> list[str]:
    """Note the settings that ask something of integers, and reach only nodes without an integer form."""
    owned = {name for layer in body.layers for node in layer.nodes for name in node.output}
    idle = [
        source
        for source, reached, values in rules
        if reached
        and owned.isdisjoint(tensor for origin in reached for tensor in origin.tensors)
        and "fp32" not in (*(values.activation.dtype or ()), *(values.weight.dtype or ()))
    ]
    return (
        [f"These settings have no effect, since their nodes are float in any case: {some(idle, 12)}."] if idle else []
    )


def _outermost(settings: Quantization, body: Body) -> dict[str, str]:
    reasons = {}
    if not settings.recipes.first_conv_or_matmul_quantization:
        later = body.graph.downstream(layer.output for layer in body.learned)
        first = (layer.name for layer in body.learned if layer.inputs[0] not in later)
        reasons.update(dict.fromkeys(first, "recipes.first_conv_or_matmul_quantization"))
    if not settings.recipes.last_conv_or_matmul_quantization:
        earlier = body.graph.pruned([layer.inputs[0] for layer in body.learned]).producers
        last = (layer.name for layer in body.learned if layer.output not in earlier)
        reasons.update(dict.fromkeys(last, "recipes.last_conv_or_matmul_quantization"))
    return reasons


def _notes(settings: Quantization, origins: Sequence[Origin], slower: list[str], coarser: list[str]) -> list[str]:
    notes = []
    if slower:
        notes.append(
            f"The config keeps {len(slower)} layers float, which costs speed. To let the search decide, delete these "
            f"under quantization: {some(dict.fromkeys(slower), 12)}."
        )
    if (count := max(settings.calibration.sampling_size)) < _FEW_IMAGES:
        coarser = [*coarser, f"calibration.sampling_size ({count})"]
    if settings.calibration.method != "mse":
        coarser = [*coarser, f"calibration.method ({settings.calibration.method})"]
    if coarser:
        notes.append(
            "The config has settings that cost accuracy. For the defaults, delete these under quantization: "
            f"{some(dict.fromkeys(coarser), 12)}."
        )
    if absent := [key for key in settings.optype_wise if not _of_type(key, origins)]:
        notes.append(f"quantization.optype_wise names op types that the model does not have: {some(absent)}.")
    if settings.full_range_weights:
        notes.append("With quantization.full_range_weights, the model is VNNI-only: other x86 CPUs give wrong outputs.")
    return notes


def read_pins(settings: Quantization, origins: Sequence[Origin], body: Body, *, qdq: bool) -> Pins:
    rules = _rules(settings, origins)
    choices = _choices(rules, body)

    def without(key: str, value: str, layers: Sequence[Layer] = body.layers) -> dict[str, str]:
        """Find the layers for which `key` is given and rules `value` out, with the setting that does."""
        given = ((layer.name, *choices[layer.name][key]) for layer in layers if key in choices[layer.name])
        return {name: source for name, values, source in given if value not in values}

    learned: Sequence[Learned] = body.learned
    floats = (
        _outermost(settings, body) | without("activation.dtype", "uint8") | without("weight.dtype", "int8", learned)
    )
    integer = without("activation.dtype", "fp32") | without("weight.dtype", "fp32", learned)
    if all(layer.name in floats for layer in learned):
        raise ConfigError(
            f"Nothing is left to quantize: {some(dict.fromkeys(floats.values()))} pins every Conv to float."
        )
    methods = {name: keys["activation.algorithm"] for name, keys in choices.items() if "activation.algorithm" in keys}
    coarse = {
        "activation.scheme": without("activation.scheme", "asym"),
        "activation.granularity": without("activation.granularity", "per_channel"),
        "weight.granularity": without("weight.granularity", "per_channel", learned),
        "activation.algorithm": {name: source for name, (values, source) in methods.items() if values[0] != "mse"},
    }
    plan = Plan(
        floats=frozenset(floats),
        pinned=frozenset(floats),
        ranges=frozenset((name, values[0]) for name, (values, _) in methods.items()),
        symmetric=frozenset(coarse["activation.scheme"]),
        one_activation_scale=frozenset(coarse["activation.granularity"]),
        one_weight_scale=frozenset(coarse["weight.granularity"]),
        method=settings.calibration.method,
        percentile=settings.calibration.percentile,
        weight_limit=_FULL_WEIGHT_LIMIT if settings.full_range_weights else SAFE_WEIGHT_LIMIT,
        qdq=qdq,
    )
    coarser = sorted(f"{key} of {source}" for key, sources in coarse.items() for source in sources.values())
    notes = _notes(settings, origins, list(floats.values()), coarser) + _idle(rules, body)
    return Pins(plan, frozenset(integer.keys() - floats.keys()), floats, tuple(notes))
