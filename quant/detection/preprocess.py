"""Fitting an image into a model's input, and taking boxes back out."""

from dataclasses import dataclass

import cv2
import numpy as np

from quant.arrays import Array, Size
from quant.config.processing import Preprocess


@dataclass(frozen=True)
class Placement:
    """Where an image lies in the input. All pairs are (x, y); `input = image * scale + offset`."""

    resized: tuple[int, int]
    corner: tuple[int, int]
    scale: tuple[float, float]
    offset: tuple[float, float]
    limit: tuple[int, int]

    def to_image(self, xyxy: Array) -> Array:
        """Map boxes from input pixels to image pixels, clipped to the image."""
        return np.asarray(np.clip((xyxy - np.tile(self.offset, 2)) / np.tile(self.scale, 2), 0, self.limit * 2))


def place(image: Size, target: Size, resize: str) -> Placement:
    (height, width), (rows, columns) = image, target
    ratio = min(columns / width, rows / height)
    whole = int if resize == "zoo_letterbox" else round
    w, h = (columns, rows) if resize == "stretch" else (max(whole(ratio * width), 1), max(whole(ratio * height), 1))
    corner = (0, 0) if resize == "corner" else ((columns - w) // 2, (rows - h) // 2)
    if resize == "zoo_letterbox":  # The reference undoes the placement it meant, not the one it rounded to.
        offset = ((columns - ratio * width) / 2, (rows - ratio * height) / 2)
        return Placement((w, h), corner, (ratio, ratio), offset, (width - 1, height - 1))
    return Placement((w, h), corner, (w / width, h / height), corner, (width, height))


def fill_input(out: Array, bgr: Array, settings: Preprocess, *, channels_last: bool) -> Placement:
    """Write a uint8 BGR image into `out`, which is (height, width, channels) or (channels, height, width)."""
    rows, columns, channels = out.shape if channels_last else (*out.shape[1:], out.shape[0])
    placement = place(bgr.shape[:2], (rows, columns), settings.resize)
    (w, h), (x, y) = placement.resized, placement.corner
    canvas = cv2.copyMakeBorder(
        cv2.resize(bgr, (w, h)),
        y,
        rows - h - y,
        x,
        columns - w - x,
        cv2.BORDER_CONSTANT,
        None,
        (settings.pad_value,) * 3,
    )
    if channels == 1 or settings.color == "rgb":
        canvas = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB)
    mean, std = (np.resize(np.array(values, np.float32), channels) for values in (settings.mean, settings.std))
    # Rows and planes are long runs, which numpy converts several times faster than it does triples.
    if channels_last:
        pixels, mean, std = canvas.reshape(rows, -1), np.tile(mean, columns), np.tile(std, columns)
    else:
        pixels, mean, std = np.stack(cv2.split(canvas)), mean[:, None, None], std[:, None, None]
    if out.dtype.kind != "f":  # A model that takes integers normalizes them itself.
        out.reshape(pixels.shape)[:] = pixels
    else:
        np.divide(pixels - mean if mean.any() else pixels, std, out=out.reshape(pixels.shape))
    return placement
