"""A first look at the FP32 model's detections, so that a wrong config fails before the long work."""

from collections.abc import Sequence

from quant.data.dataset import Dataset, Image, take
from quant.errors import ConfigError
from quant.evaluation.metrics import score
from quant.evaluation.movement import CONFIDENT
from quant.evaluation.passes import detect_all
from quant.intake.subject import Subject

_FIRST_LOOKS = (16, 128)
_LOWEST_AP = 0.02


def check_and_match(subject: Subject, data: Dataset, images: Sequence[Image]) -> dict[int, int] | None:
    """Return the map from the model's labels to the data's categories, or None for data without labels."""
    config = subject.config
    marked = [image for image in images if image.objects is None or len(image.objects.area)] or images
    for count in _FIRST_LOOKS:
        sample = take(marked, count, config.tuning.random_seed)[0]
        found = detect_all(subject.detector, sample, subject.cache, "Trying the FP32 model")
        if data.categories:
            classes = subject.classes_in(data, found[0].class_count)
            ap = score([image.objects for image in sample if image.objects], found, classes).ap
            fault = f"scores only {100 * ap:.2f} AP" if ap < _LOWEST_AP else None
        else:
            classes = None
            fault = None if any((each.scores > CONFIDENT).any() for each in found) else "detects nothing"
        if fault is None or config.tuning.exit_policy.performance_only:
            return classes
    fed = config.preprocess
    raise ConfigError(
        f"The FP32 model {fault} on {len(sample)} images, so there is no accuracy to keep. The likely causes are:\n"
        f"- the pixel range, such as 0..255 for 0..1 (preprocess.mean is {list(fed.mean)}, std {list(fed.std)});\n"
        f"- the colour order, BGR for RGB (preprocess.color is {fed.color});\n"
        f"- the wrong decoder or anchors (postprocess.decoder is {config.postprocess.decoder}; see `quant inspect`);\n"
        "- classes in another order than the data's (model.classes, postprocess.labels), or untrained weights."
    )
