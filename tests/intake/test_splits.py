import shutil

import pytest

from quant.config.schema import Config
from quant.errors import DataError
from quant.intake.splits import split


@pytest.mark.parametrize(("training", "counts"), [("own", [4, 4, 8]), ("none", [4, 2, 6]), ("copies", [4, 2, 6])])
def test_no_picture_is_in_two_parts(training, counts, shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    if training != "own":
        shutil.rmtree(data / "train2017")
    if training == "copies":
        shutil.copytree(data / "val2017", data / "train2017")
    splits = split(data, Config())
    parts = (splits.calibration, splits.search, splits.held_out)
    assert list(map(len, parts)) == counts
    assert len({image.path.read_bytes() for part in parts for image in part}) == sum(counts)


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_images_to_split(count, shapes, tmp_path):
    for image in sorted((shapes / "val2017").iterdir())[:count]:
        shutil.copy(image, tmp_path)
    with pytest.raises(DataError, match=r"too few.*quant quantize"):
        split(tmp_path, Config())
