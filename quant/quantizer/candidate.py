"""All the numbers of one candidate: grids, gates and weights, with biases corrected for the error of Mish gates."""

from dataclasses import dataclass, field, replace

import numpy as np

from quant.arrays import Array
from quant.quantizer.body import Body
from quant.quantizer.gates import Gate, fit_gate
from quant.quantizer.grids import Calibration, Grid, GridFitter
from quant.quantizer.layers import Activation, Arithmetic, Concat, Learned, Pick
from quant.quantizer.outline import Outline
from quant.quantizer.plan import Plan
from quant.quantizer.remainder import Remainder, find_remainder
from quant.quantizer.rounding import Weights, round_weights
from quant.quantizer.sharing import GATED
from quant.runtime import in_parallel


@dataclass(frozen=True, eq=False)
class Candidate:
    """`body` holds only the integer layers. The mappings are by tensor: a layer's is its output."""

    body: Body
    plan: Plan
    recipes: dict[str, str]
    grids: dict[str, Grid]
    gates: dict[str, Gate]
    weights: dict[str, Weights]
    remainders: dict[str, Remainder]
    drifts: dict[str, Array]
    """The mean error in each channel, which the biases of its readers make up for."""
    unrounded: frozenset[str]
    """The Conv outputs that go to float without passing through uint8."""
    pinned: frozenset[str]
    """The outputs of the Plan's pinned layers."""


@dataclass(frozen=True, eq=False)
class Quantizer:
    """Makes candidates, and keeps the rounded weights that they have in common."""

    body: Body
    calibration: Calibration
    _rounded: dict[tuple[str, bytes, int, bool], Weights] = field(default_factory=dict)

    def candidate(self, plan: Plan) -> Candidate:
        outline, statistics = Outline.of(self.body, plan), self.calibration.statistics
        body, sharing = outline.integer, outline.sharing
        grids = GridFitter(body, plan, sharing, self.calibration).fit()
        gates = {
            layer.output: fit_gate(
                layer.curve,
                grids[layer.inputs[0]],
                grids[layer.output],
                statistics.values[layer.inputs[0]],
                self.calibration.importance[layer.output],
            )
            for layer in body.layers
            if isinstance(layer, Activation) and sharing.recipes[layer.output] in GATED
        }
        drifts = self._drifts(body, grids, gates)

        def weigh(layer: Learned) -> tuple[str, Weights]:
            scales, one_scale = grids[layer.inputs[0]].scales, layer.name in plan.one_weight_scale
            if (key := (layer.name, scales.tobytes(), plan.weight_limit, one_scale)) not in self._rounded:
                patches = statistics.patches[layer.name]
                self._rounded[key] = round_weights(layer, patches, scales, plan.weight_limit, one_scale=one_scale)
            sums = np.einsum("ocyx->oc", layer.weight).reshape(layer.groups, -1, layer.weight.shape[1])
            shift = (sums @ drifts[layer.inputs[0]].reshape(layer.groups, -1, 1)).ravel()
            return layer.output, replace(self._rounded[key], bias=self._rounded[key].bias - shift)

        weights = dict(in_parallel(weigh, body.learned))
        remainders = {
            layer.output: find_remainder(
                layer,
                weights[layer.output],
                grids[layer.inputs[0]].scales,
                statistics.patches[layer.name].mean.ravel(),
                self.calibration.importance[layer.output],
                plan.weight_limit,
            )
            for layer in outline.refined
        }
        pinned = frozenset(layer.output for layer in self.body.layers if layer.name in plan.pinned)
        return Candidate(
            body, plan, sharing.recipes, grids, gates, weights, remainders, drifts, outline.unrounded, pinned
        )

    def _drifts(self, body: Body, grids: dict[str, Grid], gates: dict[str, Gate]) -> dict[str, Array]:
        """The mean error that Mish gates have left in each channel of each tensor since the last Conv."""
        values = self.calibration.statistics.values
        drifts = {name: np.zeros(len(grid.scales)) for name, grid in grids.items()}
        for layer in body.layers:
            if isinstance(layer, Activation):
                if layer.curve.kind == "mish" and (gate := gates.get(layer.output)):
                    source = layer.inputs[0]
                    errors = gate.errors(layer.curve, values[source].samples, grids[source], grids[layer.output])
                    drifts[layer.output] = errors.mean(0)
            elif isinstance(layer, Concat | Pick):
                joined = np.concatenate([drifts[name] for name in layer.inputs])
                drifts[layer.output] = joined[layer.index] if isinstance(layer, Pick) else joined
            elif not isinstance(layer, Learned) and not (isinstance(layer, Arithmetic) and layer.op_type == "Mul"):
                drifts[layer.output] = np.sum([drifts[name] for name in layer.inputs], 0)
        return drifts
