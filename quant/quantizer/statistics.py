"""One streamed pass over the calibration images, whose result serves every candidate.

Memory does not grow with the number of images: each tensor keeps a fixed number of pixels and extremes, and each
learned layer the covariance of its input patches.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import NodeProto

from quant.arrays import Array, Feed
from quant.cache import Entry
from quant.graph.builder import Builder, rewrite
from quant.graph.model import Graph
from quant.progress import track
from quant.quantizer.body import Body
from quant.quantizer.curves import quick_mish
from quant.quantizer.layers import Activation, Dense, Learned
from quant.runtime import Session, cores, in_parallel, release_memory

_EXTREMES = 32
_SAMPLED_VALUES, _FEWEST_PIXELS = 2**16, 256
_PATCH_VALUES, _FEWEST_PATCHES, _MOST_PATCHES = 2**29, 4096, 32768
_BLOCK = 576
"""The most weights of a filter whose inputs are correlated with each other. It bounds time and memory."""
_BATCHED_PATCHES = 192


@dataclass(frozen=True, eq=False)
class Values:
    """One tensor: random `samples` (pixels, channels), and the `lows` and `highs` (runs of images, channels)."""

    samples: Array
    lows: Array
    highs: Array
    pixels: float
    """Pixels in one image's tensor."""


@dataclass(frozen=True, eq=False)
class Patches:
    """The inputs that a layer's filters see: `mean` (blocks, size) and `covariance` (blocks, size, size)."""

    mean: Array
    covariance: Array


@dataclass(frozen=True, eq=False)
class Statistics:
    values: Mapping[str, Values]
    patches: Mapping[str, Patches]

    @classmethod
    def from_entry(cls, entry: Entry, body: Body) -> "Statistics":
        """A tensor that was empty on every image has no statistics."""
        values = {
            name: Values(entry[f"samples{i}"], entry[f"lows{i}"], entry[f"highs{i}"], float(entry[f"pixels{i}"]))
            for i, name in enumerate(body.tensors)
            if f"samples{i}" in entry
        }
        patches = {
            layer.name: Patches(entry[f"mean{i}"], entry[f"covariance{i}"])
            for i, layer in enumerate(body.learned)
            if f"mean{i}" in entry
        }
        return cls(values, patches)


