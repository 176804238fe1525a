"""Detecting in a user's images, to draw the boxes or store them as COCO results."""

import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quant.data.dataset import Category, Dataset, Image
from quant.data.images import check_images, list_images, read_bgr
from quant.detection.decoders import Decoder
from quant.detection.detections import Detections
from quant.detection.draw import draw
from quant.errors import DataError, some
from quant.files import StrPath, as_path, as_paths, check_destination, write_atomically
from quant.intake.splits import validation_data
from quant.intake.subject import naming, open_subject
from quant.progress import track
from quant.runtime import in_parallel


@dataclass(frozen=True)
class Detected:
    """One image's detections in its own pixels, each one's class name, and where they were drawn."""

    image: Path
    detections: Detections
    names: list[str]
    drawing: Path | None


def _drawing_paths(images: Sequence[Path], folder: Path) -> list[Path]:
    seen, paths = Counter[str](), []
    for image in images:
        seen[stem := image.stem.casefold()] += 1
        paths.append(folder / f"{image.stem}.boxes{seen[stem] if seen[stem] > 1 else ''}.jpg")
    return paths


def _ids_in(data: Dataset, paths: Sequence[Path]) -> dict[Path, int | str]:
    ids = {image.path.resolve(): image.id for image in data.images if image.id is not None}
    if strangers := [path for path in paths if path.resolve() not in ids]:
        raise DataError(f"{data.source}: no image id is given here for {some(strangers)}.")
    return {path: ids[path.resolve()] for path in paths}


def _coco_results(results: Sequence[Detected], ids: Mapping[Path, int | str], classes: Mapping[int, Category]) -> bytes:
    rows = [
        {
            "image_id": ids[each.image],
            "category_id": classes[label].id if classes else label,
            "bbox": [round(value, 3) for value in box],
            "score": round(score, 5),
        }
        for each in results
        for box, score, label in zip(
            each.detections.xywh.tolist(), each.detections.scores.tolist(), each.detections.labels.tolist(), strict=True
        )
        if label in classes or not classes
    ]
    return json.dumps(rows).encode()


def detect(
    input_model: StrPath,
    config: StrPath | None,
    images: StrPath | Sequence[StrPath],
    *,
    min_score: float = 0.25,
    output_dir: StrPath | None = None,
    output_json: StrPath | None = None,
    data_path: StrPath | None = None,
    decoder: Decoder | None = None,
) -> list[Detected]:
    """`images` are files or folders. Drawings go to `output_dir` as NAME.boxes.jpg.

    The COCO results in `output_json` take their image and category ids from the annotations at `data_path`. Without
    those, an image's id is its file's name, and a category's is COCO's or else the model's label.
    """
    given = as_paths(images)
    paths = [file for path in given for file in (list_images(path) if path.is_dir() else [path])]
    if not paths:
        raise DataError(f"There are no images in {some(given)}.")
    data = None if data_path is None else validation_data(data_path)
    ids = _ids_in(data, paths) if data else {x: int(x.stem) if x.stem.isdecimal() else x.stem for x in paths}
    with naming(input_model, config):
        subject, checked = open_subject(input_model, config, decoder), check_images(list(map(Image, paths)))
        subject.log_notes()
        drawings = _drawing_paths(paths, as_path(output_dir)) if output_dir is not None else []
        inputs = {path.resolve(): path for path in (*subject.files, *paths, *([data.source] if data else []))}
        for path in [*([] if output_json is None else [as_path(output_json)]), *drawings]:
            check_destination(path, [inputs[path.resolve()]] if path.resolve() in inputs else [])
        found = list(track(subject.detector.detect_each(checked), "Detecting", len(checked)))
    classes = subject.classes(count := found[0].class_count)
    names = {label: category.name for label, category in classes.items()}
    if data:
        classes = {label: data.categories[at] for label, at in subject.classes_in(data, count).items()}
        names |= {label: category.name for label, category in classes.items()}

    def finish(position: int) -> Detected:
        kept = found[position][found[position].scores > min_score]
        if drawings:
            draw(read_bgr(checked[position]), kept, names).save(stream := io.BytesIO(), "JPEG", quality=90)
            write_atomically(drawings[position], stream.getvalue())
        words = [names.get(label, str(label)) for label in kept.labels.tolist()]
        return Detected(paths[position], kept, words, drawings[position] if drawings else None)

    results = list(in_parallel(finish, range(len(paths))))
    if output_json is not None:
        write_atomically(as_path(output_json), _coco_results(results, ids, classes))
    return results
