"""Activations: any run of elementwise nodes on one tensor, recognised by its values rather than its spelling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from onnx import NodeProto

from quant.arrays import Array
from quant.graph.builder import Builder
from quant.graph.model import Graph, attributes

Kind = Literal["relu", "relu6", "leaky", "silu", "mish", "hardswish", "sigmoid", "other"]
Function = Callable[[Array], Array]


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def _mish(x: Array) -> Array:
    squared = sigmoid(-x) ** 2  # tanh(softplus(x)), with nothing that can overflow.
    return np.asarray(x * (1 - squared) / (1 + squared))


def quick_mish(builder: Builder, x: str, output: str | None = None) -> str:
    """x * (1 - s^2) / (1 + s^2) with s = sigmoid(-x). onnxruntime's Log and Softplus are slow, and use one thread."""
    closed = builder.add("Sigmoid", builder.add("Neg", x))
    squared, one = builder.add("Mul", closed, closed), np.float32(1)
    gate = builder.add("Div", builder.add("Sub", one, squared), builder.add("Add", one, squared))
    return builder.add("Mul", x, gate, output=output)


_KNOWN: dict[Kind, Function] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "silu": lambda x: x * sigmoid(x),
    "mish": _mish,
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": sigmoid,
}
_OPS: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Max": np.maximum,
    "Min": np.minimum,
    "Neg": np.negative,
    "Abs": np.abs,
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "Mish": _mish,
    "Relu": _KNOWN["relu"],
    "HardSwish": _KNOWN["hardswish"],
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Swish": lambda x, alpha=1.0: x * sigmoid(alpha * x),
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x > 0, x, alpha * x),
    "PRelu": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "Elu": lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x)),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
}
_PROBE = np.concatenate([np.linspace(-12, 12, 193), [-300, -60, 20, 60, 300]])


@dataclass(frozen=True)
class Curve:
    """`slope` is that of a leaky ReLU's negative side."""

    kind: Kind
    function: Function
    slope: float = 0.0


def _is_elementwise(graph: Graph, node: NodeProto, known: set[str]) -> bool:
    if node.domain or node.op_type not in _OPS or (node.op_type in ("Max", "Min") and len(node.input) != 2):
        return False
    constants = [graph.constants.get(name) for name in node.input if name and name not in known]
    return all(value is not None and value.size == 1 and value.ndim <= 4 for value in constants)


def find_run(graph: Graph, source: str, first: NodeProto) -> list[NodeProto]:
    """Find the longest elementwise run from `source` that holds `first` and shows only its last result outside."""
    known, nodes, frontier = {source}, [], [source]
    while frontier:
        for node in graph.readers[frontier.pop(0)]:
            if node.output[0] not in known and _is_elementwise(graph, node, known):
                known.add(node.output[0])
                frontier.append(node.output[0])
                nodes.append(node)
    for last in reversed(nodes):
        needed, run = {last.output[0]}, []
        for node in reversed(nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                run.append(node)
        inner = [node.output[0] for node in run[1:]]
        closed = all(name not in graph.outputs and all(r in run for r in graph.readers[name]) for name in inner)
        if closed and first in run:
            return run[::-1]
    return []


def curve_of(graph: Graph, source: str, run: list[NodeProto]) -> Curve | None:
    """Return None for a function that is not finite everywhere."""
    constants = {name: graph.constants[name].item() for node in run for name in node.input if name in graph.constants}

    def function(x: Array) -> Array:
        values = {**constants, source: x.astype(np.float64), "": None}
        with np.errstate(all="ignore"):
            for node in run:
                values[node.output[0]] = _OPS[node.op_type](*(values[name] for name in node.input), **attributes(node))
        return np.asarray(values[run[-1].output[0]])

    probed = function(_PROBE)
    for kind, known in _KNOWN.items():
        if np.allclose(probed, known(_PROBE), rtol=1e-3, atol=1e-3):  # Loose enough for float16 constants.
            return Curve(kind, known)
    slope = float(-function(np.array([-1.0]))[0])
    if 0 < slope < 1 and np.allclose(probed, np.maximum(_PROBE, slope * _PROBE)):
        return Curve("leaky", lambda x: np.maximum(x, slope * x), slope)
    return Curve("other", function) if (np.abs(probed) < 1e6).all() else None
