"""COCO annotation files, as the COCO Consortium and labelling tools write them."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from quant.data.dataset import Category, Dataset, Image, Objects
from quant.data.images import find_image
from quant.errors import DataError, some
from quant.files import MIB, read_limited

MAX_BYTES = 1024 * MIB
_FLAGS = {"0": 0, "0.0": 0, "false": 0, "none": 0, "": 0, "1": 1, "1.0": 1, "true": 1}


def _id(value: Any) -> int | str:
    """Make 7, 7.0 and "7" one id."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise ValueError(f"{value!r:.40} is not an id")
    return int(value) if isinstance(value, str) and value.strip().removeprefix("-").isdecimal() else value


def _order(value: int | str) -> tuple[bool, int | str]:
    return isinstance(value, str), value


@contextmanager
def _reading(path: Path, kind: str, entry: Any) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{path}: the {kind} {entry!r:.160} cannot be read: {fault}.") from error


def _by_id(path: Path, kind: str, entries: list[Any]) -> dict[int | str, dict[str, Any]]:
    ids = []
    for entry in entries:
        with _reading(path, kind, entry):
            ids.append(_id(entry["id"]))
    found = dict(zip(ids, entries, strict=True))
    if any(found[key] != entry for key, entry in zip(ids, entries, strict=True)):
        repeated = [key for key, count in Counter(ids).items() if count > 1]
        raise DataError(f"{path}: more than one {kind} has the id {some(repeated)}.")
    return found


def _parse(path: Path) -> dict[str, list[Any]]:
    try:
        document = json.loads(read_limited(path, MAX_BYTES, "an annotation file", DataError))
    except RecursionError as error:
        raise DataError(f"{path}: the JSON is nested too deeply.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: byte {error.start} is not text. Save the file as UTF-8.") from error
    except ValueError as error:
        raise DataError(f"{path}: this is not valid JSON: {error}.") from error
    for key in ("images", "annotations", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise DataError(f'{path}: expected COCO annotations, but there is no "{key}" list.')
    return dict(document)


def _row(entry: dict[str, Any], category: int) -> list[float]:
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4 or None in entry["bbox"]:
        raise ValueError("its bbox is not four numbers")
    x, y, width, height = map(float, entry["bbox"])
    if not math.isfinite(x + y + width + height) or min(width, height) < 0:
        raise ValueError("its bbox is not a finite x, y, width, height with sides of 0 or more")
    crowd = _FLAGS.get(str(entry.get("iscrowd")).strip().lower())
    if crowd is None:
        raise ValueError("its iscrowd is neither 0 nor 1")
    area = float(entry.get("area") or 0)
    # pycocotools ignores an object whose area is outside 0..1e10.
    return [x, y, width, height, category, crowd, area if 0 < area < 1e10 else width * height]


def read_coco(path: Path, folders: Sequence[Path]) -> Dataset:
    """Read an annotation file whose images lie under one of `folders`."""
    document = _parse(path)
    images, categories = _by_id(path, "image", document["images"]), _by_id(path, "category", document["categories"])
    # Numbers give the classes' order. Other ids have none but the file's.
    category_ids = sorted(categories) if all(isinstance(key, int) for key in categories) else list(categories)
    positions = {key: position for position, key in enumerate(category_ids)}
    rows: dict[int | str, list[list[float]]] = {key: [] for key in images}
    for entry in document["annotations"]:
        with _reading(path, "annotation", entry):
            image, category = _id(entry["image_id"]), _id(entry["category_id"])
            if image not in rows or category not in positions:
                raise ValueError(f"its {'category' if image in rows else 'image'} is not listed")
            rows[image].append(_row(entry, positions[category]))
    found = []
    for key in sorted(images, key=_order):
        with _reading(path, "image", entry := images[key]):
            height, width = (round(float(entry.get(side) or 0)) for side in ("height", "width"))
            file = find_image(entry.get("file_name") or entry.get("coco_url") or entry["file_name"], folders)
            found.append(Image(file, (height, width) if height and width else None, Objects.from_rows(rows[key]), key))
    names = {key: entry.get("name") for key, entry in categories.items()}
    named = (Category(key, str(key if names[key] in (None, "") else names[key]).strip()) for key in positions)
    return Dataset(path, tuple(found), tuple(named))
