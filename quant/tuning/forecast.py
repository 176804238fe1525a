"""The movement that a Plan would cause, without building it.

The statistics tell how much error each layer adds under each recipe. Each group's measured damage tells how far such
an error moves detections.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quant.arrays import Array
from quant.quantizer.backend import Backend
from quant.quantizer.candidate import Candidate
from quant.quantizer.grids import Calibration
from quant.quantizer.importance import of_output
from quant.quantizer.layers import Activation, Learned
from quant.quantizer.outline import Outline
from quant.quantizer.plan import Plan
from quant.quantizer.recipes import equalizing
from quant.quantizer.remainder import refined_filters
from quant.quantizer.sharing import THIN, moves
from quant.tuning.sensitivity import Group

_CLIPPING = 1.5
"""A tensor's whole error, relative to that of its rounding."""


@dataclass(frozen=True, eq=False)
class _Errors:
    """Squared errors, weighted by importance, by the tensor that they arise in."""

    rounding: dict[str, float]
    gates: dict[str, float]
    """These include the rounding of the activation's input."""
    weights: dict[str, float]
    refined: dict[str, float]

    @classmethod
    def of(cls, candidate: Candidate, calibration: Calibration) -> "_Errors":
        grids, importance, values = candidate.grids, calibration.importance, calibration.statistics.values
        rounding = {name: _CLIPPING * float(importance[name] @ grid.scales**2) / 12 for name, grid in grids.items()}
        gates, weights, refined = {}, {}, {}
        for layer in candidate.body.layers:
            weight, source = of_output(layer, importance), layer.inputs[0]
            if isinstance(layer, Activation) and (gate := candidate.gates.get(layer.output)):
                errors = gate.errors(layer.curve, values[source].samples, grids[source], grids[layer.output])
                gates[layer.output] = float(weight @ errors.var(0))
            elif isinstance(layer, Learned):
                rounded = candidate.weights[layer.output]
                by_filter: Array = weight * rounded.errors**2
                weights[layer.output] = float(by_filter.sum())
                refined[layer.output] = float(np.delete(by_filter, refined_filters(rounded, weight)).sum())
        return cls(rounding, gates, weights, refined)


class Forecast:
    def __init__(self, backend: Backend, first: Plan, groups: Sequence[Group]) -> None:
        plans = first, first.joined(equalizing(backend.body.layers))
        self._flat, self._even = (_Errors.of(backend.candidate(plan), backend.quantizer.calibration) for plan in plans)
        expected = dict.fromkeys(self._flat.rounding | self._flat.weights, 0.0)
        for tensor, error in self._errors(Outline.of(backend.body, first)):
            expected[tensor] += error
        self._gains: dict[str, float] = {}
        for group in groups:
            # A tensor that comes from float nodes counts with the first group to read it.
            tensors = {layer.output for layer in group.layers} | {x for layer in group.layers for x in layer.inputs}
            tensors -= self._gains.keys() | {x.output for other in groups if other is not group for x in other.layers}
            total = sum(expected[name] for name in sorted(tensors))
            self._gains |= dict.fromkeys(tensors, group.damage / total if total else 0.0)

    def _errors(self, outline: Outline) -> Iterator[tuple[str, float]]:
        body, sharing = outline.integer, outline.sharing

        def at(tensor: str) -> _Errors:
            return self._flat if tensor in sharing.flat else self._even

        in_gates = set[str]()
        for layer in body.layers:
            errors = at(layer.inputs[0])
            if isinstance(layer, Learned):
                yield layer.output, (errors.refined if layer in outline.refined else errors.weights)[layer.output]
            elif layer.output in errors.gates and sharing.recipes[layer.output] != "bridge":
                in_gates.add(layer.inputs[0])
                yield layer.output, errors.gates[layer.output]
        for tensor in body.tensors:
            producer = body.producers.get(tensor)
            exact = moves(producer, sharing.recipes) if producer else body.channels(tensor) <= THIN
            if not exact and tensor not in in_gates and tensor not in outline.unrounded:
                yield tensor, at(tensor).rounding[tensor]

    def damage(self, outline: Outline) -> float:
        return sum(self._gains[tensor] * error for tensor, error in self._errors(outline))
