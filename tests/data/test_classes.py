from pathlib import Path

import pytest

from quant.data.classes import COCO, match_classes
from quant.data.dataset import Category, Dataset, Image, Objects
from quant.errors import DataError
from quant.evaluation.metrics import score
from tests.support import detections

WHOLE_COCO = {category.id: category.name for category in COCO}


def data_with(categories, used):
    """One object for each id in `used`, side by side."""
    rows = [[20 * number, 0, 10, 10, list(categories).index(key), 0, 100] for number, key in enumerate(used)]
    image = Image(Path("a.jpg"), objects=Objects.from_rows(rows))
    return Dataset(Path("a.json"), (image,), tuple(Category(*pair) for pair in categories.items()))


# The data's categories; the model's names, class count and whether its labels are ids; the right label for each id.
MATCHES = {
    "ids with gaps": ({1: "a", 13: "b", 90: "c"}, None, 3, False, {1: 0, 13: 1, 90: 2}),
    "ids from 0": ({0: "a", 1: "b"}, None, 2, False, {0: 0, 1: 1}),
    "coco": (WHOLE_COCO, None, 80, False, {1: 0, 13: 11, 90: 79}),
    "coco sorted by name": (dict(enumerate(sorted(WHOLE_COCO.values()))), None, 80, False, {0: 4, 79: 22}),
    "part of coco": ({0: "Dog", 1: "stop_sign", 2: "sofa"}, None, 80, False, {0: 16, 1: 11, 2: 57}),
    "part of coco, model gives ids": ({0: "dog", 1: "person"}, None, None, True, {0: 18, 1: 1}),
    "own model, coco's words": ({1: "dog", 2: "person"}, None, 2, False, {1: 0, 2: 1}),
    "own model gives ids": ({3: "a", 7: "b"}, None, None, True, {3: 3, 7: 7}),
    "roboflow's parent class": ({0: "pets", 1: "a", 2: "b"}, None, 2, False, {1: 0, 2: 1}),
    "names in another order": ({1: "b", 2: "caf\xe9"}, ["cafe\u0301", "x", "b"], 3, False, {1: 2, 2: 0}),
    "names that say nothing": ({1: "a", 2: "b"}, ["class0", "class1"], 2, False, {1: 0, 2: 1}),
    "names that differ in case alone": ({1: "A", 2: "a"}, ["a", "A"], 2, False, {1: 1, 2: 0}),
}


@pytest.mark.parametrize("case", MATCHES)
def test_perfect_predictions_score_one(case):
    categories, names, count, by_id, labels = MATCHES[case]
    data = data_with(categories, labels)
    truth = data.images[0].objects
    found = detections(truth.xywh, [0.9] * len(labels), list(labels.values()))
    assert score([truth], [found], match_classes(data, names, count, by_id=by_id)).ap == pytest.approx(1)


@pytest.mark.parametrize(
    ("categories", "names", "count", "by_id", "message"),
    [
        ({1: "dog", 2: "helmet"}, None, 80, False, "no class named 'helmet'.*80 classes.*data's 2"),
        (WHOLE_COCO, None, 3, False, "3 classes.*data's 80"),
        ({1: "a", 2: "b"}, ["a", "b"], 3, False, "scores 3 classes, but 2"),
        ({1: "b", 2: "c"}, ["a", "b"], 2, False, "no class named 'c'"),
        ({1: "b", 2: "c"}, ["a", "b"], None, True, "no class named 'c'"),
        ({1: "a", 5: "b"}, None, 2, True, "2 classes"),
        ({"x": "a", "y": "b"}, None, None, True, "model.classes"),
    ],
)
def test_a_real_mismatch_is_an_error(categories, names, count, by_id, message):
    with pytest.raises(DataError, match=message):
        match_classes(data_with(categories, categories), names, count, by_id=by_id)
