"""What every data format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from quant.arrays import Array, Size

T = TypeVar("T")


@dataclass(frozen=True)
class Category:
    id: int | str
    name: str


@dataclass(frozen=True, eq=False)
class Objects:
    """One image's labels as parallel arrays. `xywh` is in pixels; `categories` index the data set's."""

    xywh: Array
    categories: Array
    crowd: Array
    area: Array

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]] | Array) -> "Objects":
        """Take rows of (x, y, width, height, category, crowd, area)."""
        table = np.array(rows, np.float64).reshape(-1, 7)
        return cls(table[:, :4], table[:, 4].astype(np.int64), table[:, 5] > 0, table[:, 6])


@dataclass(frozen=True)
class Image:
    """`size` is the one that the labels assume. `check_images` fills in what the labels do not say."""

    path: Path
    size: Size | None = None
    objects: Objects | None = None
    id: int | str | None = None
    follow_exif: bool = True
    digest: str = ""


@dataclass(frozen=True)
class Dataset:
    """Images with no categories are unlabelled."""

    source: Path
    images: tuple[Image, ...]
    categories: tuple[Category, ...] = ()


def take(items: Sequence[T], count: int, seed: int) -> tuple[list[T], list[T]]:
    """Split into a seeded choice of `count` items and the rest, both in their order."""
    chosen = set(np.random.default_rng(seed).permutation(len(items))[:count].tolist())
    return [x for i, x in enumerate(items) if i in chosen], [x for i, x in enumerate(items) if i not in chosen]
