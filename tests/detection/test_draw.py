import numpy as np

from quant.detection.draw import colour_of, draw
from tests.support import detections


def test_each_class_has_its_own_colour():
    found = detections([[10, 30, 40, 40], [60, 30, 30, 40]], [0.9, 0.5], [0, 7])
    image = draw(np.full((100, 100, 3), (255, 0, 0), np.uint8), found, {0: "café 猫"})
    assert [image.getpixel((x, 60)) for x in (10, 30, 60)] == [colour_of(0), (0, 0, 255), colour_of(7)]
    assert len(set(map(colour_of, range(80)))) == 80
