"""Choosing the uint8 grid of every integer tensor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from quant.arrays import Array
from quant.quantizer.body import Body
from quant.quantizer.classic_ranges import classic_range
from quant.quantizer.curves import Function
from quant.quantizer.layers import Activation, Concat, Conv, Learned, Pick
from quant.quantizer.noise import Noise, best_scale, fixed_range, measure_noise, useful_range, zero_costs
from quant.quantizer.plan import Plan
from quant.quantizer.sharing import THIN, Sharing, moves
from quant.quantizer.statistics import Statistics

_BALANCE, _DEPTHWISE_BALANCE = 0.7, 0.9
"""How far channels are equalized. All the way would leave dense filters too few levels for their small weights."""
_HEAD_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """value = scales[channel] * (level - zero) + offsets[channel]. Only a head's output has offsets."""

    scales: Array
    zero: int
    offsets: Array | None = None

    @property
    def scale(self) -> float:
        """The one scale that the kernels are told."""
        return float(self.scales.max())

    @property
    def profile(self) -> Array:
        return self.scales / self.scale

    @property
    def flat(self) -> bool:
        return bool(np.allclose(self.profile, 1, rtol=1e-6))

    def round(self, values: Array) -> Array:
        """Round (..., channels) values to the nearest levels."""
        return np.asarray(np.clip(np.rint(values / self.scales), -self.zero, 255 - self.zero) * self.scales)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is known of a model's tensors, with the noise curves that candidates have in common."""

    statistics: Statistics
    importance: Mapping[str, Array]
    depths_left: Mapping[str, int]
    _noises: dict[tuple[str, str, bytes], Noise] = field(default_factory=dict)

    def noise(self, tensor: str, after: Activation | None, profile: Array) -> Noise:
        seen_at = after.output if after else tensor
        if (key := (tensor, seen_at, profile.tobytes())) not in self._noises:
            values, function = self.statistics.values[tensor], after.curve.function if after else None
            weight, depth = self.importance[seen_at], self.depths_left.get(tensor)
            self._noises[key] = measure_noise(values, weight, depth, profile, function)
        return self._noises[key]


