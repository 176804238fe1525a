"""Mapping image shards over a Dask cluster. Workers need this package, and the images under the same paths."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from distributed import Client, KilledWorker

from quant.data.dataset import Image
from quant.detection.detections import Detections
from quant.errors import QuantError
from quant.evaluation.detector import Detector

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300


def _itself(detector: Detector) -> Detector:
    return detector


def on_cluster(address: str, detector: Detector, shards: Sequence[Sequence[Image]]) -> Iterator[list[Detections]]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise QuantError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError as error:
            raise QuantError(f"The Dask scheduler at {address} has no workers after {_WORKER_SECONDS} s.") from error
        # The result of a task, unlike scattered data, is made again when the worker that held it dies.
        shared = client.submit(_itself, detector, pure=False)
        unlabelled = ([replace(image, objects=None) for image in shard] for shard in shards)
        for future in [client.submit(Detector.detect, shared, shard, pure=False) for shard in unlabelled]:
            try:
                yield future.result()
            except KilledWorker as error:
                raise QuantError(f"Dask workers keep dying on one shard of images: {error}") from error
            except CancelledError as error:
                raise QuantError(f"Lost the Dask scheduler at {address}: {error}") from error
