from pathlib import Path

import pytest

import quant.demo
from quant.config.load import load_config
from quant.data.images import check_images
from quant.data.locate import locate
from quant.demo.shapes import write_dataset
from quant.evaluation.detector import Detector


@pytest.fixture(scope="session")
def demo_detector():
    folder = Path(quant.demo.__file__).parent
    return Detector((folder / "shapes_yolov4.onnx").read_bytes(), load_config(folder / "demo.yaml"))


@pytest.fixture(scope="session")
def demo_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    write_dataset(folder, train=0, val=12)
    return check_images(locate(folder).validation().images)
