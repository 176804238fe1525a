import numpy as np
import pytest

from quant.data.yolo import read_yolo
from quant.errors import DataError
from tests.support import write_image, write_text


@pytest.fixture
def read(tmp_path):
    def read(label="1 .5 .5 .5 .5", description="names: [cat, dog]"):
        if label is not None:
            write_text(tmp_path / "labels/a.b.txt", label)
        files = [write_image(tmp_path / "images" / name) for name in ("a.b.png", "background.png")]
        return read_yolo(write_text(tmp_path / "data.yaml", description), files)

    return read


@pytest.mark.parametrize(
    ("label", "more"),
    [
        ("\ufeff1\t0.5  0.5 0.5 0.5 \r\n\r\n", ""),
        ("# by hand\n1.0 5e-1 .5 .5 .5", ""),
        ("1 .25 .25 .75 .25 .5 .75", ""),
        ("1 .5 .5 .5 .5 0 0 1 1", "kpt_shape: [2, 2]"),
    ],
)
def test_boxes_polygons_and_poses(label, more, read):
    labelled, background = read(label, f"names: [cat, dog]\n{more}").images
    np.testing.assert_allclose(labelled.objects.xywh, [[10, 5, 20, 10]])
    assert (labelled.objects.categories.tolist(), len(background.objects.xywh)) == ([1], 0)


@pytest.mark.parametrize(
    ("description", "names"),
    [
        ("names: {1: hot\xa0dog, 0: cat}", ["cat", "hot dog"]),
        ("names: [no, 010]", ["no", "010"]),
        ("names: {0: cat, 1: }", ["cat", "1"]),
        ("nc: 2", ["0", "1"]),
    ],
)
def test_class_names(description, names, read):
    assert [category.name for category in read(description=description).categories] == names


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("1 0,5 0,5 0,5 0,5", "line 1.*decimal points"),
        ("\n1 .5 .5 .5 .5 .9", "line 2.*not 6 numbers"),
        ("2 .5 .5 .5 .5", "class 2 is not among"),
        ("1 20 10 20 10", "fractions"),
        ("1 nan .5 .5 .5", "fractions"),
        (None, "none of the 2 images has a label file"),
    ],
)
def test_faulty_labels_are_named(label, message, read):
    with pytest.raises(DataError, match=message):
        read(label)
