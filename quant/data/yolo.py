"""YOLO data sets: a data.yaml, and for each image a text file of `class cx cy width height` as fractions."""

import os
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from quant.config.yaml_file import read_mapping
from quant.data.dataset import Category, Dataset, Image, Objects
from quant.data.images import check_images, find_image, list_images
from quant.errors import DataError
from quant.files import MIB, read_limited

MAX_TEXT_BYTES = 64 * MIB
_SLACK = 1.05  # Tools round boxes slightly past the edge; pixel coordinates are far past it.


def _lines(path: Path) -> list[str]:
    try:
        return read_limited(path, MAX_TEXT_BYTES, "a text file", DataError).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error


def _listed(path: Path, document: dict[Any, Any], keys: tuple[str, ...], *, required: bool) -> list[Path]:
    """List the images of the first of `keys` that the data.yaml gives: folders, or text files of paths."""
    given = {str(key).lower(): value for key, value in document.items() if value}
    key = next((key for key in keys if key in given), None)
    entries = given[key] if key else []
    roots = [path.parent / str(document.get("path") or "").replace("\\", "/"), path.parent]
    images = []
    for entry in entries if isinstance(entries, list) else [entries]:
        name = str(entry).replace("\\", "/")
        # Roboflow writes ../valid/images for a folder that lies beside the file.
        names = [name.removeprefix("../"), name]
        if name.startswith("/") or PureWindowsPath(name).drive:  # Perhaps of the machine that trained the model.
            names.append("/".join(PureWindowsPath(name).parts[-2:]))
        found = next(filter(os.path.exists, (root / option for option in names for root in roots)), None)
        if found is None and required:
            raise DataError(f"{path}: {key} names {entry}, which does not exist.")
        if found and found.is_dir():
            images += list_images(found)
        elif found:
            images += [find_image(line.strip(), [found.parent, *roots]) for line in _lines(found) if line.strip()]
    return images


def validation_images(path: Path) -> list[Path]:
    """A data set with a single split calls it `train`."""
    keys = ("val", "valid", "validation", "test", "train")
    if not (images := _listed(path, read_mapping(path, DataError), keys, required=True)):
        raise DataError(f"{path}: expected a YOLO data.yaml whose `val` names a folder or a list with images in it.")
    return images


def training_images(path: Path) -> list[Path]:
    return _listed(path, read_mapping(path, DataError), ("train",), required=False)


def _categories(path: Path, document: dict[Any, Any]) -> tuple[Category, ...]:
    names, count = document.get("names"), str(document.get("nc"))
    if names is None and count.isdecimal() and len(count) <= 5:
        names = [None] * int(count)
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict) or not all(str(key).isdecimal() for key in names):
        raise DataError(f"{path}: expected `names`, a list of classes or a mapping from class numbers to them.")
    numbered = sorted((int(key), " ".join(str(name or key).split())) for key, name in names.items())
    return tuple(Category(key, name) for key, name in numbered)


def _label_path(image: Path) -> Path:
    parts = list(image.parent.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    options = [folder / f"{image.stem}.txt" for folder in (Path(*parts), image.parent)]
    return next((option for option in options if option.exists()), options[0])


def _objects(image: Image, positions: dict[int | str, int], *, pose: bool) -> Objects:
    """In a `pose` data set, keypoints follow each box. Elsewhere, a longer line is a polygon."""
    path, rows = _label_path(image.path), []
    height, width = image.size or (0, 0)
    for number, line in enumerate(_lines(path) if path.exists() else [], 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        where = f"{path}, line {number}"
        try:
            label, *values = map(float, fields[:5] if pose else fields)
        except ValueError as error:
            raise DataError(
                f"{where}: expected numbers with decimal points between spaces, not {line!r:.80}."
            ) from error
        if len(values) != 4 and (len(values) < 6 or len(values) % 2):
            raise DataError(f"{where}: expected a class and a box (5 numbers) or a polygon, not {len(fields)} numbers.")
        if not label.is_integer() or int(label) not in positions:
            raise DataError(f"{where}: class {fields[0]} is not among the {len(positions)} names of the data.yaml.")
        if not all(1 - _SLACK <= value <= _SLACK for value in values):
            raise DataError(f"{where}: coordinates must be fractions of the image, from 0 to 1, not {line!r:.80}.")
        points = np.reshape(values, (-1, 2)) * (width, height)
        corner, size = (
            (points[0] - points[1] / 2, points[1]) if len(values) == 4 else (points.min(0), np.ptp(points, 0))
        )
        rows.append([*corner, *size, positions[int(label)], 0, size.prod()])
    return Objects.from_rows(rows)


def read_yolo(path: Path, files: list[Path]) -> Dataset:
    """Read the labels of `files`. An image with no label file has no objects."""
    document = read_mapping(path, DataError)
    categories, pose = _categories(path, document), "kpt_shape" in document
    positions = {category.id: position for position, category in enumerate(categories)}
    images = check_images([Image(file) for file in files])
    if files and not any(_label_path(file).exists() for file in files):
        raise DataError(f"{path}: none of the {len(files)} images has a label file, such as {_label_path(files[0])}.")
    labelled = (replace(image, objects=_objects(image, positions, pose=pose)) for image in images)
    return Dataset(path, tuple(labelled), categories)
