"""Labelled boxes on an image."""

import colorsys
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from quant.arrays import Array
from quant.detection.detections import Detections

_GOLDEN_RATIO = 0.618033988749895


def colour_of(label: int) -> tuple[int, int, int]:
    """Give a class its RGB colour: the same in every image, and far from its neighbours'."""
    red, green, blue = (round(255 * x) for x in colorsys.hsv_to_rgb(label * _GOLDEN_RATIO % 1, 0.65, 1))
    return red, green, blue


def draw(bgr: Array, found: Detections, names: Mapping[int, str]) -> Image.Image:
    image = Image.fromarray(np.ascontiguousarray(bgr[..., ::-1]))
    pen, unit = ImageDraw.Draw(image), max(1, round(max(image.size) / 320))
    font = ImageFont.load_default(6 * unit + 2)
    for box, score, label in zip(found.xyxy[::-1].tolist(), found.scores[::-1], found.labels[::-1], strict=True):
        text, colour = f"{names.get(label, label)} {score:.2f}", colour_of(label)
        left, _, right, bottom = pen.textbbox((0, 0), text, font)
        x, y = max(0, min(box[0], image.width - right - 2 * unit)), max(0, box[1] - bottom - unit)
        pen.rectangle(box, outline=colour, width=unit)
        pen.rectangle((x, y, x + right - left + 2 * unit, y + bottom + unit), colour)
        pen.text((x + unit, y), text, "black", font)
    return image