class GridFitter:
    """Zero points come first, since a Concat joins tensors whose scales depend on each other's."""

    def __init__(self, body: Body, plan: Plan, sharing: Sharing, calibration: Calibration) -> None:
        self._body, self._plan, self._sharing, self._calibration = body, plan, sharing, calibration
        self._values = calibration.statistics.values
        self._methods = dict(plan.ranges)
        self._profiles: dict[str, Array] = {}
        self._zeros: dict[str, int] = {}
        self._grids: dict[str, Grid] = {}

    def fit(self) -> dict[str, Grid]:
        for name in self._body.tensors:
            self._grids[name] = self._grid(name)
        return self._grids

    def _after(self, tensor: str) -> Function | None:
        activation = self._body.activation_after(tensor)
        return activation.curve.function if activation else None

    def _sources(self, tensors: tuple[str, ...]) -> list[str]:
        """Keep the tensors that are rounded, rather than copied."""
        return [name for name in tensors if not moves(self._body.producers.get(name), self._sharing.recipes)]

    def _recipe_after(self, tensor: str) -> str | None:
        activation = self._body.activation_after(tensor)
        return self._sharing.recipes[activation.output] if activation else None

    def _need(self, tensor: str) -> Array:
        """The scale that each channel would take on its own, relative to the typical one."""
        lows, highs = useful_range(self._values[tensor], self._after(tensor))
        weight, below = self._calibration.importance[tensor], np.linspace(0.002, 0.998, 33)[:, None]
        options = np.maximum(-lows / below, highs / (1 - below)) + 1e-12
        need = options[(options**2 @ weight).argmin()]
        return np.asarray(need / np.sqrt(need**2 @ weight / weight.sum()))

    def own_profile(self, tensor: str) -> Array:
        """The channels' relative scales, unless a Concat or a Pick brings others."""
        group = self._sharing.profiles[tensor]
        if group[0] not in self._profiles:
            profile = np.ones(self._values[tensor].lows.shape[1])
            if tensor not in self._sharing.flat:
                need = np.max([self._need(name) for name in self._sources(group) or [tensor]], 0)
                readers = [layer for name in group for layer in self._body.readers[name] if isinstance(layer, Learned)]
                depthwise = readers and all(layer.depthwise for layer in readers)
                profile = (need / need.max()) ** (_DEPTHWISE_BALANCE if depthwise else _BALANCE)
                # An equalized gate multiplies by the profile, as uint8.
                profile = np.maximum(np.ceil(profile * 255), 2) / 255
            self._profiles[group[0]] = profile
        return self._profiles[group[0]]

    def _noise(self, tensor: str, profile: Array) -> Noise:
        layer, values = self._body.producers.get(tensor), self._values[tensor]
        method = self._methods.get(layer.name, self._plan.method) if layer else self._plan.method
        if layer is None and len(profile) <= THIN:
            method = "minmax"  # An image is on a grid already.
        if method == "mse":
            return self._calibration.noise(tensor, self._body.activation_after(tensor), profile)
        if self._recipe_after(tensor) == "clip":
            values = self._values[self._body.readers[tensor][0].output]
        return fixed_range(*classic_range(values, profile, method, self._plan.percentile))

    def _zero(self, tensor: str) -> int:
        group = self._sharing.zeros[tensor]
        if group[0] not in self._zeros:
            sources = self._sources(group)
            together = dict.fromkeys(self._sharing.scales[name] for name in sources)
            noises = ([self._noise(name, self.own_profile(name)) for name in self._sources(part)] for part in together)
            zero = int(np.sum([zero_costs(part) for part in noises], 0)[:255].argmin())
            names = {layer.name for name in group if (layer := self._body.producers.get(name))}
            rectified = all(self._recipe_after(name) == "clip" for name in sources)
            self._zeros[group[0]] = 0 if rectified else 128 if names & self._plan.symmetric else zero
        return self._zeros[group[0]]

    def _grid(self, tensor: str) -> Grid:
        layer, group = self._body.producers.get(tensor), self._sharing.profiles[tensor]
        if layer and moves(layer, self._sharing.recipes):
            scales = np.concatenate([self._grids[name].scales for name in layer.inputs])
            return Grid(scales[layer.index] if isinstance(layer, Pick) else scales, self._grids[layer.inputs[0]].zero)
        if isinstance(layer, Conv) and not self._body.readers[tensor]:
            return self._head(tensor)

        inherited = isinstance(self._body.producers.get(group[0]), Concat | Pick)
        profile = self._grids[group[0]].profile if inherited else self.own_profile(tensor)
        together, zero = self._sources(self._sharing.scales[tensor]), self._zero(tensor)
        profiles = {name: profile if name == tensor else self.own_profile(name) for name in together}
        scale = best_scale([self._noise(name, own) for name, own in profiles.items()], zero)
        activations = filter(None, map(self._body.activation_after, together))
        if any(self._sharing.recipes[each.output] == "clip" and each.curve.kind == "relu6" for each in activations):
            scale = min(scale, 6 / (255 - zero))
        if self._recipe_after(tensor) == "hardswish" and tensor in self._sharing.flat:
            # With -3, 0 and 3 on levels, the gate is exact.
            zero = int(np.clip(255 * 3 / (3 + (255 - zero) * scale), 1, 127))
            scale = 3 / zero
        return Grid(scale * profile, zero)

    def _head(self, tensor: str) -> Grid:
        low, high = (
            ends.astype(np.float64) for ends in (self._values[tensor].lows.min(0), self._values[tensor].highs.max(0))
        )
        return Grid((high - low) * (1 + 2 * _HEAD_MARGIN) / 255 + 1e-8, 128, (low + high) / 2)
