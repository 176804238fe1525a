"""COCO's twelve figures for one model."""

from dataclasses import dataclass

from quant.data.images import check_images
from quant.detection.decoders import Decoder
from quant.errors import DataError
from quant.evaluation.metrics import score
from quant.evaluation.passes import detect_all
from quant.files import StrPath
from quant.intake.splits import validation_data
from quant.intake.subject import naming, open_subject


@dataclass(frozen=True)
class Evaluation:
    """Fractions. A figure is None where the data has no such objects."""

    figures: dict[str, float | None]
    classes: dict[str, float]
    images: int
    notes: tuple[str, ...]


def evaluate(
    input_model: StrPath,
    config: StrPath | None,
    data_path: StrPath,
    *,
    decoder: Decoder | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Score a model, FP32 or INT8, on all the validation images."""
    with naming(input_model, config):
        subject, data = open_subject(input_model, config, decoder, scheduler), validation_data(data_path)
        if not data.categories:
            raise DataError(f"{data.source}: AP needs labels, but neither COCO annotations nor a data.yaml were found.")
        images = check_images(data.images)
        classes = subject.classes_in(data, subject.detector.detect(images[:1])[0].class_count)
        found = detect_all(subject.detector, images, subject.cache, "Evaluating")
    result = score([image.objects for image in images if image.objects], found, classes)
    by_name = {data.categories[position].name: ap for position, ap in result.classes.items()}
    return Evaluation(result.figures, by_name, len(images), subject.notes)
