"""Working out what `--data_path` points at."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from quant.data.coco import read_coco
from quant.data.dataset import Dataset, Image
from quant.data.images import SUFFIXES, list_images
from quant.data.yolo import read_yolo, split_images
from quant.errors import DataError, some

_VALIDATION = ("val2017", "val", "valid", "validation", "val2014", "test")
_TRAINING = ("train2017", "train", "train2014")
_YOLO_FILES = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")


@dataclass(frozen=True)
class Source:
    """Both parts are read on demand, so that calibrating loads no annotations."""

    training: Callable[[], list[Path]]
    validation: Callable[[], Dataset]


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
        return Source(list, lambda: Dataset(path, (Image(path),)))
    if annotations := _annotations_in(path):
        return _coco(annotations)
    if (path / "labels").is_dir() or any(path.glob("*/labels")) or any(path.glob("*.txt")):
        named = [path / name for name in _YOLO_FILES if (path / name).is_file()]
        if described := named or _visible(path.glob("*.yaml")):
            return _yolo(described[0])
    return _image_folder(path)


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith("."))


def _split_of(annotations: Path) -> str:
    """Name the split: val2017 for instances_val2017.json, and valid for valid/_annotations.coco.json."""
    return annotations.parent.name if annotations.name.startswith("_") else annotations.stem.rpartition("_")[2]


def _is_coco(path: Path) -> bool:
    """Tell annotations from other JSON by their name or their first and last bytes, without parsing them."""
    if "annotation" in path.name.lower() or path.name.startswith("instances"):
        return True
    with path.open("rb") as file:
        start = file.read(2**16)
        file.seek(max(0, path.stat().st_size - 2**16))
        return b'"categories"' in start + file.read()


def _annotations_in(root: Path) -> Path | None:
    patterns = ("annotations/instances_*.json", "annotations/*.json", "*.json", "*/_annotations.coco.json")
    for pattern in patterns:
        files = [file for file in _visible(root.glob(pattern)) if "annotations/" in pattern or _is_coco(file)]
        splits = {_split_of(file).lower(): file for file in files}
        if best := next((splits[name] for name in _VALIDATION if name in splits), None):
            return best
        if len(files) > 1:
            raise DataError(f"{root}: pass the annotation file to evaluate on: {some(files)}.")
        if files:
            return files[0]
    return None


def _coco(annotations: Path, folder: Path | None = None) -> Source:
    split, here = _split_of(annotations), annotations.parent
    root = here.parent if here.name.lower() in ("annotations", *_VALIDATION) else here
    homes = (root, root / "images")
    options = [folder, *(home / split for home in homes), root / "images", root / "data", here, root]
    folders = list(dict.fromkeys(option for option in options if option and option.is_dir()))
    names = () if split.lower() in _TRAINING else (*_TRAINING, "Train")
    training = [home / name for name in names for home in homes if (home / name).is_dir()]
    return Source(lambda: list_images(training[0]) if training else [], lambda: read_coco(annotations, folders))


def _yolo(path: Path, files: list[Path] | None = None) -> Source:
    def validation() -> Dataset:
        return read_yolo(path, files or split_images(path, "val", "valid", "validation", "test", "Validation"))

    return Source(lambda: split_images(path, "train", "Train"), validation)


def _image_folder(folder: Path) -> Source:
    """Look for the labels of a folder of images in the data set around it."""
    for root in folder.parents[:2]:
        inside = folder.relative_to(root).parts
        if len(inside) == 2 and "images" not in inside:
            continue
        pattern = "*.json" if inside == ("images",) else "instances_*.json"
        files = _visible(root.glob(f"annotations/{pattern}"))
        if files := [file for file in files if inside == ("images",) or _split_of(file) == folder.name]:
            return _coco(files[0] if len(files) == 1 else _annotations_in(root) or files[0], folder)
        described = [root / name for name in _YOLO_FILES if (root / name).is_file()]
        if described and any(root.glob("labels")) | any(root.glob(f"{inside[0]}/labels")):
            whole = inside == ("images",)
            return _yolo(described[0], None if whole else list_images(folder))
    training = next((folder / name for name in _TRAINING if (folder / name).is_dir()), None)
    validation = next((folder / name for name in _VALIDATION if (folder / name).is_dir()), None)
    if not (training and validation):
        training, validation = None, folder
    return Source(
        lambda: list_images(training) if training else [],
        lambda: Dataset(folder, tuple(map(Image, list_images(validation)))),
    )
