"""Which images calibrate, which steer the search, and which are kept for the reported figures."""

from dataclasses import dataclass
from pathlib import Path

from quant.config.schema import Config
from quant.data.dataset import Dataset, Image, take
from quant.data.images import SUFFIXES, check_images
from quant.data.locate import locate
from quant.errors import DataError
from quant.files import StrPath, as_path

_MOST_SEARCHED = 1000


@dataclass(frozen=True)
class Splits:
    """All images are checked, and none is in two parts."""

    data: Dataset
    calibration: list[Image]
    search: list[Image]
    held_out: list[Image]


def _not_empty(data: Dataset) -> Dataset:
    if not data.images:
        raise DataError(
            f"{data.source}: there are no images here. Expected files ending in {', '.join(sorted(SUFFIXES))}."
        )
    if data.categories and not any(image.objects and not image.objects.crowd.all() for image in data.images):
        raise DataError(
            f"{data.source}: the labels mark no object in any image. To do without, pass a folder of photos."
        )
    return data


def validation_data(data_path: StrPath) -> Dataset:
    return _not_empty(locate(as_path(data_path)).validation())


def sample_images(data_path: StrPath, count: int, seed: int) -> list[Image]:
    """Choose among the training images or, where there are none, the others. The former need no annotations."""
    source = locate(as_path(data_path))
    images = list(map(Image, source.training() or source.photos()))
    _not_empty(Dataset(as_path(data_path), tuple(images)))
    return check_images(take(images, count, seed)[0])


def split(data_path: StrPath, config: Config) -> Splits:
    count, seed = max(config.quantization.calibration.sampling_size), config.tuning.random_seed
    source = locate(as_path(data_path))
    data = _not_empty(source.validation())
    rest = check_images(data.images)
    validating: set[Path] = {image.path for image in rest}
    training = [Image(path) for path in source.training() if path not in validating]
    calibration = check_images(take(training, count, seed)[0])
    if not calibration:
        calibration, rest = take(rest, min(count, max(1, len(rest) // 3)), seed)
    # Data sets often hold one picture twice.
    seen = {image.digest for image in calibration}
    unseen = [image for image in rest if image.digest not in seen]
    if len(unseen) < len(rest) / 2:  # The training folder is a copy of the other.
        calibration, unseen = take(rest, min(count, max(1, len(rest) // 3)), seed)
    search, held_out = take(unseen, min(_MOST_SEARCHED, max(1, len(unseen) // 3)), seed + 1)
    if not held_out:
        raise DataError(
            f"{data.source}: {len(data.images)} images are too few to calibrate, search and report on different ones. "
            "Give a few hundred, or use `quant quantize`."
        )
    return Splits(data, calibration, search, held_out)
