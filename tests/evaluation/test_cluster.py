import os
import socket
from dataclasses import replace

import numpy as np
import pytest

from quant.cache import Cache
from quant.config.schema import Evaluation
from quant.detection.decoders import yolov4
from quant.errors import DataError, QuantError
from quant.evaluation.passes import detect_all

distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


def detect_at(address, detector, images):
    config = detector.config.model_copy(update={"evaluation": Evaluation(scheduler=address)})
    return [vars(found) for found in detect_all(replace(detector, config=config), images, Cache(), "")]


@pytest.mark.parametrize("dies", [False, True])
def test_a_cluster_gives_the_same_detections(dies, address, demo_detector, demo_images, tmp_path):
    images, marker, parent = demo_images * 3, tmp_path / "died", os.getpid()

    def decode_and_die_once(outputs, size, settings):
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return yolov4.decode(outputs, size, settings)

    detector = replace(demo_detector, decoder=decode_and_die_once if dies else None)
    np.testing.assert_equal(detect_at(address, detector, images), detect_at(None, detector, demo_images) * 3)
    assert marker.exists() == dies


def test_an_image_that_workers_cannot_read_is_named(address, demo_detector, demo_images, tmp_path):
    with pytest.raises(DataError, match=r"absent\.jpg"):
        detect_at(address, demo_detector, [replace(demo_images[0], path=tmp_path / "absent.jpg")])


def test_a_scheduler_with_no_workers(demo_detector, demo_images, monkeypatch):
    monkeypatch.setattr("quant.evaluation.cluster._WORKER_SECONDS", 0.2)
    with local_cluster(0) as cluster, pytest.raises(QuantError, match="no workers"):
        detect_at(cluster.scheduler_address, demo_detector, demo_images)


def test_a_scheduler_that_does_not_answer(demo_detector, demo_images, monkeypatch):
    monkeypatch.setattr("quant.evaluation.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(QuantError, match="Cannot reach"):
        reserved.bind(("127.0.0.1", 0))
        detect_at(f"127.0.0.1:{reserved.getsockname()[1]}", demo_detector, demo_images)
