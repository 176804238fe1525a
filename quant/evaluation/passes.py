"""A pass of a detector over many images: on all cores or on a cluster, and never twice."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from quant.cache import Cache, Entry
from quant.data.dataset import Image
from quant.detection.detections import Detections
from quant.errors import QuantError
from quant.evaluation.detector import Detector, in_batches
from quant.files import sha256
from quant.progress import track

_SHARD = 32
_SAVED_TOGETHER = 1024


def images_key(images: Sequence[Image]) -> str:
    """Identify checked images by their content."""
    return sha256(repr([(image.digest, image.follow_exif) for image in images]).encode())


def _pack(results: list[Detections]) -> Entry:
    entry = {name: np.concatenate([getattr(found, name) for found in results]) for name in ("xyxy", "scores", "labels")}
    return entry | {
        "counts": np.array([len(found) for found in results]),
        "classes": np.array(results[0].class_count or 0),
    }


def _unpack(entry: Entry) -> list[Detections]:
    parts = (np.split(entry[name], entry["counts"].cumsum()[:-1]) for name in ("xyxy", "scores", "labels"))
    return [Detections(*arrays, int(entry["classes"]) or None) for arrays in zip(*parts, strict=True)]  # type: ignore[call-arg]


def _run(detector: Detector, images: Sequence[Image], label: str) -> list[Detections]:
    if address := detector.config.evaluation.scheduler:
        try:
            from quant.evaluation.cluster import on_cluster
        except ImportError as error:
            raise QuantError(
                'A scheduler needs Dask. In the project\'s folder, run `pip install ".[cluster]"`.'
            ) from error
        results: Iterator[Detections] = chain.from_iterable(on_cluster(address, detector, in_batches(images, _SHARD)))
    else:
        results = detector.detect_each(images)
    return list(track(results, label, len(images)))


def detect_all(detector: Detector, images: Sequence[Image], cache: Cache, label: str) -> list[Detections]:
    """Detect in checked images. A user's own decoder cannot be told from another, so its results are not kept."""
    cache = Cache() if detector.decoder else cache
    key = ("detections", sha256(detector.model), detector.config.preprocess, detector.config.postprocess)
    parts = in_batches(images, _SAVED_TOGETHER)
    results = []
    for number, part in enumerate(parts, 1):

        def compute(part: Sequence[Image] = part, number: int = number) -> Entry:
            return _pack(_run(detector, part, label if len(parts) == 1 else f"{label}, part {number} of {len(parts)}"))

        results += _unpack(cache.fetch((*key, images_key(part)), compute))
    return results
