"""How much of a difference in AP is the luck of the images."""

from dataclasses import dataclass

import numpy as np

from quant.arrays import Array
from quant.evaluation.metrics import Matches, Score

_RESAMPLES = 200
_RECALLS = np.linspace(0, 1, 101)
_Z95 = 1.96


@dataclass(frozen=True)
class Loss:
    """AP lost, as a fraction, with its standard error."""

    value: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        """95%."""
        return self.value - _Z95 * self.error, self.value + _Z95 * self.error


def _class_ap(matches: Matches, counts: Array) -> Array:
    """COCO's AP for each row of `counts`, which says how often each image was drawn. NaN where no object was."""
    objects, total = counts @ matches.objects, np.zeros(len(counts))
    used = np.flatnonzero(matches.hits.any(0))
    weights = counts[:, matches.images[: used[-1] + 1 if len(used) else 0]]
    for hits, misses in zip(matches.hits, matches.misses, strict=True):
        if not (at := np.flatnonzero(hits)).size:
            continue
        true = weights[:, at].cumsum(1, dtype=np.float64)
        false = np.add.reduceat(
            (weights * misses[: weights.shape[1]])[:, : at[-1] + 1], np.r_[0, at[:-1] + 1], 1
        ).cumsum(1)
        envelope = np.maximum.accumulate((true / (true + false + 1e-12))[:, ::-1], 1)[:, ::-1]
        # Each recall threshold takes the precision at the first hit that reaches it.
        reached = np.searchsorted(_RECALLS, true / np.maximum(objects, 1)[:, None], "right")
        total += (envelope * np.diff(reached, axis=1, prepend=0)).sum(1)
    return np.where(objects > 0, total / len(_RECALLS) / len(matches.hits), np.nan)


def weighted_ap(score: Score, counts: Array) -> Array:
    by_class = np.array([_class_ap(matches, counts) for matches in score.matches.values()])
    return np.asarray(np.nansum(by_class, 0) / np.maximum(np.isfinite(by_class).sum(0), 1))


def paired_loss(before: Score, after: Score, seed: int) -> Loss:
    """Resample the images, the same for both models, and take the spread of the difference."""
    if not before.matches:
        return Loss(0, 1)
    images = len(next(iter(before.matches.values())).objects)
    counts = np.random.default_rng(seed).multinomial(images, np.full(images, 1 / images), _RESAMPLES).astype(np.float32)
    return Loss(before.ap - after.ap, float(np.std(weighted_ap(before, counts) - weighted_ap(after, counts), ddof=1)))
