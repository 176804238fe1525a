import numpy as np
import pytest

from quant.config.processing import Preprocess
from quant.detection.preprocess import fill_input, place

MODES = ["letterbox", "zoo_letterbox", "corner", "stretch"]


@pytest.mark.parametrize("resize", MODES)
def test_a_box_found_in_the_input_maps_back_to_where_it_was(resize):
    random = np.random.default_rng(0)
    for _ in range(40):
        (height, width), target = random.integers(60, 500, 2), random.integers(100, 300, 2)
        x1, y1, x2, y2 = box = (random.uniform([0, 0, 0.6, 0.6], [0.4, 0.4, 1, 1]) * ([width, height] * 2)).astype(int)
        image, out = np.zeros((height, width, 3), np.uint8), np.empty((3, *target), np.float32)
        image[y1:y2, x1:x2] = 255
        placement = fill_input(out, image, Preprocess(resize=resize, pad_value=0), channels_last=False)
        rows, columns = np.nonzero(out[0] > 0.5)
        seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
        slack = 2 if resize == "zoo_letterbox" else 1
        np.testing.assert_allclose(placement.to_image(seen)[0], box, atol=slack * max(1, 1 / min(placement.scale)))


@pytest.mark.parametrize(
    ("resize", "resized", "corner", "limit"),
    [
        ("letterbox", (416, 278), (0, 69), [640, 427]),
        ("zoo_letterbox", (416, 277), (0, 69), [639, 426]),
        ("corner", (416, 278), (0, 0), [640, 427]),
        ("stretch", (416, 416), (0, 0), [640, 427]),
    ],
)
def test_placement_and_clipping(resize, resized, corner, limit):
    placement = place((427, 640), (416, 416), resize)
    assert (placement.resized, placement.corner) == (resized, corner)
    assert placement.to_image(np.array([[-9, -9, np.inf, 999]])).tolist() == [[0, 0, *limit]]


@pytest.mark.parametrize("resize", MODES)
@pytest.mark.parametrize("shape", [(1, 2000, 3), (2000, 1, 3), (1, 1, 3)])
def test_slivers_keep_a_pixel(resize, shape):
    out = np.empty((32, 32, 3), np.float32)
    fill_input(out, np.full(shape, 255, np.uint8), Preprocess(resize=resize), channels_last=True)
    assert out.max() == 1


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("settings", "dtype", "pixel", "padding"),
    [
        ({"mean": [1, 2, 3], "std": [1, 2, 4]}, np.float32, [29, 9, 1.75], [113, 56, 27.75]),
        ({"color": "bgr", "std": 2, "pad_value": 0}, np.float16, [5, 10, 15], [0, 0, 0]),
        ({}, np.uint8, [30, 20, 10], [114] * 3),
        ({"std": 1}, np.float32, [22], [114]),
    ],
)
def test_colours_and_ranges(channels_last, settings, dtype, pixel, padding):
    out = np.empty((8, 6, len(pixel)) if channels_last else (len(pixel), 8, 6), dtype)
    fill_input(out, np.full((2, 6, 3), (10, 20, 30), np.uint8), Preprocess(**settings), channels_last=channels_last)
    out = out if channels_last else out.transpose(1, 2, 0)
    assert (out[4, 3].tolist(), out[0, 0].tolist()) == (pixel, padding)