def _share(total: int, step: int, steps: int) -> int:
    """Spread `total` draws over the steps."""
    return -(-total * (step + 1) // steps) + (-total * step // steps)


def _finite(x: Array) -> Array:
    return x if np.isfinite(x).all() else np.nan_to_num(x, posinf=0, neginf=0)


class _ValueCollector:
    def __init__(self, tensor: str, seed: list[int]) -> None:
        self.tensor, self._random = tensor, np.random.default_rng(seed)
        self._samples: list[Array] = []
        self._extremes: list[Array] = []
        self._seen, self._pixels = 0, 0

    def add(self, x: Array, step: int, steps: int) -> None:
        extremes = np.stack([-x.min((0, 2, 3)), x.max((0, 2, 3))])
        if not np.isfinite(extremes).all():
            return self.add(_finite(x), step, steps)
        if len(self._extremes) < _EXTREMES:
            self._extremes.append(extremes)
        run = self._extremes[self._seen % _EXTREMES]
        np.maximum(run, extremes, out=run)
        self._seen, self._pixels = self._seen + 1, self._pixels + x.size // x.shape[1]
        count = _share(max(_FEWEST_PIXELS, _SAMPLED_VALUES // x.shape[1]), step, steps)
        if count or not self._samples:
            image, row, column = self._random.integers(0, (len(x), *x.shape[2:]), (max(count, 1), 3)).T
            self._samples.append(x[image, :, row, column])
        return None

    def finish(self) -> Entry:
        if not self._seen:
            return {}
        extremes, pixels = np.stack(self._extremes), np.array(self._pixels / self._seen)
        samples, self._samples = np.concatenate(self._samples), []
        return {"samples": samples, "lows": -extremes[:, 0], "highs": extremes[:, 1], "pixels": pixels}


class _PatchCollector:
    def __init__(self, layer: Learned, wanted: int, seed: list[int]) -> None:
        self.tensor, self._layer, self._wanted, self._random = (
            layer.inputs[0],
            layer,
            wanted,
            np.random.default_rng(seed),
        )
        _, channels, rows, columns = layer.weight.shape
        fitting = (n for n in range(channels, 0, -1) if channels % n == 0 and n * rows * columns <= _BLOCK)
        size = next(fitting, 1) * rows * columns
        blocks = layer.groups * channels * rows * columns // size
        self._sum, self._products = np.zeros((blocks, size)), np.zeros((blocks, size, size), np.float32)
        self._taps = (np.indices((rows, columns)).reshape(2, -1).T * layer.dilations)[:, None]
        self._waiting: list[Array] = []
        self._centre: Array | None = None
        self._count = 0

    def add(self, x: Array, step: int, steps: int) -> None:
        layer, reach, sides = self._layer, self._taps[-1, 0], np.array(x.shape[2:])
        pads = np.array(layer.pads or [*(reach // 2), *(reach - reach // 2)])
        grid = (len(x), *((sides + pads[:2] + pads[2:] - reach - 1) // layer.strides + 1))
        count = min(_share(self._wanted, step, steps), int(np.prod(grid))) or int(not (self._count or self._waiting))
        image, *cell = np.unravel_index(np.sort(self._random.choice(np.prod(grid), count, replace=False)), grid)
        where = np.stack(cell, 1) * layer.strides - pads[:2] + self._taps  # (taps, count, 2)
        inside = ((where >= 0) & (where < sides)).all(2)
        flat = (image * sides[0] + where[..., 0]) * sides[1] + where[..., 1]
        patches = x.swapaxes(0, 1).reshape(x.shape[1], -1).take(flat * inside, 1) * inside
        self._waiting.append(patches.reshape(*self._sum.shape, count))
        if sum(part.shape[2] for part in self._waiting) >= _BATCHED_PATCHES:
            self._flush()

    def _flush(self) -> None:
        patches, self._waiting = _finite(np.concatenate(self._waiting, 2)), []
        if self._centre is None:  # Sums of squares about a rough mean keep their precision in float32.
            self._centre = patches.mean(2)
        patches -= self._centre[..., None]
        self._sum += patches.sum(2)
        self._products += patches @ patches.swapaxes(1, 2)
        self._count += patches.shape[2]

    def finish(self) -> Entry:
        if any(part.size for part in self._waiting):
            self._flush()
        if self._centre is None:
            return {}
        shift = (self._sum / self._count).astype(np.float32)
        self._products /= self._count
        self._products -= shift[:, :, None] * shift[:, None]
        return {"mean": self._centre + shift, "covariance": self._products}


def _quicker(body: Body) -> Graph:
    def respell(node: NodeProto, builder: Builder) -> bool:
        layer = body.producers.get(node.output[0])
        if not isinstance(layer, Activation) or layer.curve.kind != "mish":
            return False
        quick_mish(builder, layer.inputs[0], layer.output)
        return True

    return rewrite(body.graph, respell)


def gather(body: Body, feeds: Iterable[Feed], steps: int, seed: int) -> Entry:
    """Run the float model on `steps` feeds. `Statistics.from_entry` reads the result."""
    widths = sum(layer.groups * layer.weight[0].size for layer in body.learned)
    wanted = min(max(_PATCH_VALUES // widths, _FEWEST_PATCHES), _MOST_PATCHES)
    values = [_ValueCollector(name, [seed, 0, i]) for i, name in enumerate(body.tensors)]
    patches = [_PatchCollector(layer, wanted, [seed, 1, i]) for i, layer in enumerate(body.learned)]
    collectors: list[_ValueCollector | _PatchCollector] = [*values, *patches]
    dense = {layer.inputs[0] for layer in body.learned if isinstance(layer, Dense)}
    computed = [name for name in body.tensors if name not in body.graph.inputs]
    release_memory()
    session = Session(_quicker(body).to_proto(computed or None).SerializeToString(), cores(), plan_memory=False)
    release_memory()

    def collect(tensors: Feed, step: int, part: int) -> None:
        for collector in collectors[part :: cores()]:
            if (x := tensors[collector.tensor]).size:
                collector.add(x.reshape(-1, x.shape[-1], 1, 1) if collector.tensor in dense else x, step, steps)

    for step, feed in enumerate(track(feeds, "Calibrating", steps)):
        tensors = feed | dict(zip(computed, session.run(feed), strict=False))
        list(in_parallel(partial(collect, tensors, step), range(cores())))
        tensors.clear()  # Or two images' activations would be alive at once.
    del session
    groups = (collectors[: len(values)], collectors[len(values) :])
    return {
        f"{key}{i}": array for group in groups for i, each in enumerate(group) for key, array in each.finish().items()
    }
