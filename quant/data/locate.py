"""Working out what `--data_path` points at."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from quant.data.coco import read_coco
from quant.data.dataset import Dataset, Image
from quant.data.images import SUFFIXES, list_images
from quant.data.yolo import read_yolo, training_images, validation_images
from quant.errors import DataError, some

_VALIDATION = ("val2017", "val", "valid", "validation", "val2014", "test")
_TRAINING = ("train2017", "train", "train2014")
_COCO_FILES = ("annotations/instances_*.json", "annotations/*.json", "instances_*.json")
_YOLO_FILES = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")
_COCO_KEYS = re.compile(rb'"(images|annotations|categories|file_name|category_id)"')
_YOLO_KEYS = re.compile(rb"^(names|nc) *:", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """Parts are read on demand, so that calibrating loads no annotations.

    `photos` lists the validation images, without reading their labels where they have a folder of their own.
    A data set with one split may give the same images for training and validation.
    """

    training: Callable[[], list[Path]]
    validation: Callable[[], Dataset]
    photos: Callable[[], list[Path]]


def locate(path: Path) -> Source:
    if not path.exists():
        raise DataError(f"{path}: no such data folder or file.")
    path = path.resolve() if ".." in path.parts else path.absolute()
    if path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            return _yolo(path)
        if path.suffix.lower() == ".json":
            return _coco(path)
        if path.suffix.lower() not in SUFFIXES:
            raise DataError(f"{path}: expected a folder, a COCO .json or a YOLO data.yaml. Unpack archives first.")
        return Source(list, lambda: Dataset(path, (Image(path),)), lambda: [path])
    if annotations := _annotations_in(path):
        return _coco(annotations)
    if described := _yolo_file_in(path):
        return _yolo(described)
    return _image_folder(path)


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())


def _split_of(annotations: Path) -> str:
    """Name the split: val2017 for instances_val2017.json, val for val_coco.json, and valid for valid/labels.json."""
    if annotations.stem.startswith("instances_"):
        return annotations.stem.removeprefix("instances_")
    words = [*re.split(r"[-_. ]", annotations.stem), annotations.parent.name]
    return next((word for word in words if word.lower() in _VALIDATION + _TRAINING), annotations.stem)


def _yolo_file_in(root: Path) -> Path | None:
    files = [root / name for name in _YOLO_FILES if (root / name).is_file()]
    if not files and ((root / "labels").is_dir() or any(root.glob("*/labels")) or any(root.glob("*.txt"))):
        files = _visible([*root.glob("*.yaml"), *root.glob("*.yml")])
    described = (file for file in files if file.name in _YOLO_FILES or _YOLO_KEYS.search(_ends(file)))
    return next(described, None)


def _ends(path: Path) -> bytes:
    """Read the first and the last bytes of a file."""
    try:
        with path.open("rb") as file:
            start = file.read(2**16)
            file.seek(max(0, path.stat().st_size - 2**16))
            return start + file.read()
    except OSError as error:
        raise DataError(f"{path}: cannot read this file: {error.strerror}.") from error


def _is_coco(path: Path) -> bool:
    """Tell annotations from other JSON by their name or their first and last bytes, without parsing them."""
    if "annotation" in path.name.lower() or path.name.startswith("instances"):
        return True
    return len(set(_COCO_KEYS.findall(_ends(path)))) > 1


def _annotation_files(root: Path) -> Iterator[list[Path]]:
    """List the annotation files of each layout, the most usual first."""
    yield from (_visible(root.glob(pattern)) for pattern in _COCO_FILES)
    yield list(filter(_is_coco, _visible(root.glob("*.json"))))
    splits = _splits_in(root, _VALIDATION + _TRAINING)
    yield list(filter(_is_coco, _visible(file for split in splits for file in split.glob("*.json"))))


def _splits_in(root: Path, names: tuple[str, ...]) -> list[Path]:
    spellings = (spelling for name in names for spelling in (name, name.title()))
    folders = {name.lower(): root / name for name in spellings if (root / name).is_dir()}
    return list(folders.values())


def _annotations_in(root: Path) -> Path | None:
    files = next(filter(None, _annotation_files(root)), [])
    for name in _VALIDATION:
        if named := [file for file in files if _split_of(file).lower() == name]:
            files = named
            break
    if len(files) > 1:
        raise DataError(f"{root}: pass the annotation file to evaluate on: {some(files)}.")
    return files[0] if files else None


def _coco(annotations: Path, folder: Path | None = None) -> Source:
    split, here = _split_of(annotations), annotations.parent
    root = here.parent if here.name.lower() in ("annotations", *_VALIDATION) else here
    homes = (root, root / "images")
    own = [option for option in (folder, *(home / split for home in homes)) if option and option.is_dir()]
    others = [here / "images", here / "data", root / "images", root / "data", here, root]
    folders = list(dict.fromkeys(own + [option for option in others if option.is_dir()]))
    training = [] if split.lower() in _TRAINING else [x for home in homes for x in _splits_in(home, _TRAINING)]
    return Source(
        lambda: list_images(training[0]) if training else [],
        lambda: read_coco(annotations, folders),
        lambda: list_images(own[0]) if own else [image.path for image in read_coco(annotations, folders).images],
    )


def _yolo(path: Path, folder: Path | None = None) -> Source:
    def photos() -> list[Path]:
        return list_images(folder) if folder else validation_images(path)

    return Source(lambda: training_images(path), lambda: read_yolo(path, photos()), photos)


def _image_folder(folder: Path) -> Source:
    """Look for the labels of a folder of images in the data set around it."""
    for root in folder.parents[:2]:
        inside = folder.relative_to(root).parts
        if len(inside) == 2 and "images" not in inside:
            continue
        whole = inside == ("images",)
        if whole and (annotations := _annotations_in(root)):
            return _coco(annotations)
        for pattern in (*_COCO_FILES, "*.json"):
            for file in _visible(root.glob(pattern)):
                if _split_of(file) == folder.name and _is_coco(file):
                    return _coco(file, folder)
        labelled = (root / "labels").is_dir() or (root / inside[0] / "labels").is_dir()
        if labelled and (described := _yolo_file_in(root)):
            return _yolo(described, None if whole else folder)
    training, validation = _splits_in(folder, _TRAINING), _splits_in(folder, _VALIDATION)
    if not (training and validation):
        training, validation = [], [folder]

    def photos() -> list[Path]:
        if not (files := list_images(validation[0])):
            raise DataError(f"{validation[0]}: there are no images in or below this folder.")
        return files

    return Source(
        lambda: list_images(training[0]) if training else [],
        lambda: Dataset(folder, tuple(map(Image, photos()))),
        photos,
    )
