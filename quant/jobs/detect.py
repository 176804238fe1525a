"""Detecting in a user's images, to draw the boxes or store them as COCO results."""

import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quant.data.dataset import Category, Image
from quant.data.images import check_images, list_images, read_bgr
from quant.detection.decoders import Decoder
from quant.detection.detections import Detections
from quant.detection.draw import draw
from quant.errors import DataError
from quant.files import StrPath, as_path, check_destination, write_atomically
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


def _coco_results(results: Sequence[Detected], classes: Mapping[int, Category]) -> bytes:
    rows = [
        {
            "image_id": int(stem) if (stem := each.image.stem).isdecimal() else stem,
            "category_id": classes[label].id if label in classes else label,
            "bbox": [round(value, 3) for value in box],
            "score": round(score, 5),
        }
        for each in results
        for box, score, label in zip(
            each.detections.xywh.tolist(), each.detections.scores.tolist(), each.detections.labels.tolist(), strict=True
        )
    ]
    return json.dumps(rows).encode()


def detect(
    input_model: StrPath,
    config: StrPath | None,
    images: Sequence[StrPath],
    *,
    min_score: float = 0.25,
    output_dir: StrPath | None = None,
    output_json: StrPath | None = None,
    decoder: Decoder | None = None,
) -> list[Detected]:
    """`images` are files or folders. Drawings go to `output_dir` as NAME.boxes.jpg."""
    paths = [file for path in map(as_path, images) for file in (list_images(path) if path.is_dir() else [path])]
    if not paths:
        raise DataError(f"There are no images in {', '.join(map(str, images))}.")
    with naming(input_model, config):
        subject, checked = open_subject(input_model, config, decoder), check_images(list(map(Image, paths)))
        drawings = _drawing_paths(paths, as_path(output_dir)) if output_dir is not None else []
        inputs = {path.resolve(): path for path in (*subject.files, *paths)}
        for path in [*drawings, *([] if output_json is None else [as_path(output_json)])]:
            check_destination(path, [inputs[path.resolve()]] if path.resolve() in inputs else [])
        found = list(track(subject.detector.detect_each(checked), "Detecting", len(checked)))
    classes = subject.classes(found[0].class_count)
    names = {label: category.name for label, category in classes.items()}

    def finish(position: int) -> Detected:
        kept = found[position][found[position].scores > min_score]
        if drawings:
            draw(read_bgr(checked[position]), kept, names).save(stream := io.BytesIO(), "JPEG", quality=90)
            write_atomically(drawings[position], stream.getvalue())
        words = [names.get(label, str(label)) for label in kept.labels.tolist()]
        return Detected(paths[position], kept, words, drawings[position] if drawings else None)

    results = list(in_parallel(finish, range(len(paths))))
    if output_json is not None:
        write_atomically(as_path(output_json), _coco_results(results, classes))
    return results
