"""Comparing INT8 models with the FP32 one on a set of images: by AP where there are labels, else by agreement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from quant.cache import Cache
from quant.data.dataset import Image
from quant.detection.detections import Detections
from quant.evaluation.bootstrap import Loss, paired_loss
from quant.evaluation.detector import Detector
from quant.evaluation.metrics import Score, score
from quant.evaluation.movement import LOST, mean_movement, movements, without_nms
from quant.evaluation.passes import detect_all

TYPICAL_AP = 0.25
LOSS_PER_MOVEMENT = 1.1
"""The share of its AP that a detector loses for each unit of movement. docs/method.md has the measurements."""


@dataclass(frozen=True, eq=False)
class Judge:
    """`classes` maps the model's labels to the data's categories. It is None for images without labels."""

    fp32: Detector
    images: Sequence[Image]
    classes: Mapping[int, int] | None
    cache: Cache

    @cached_property
    def reference(self) -> list[Detections]:
        return detect_all(self.fp32, self.images, self.cache, "Running the FP32 model")

    @cached_property
    def reference_score(self) -> Score:
        return self.score(self.reference)

    @property
    def baseline(self) -> float:
        return 1.0 if self.classes is None else self.reference_score.ap

    def first(self, count: int) -> "Judge":
        """Judge on fewer images, with the detections at hand."""
        fewer = replace(self, images=self.images[:count])
        vars(fewer)["reference"] = self.reference[:count]
        return fewer

    def score(self, results: Sequence[Detections]) -> Score:
        return score([image.objects for image in self.images if image.objects], results, self.classes or {})

    def detect(self, model: bytes, label: str) -> list[Detections]:
        return detect_all(replace(self.fp32, model=model), self.images, self.cache, label)

    def movement(self, model: bytes, label: str | None) -> Loss:
        """With no label, the pass is a small one: local, unannounced and not kept."""
        config = without_nms(self.fp32.config)
        detector = replace(self.fp32, model=model, config=config)
        found = (
            detect_all(detector, self.images, self.cache, label) if label else list(detector.detect_each(self.images))
        )
        return Loss(*mean_movement(movements(self.reference, found)))

    def ap_loss(self, after: Score) -> Loss:
        return paired_loss(self.reference_score, after, self.fp32.config.tuning.random_seed)

    def agreement_loss(self, model: bytes, label: str) -> Loss:
        """Agreement is 1 where no detection moves, and 0 where all are gone."""
        moved = self.movement(model, label)
        return Loss(moved.value / LOST, moved.error / LOST)

    @property
    def typical_rate(self) -> float:
        """The loss for each unit of movement, before any is measured."""
        return 1 / LOST if self.classes is None else LOSS_PER_MOVEMENT * self.baseline

    def allowed_loss(self) -> float:
        criterion = self.fp32.config.tuning.accuracy_criterion
        if self.classes is None:
            return criterion.allowed_loss(TYPICAL_AP) / (TYPICAL_AP * LOSS_PER_MOVEMENT * LOST)
        return criterion.allowed_loss(self.baseline)
