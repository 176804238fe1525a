import pytest

from quant.evaluation.bootstrap import Loss
from quant.report.verdict import decide, points, too_few_images


@pytest.mark.parametrize(
    ("loss", "enforced", "verdict"),
    [
        (Loss(0.005, 0.01), True, "met"),
        (Loss(0.006, 0.001), True, "within_noise"),
        (Loss(0.008, 0.001), True, "missed"),
        (Loss(0.008, 0.001), False, "not_enforced"),
    ],
)
def test_verdicts(loss, enforced, verdict):
    assert decide(loss, 0.005, enforced=enforced) == verdict


@pytest.mark.parametrize(
    ("loss", "images", "too_few"),
    [
        (Loss(0, 0), 20, True),
        (Loss(0.002, 0.001), 300, False),
        (Loss(0.002, 0.01), 300, True),
        (Loss(0.2, 0.01), 300, False),
    ],
)
def test_too_few_images(loss, images, too_few):
    assert too_few_images(loss, 0.005, images) == too_few


def test_points():
    assert [points(x) for x in (0.33714, -1e-9, None)] == ["33.71", "0.00", "n/a"]
