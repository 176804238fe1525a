"""Fixtures that all tests may use."""

import shutil
from pathlib import Path

import pytest

import quant
from quant.cli.main import main
from quant.demo.shapes import write_dataset
from tests.support import DEMO_MODEL, write_config


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, images and reference results, which cannot be distributed with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(f"needs the real models and images in {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep tests from reading or filling the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUANT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A small labelled data set for the demo model: 4 training and 12 validation images. Copy it to change it."""
    write_dataset(folder := tmp_path_factory.mktemp("data") / "shapes", train=4, val=12)
    return folder


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """The demo model's config, for a short run."""
    return write_config(tmp_path_factory.mktemp("config") / "short.yaml")


@pytest.fixture(scope="session")
def _tuned_once(shapes, config, tmp_path_factory, _private_cache):
    quant.tune(DEMO_MODEL, config, shapes, (folder := tmp_path_factory.mktemp("tuned")) / "int8.onnx")
    return folder


@pytest.fixture
def tuned(_tuned_once, tmp_path):
    """A copy of the tuned demo model, with int8_run beside it. The run's work is in the cache."""
    return shutil.copytree(_tuned_once, tmp_path / "tuned") / "int8.onnx"


@pytest.fixture
def cli(capsys):
    """Run a command, with keywords as flags. Returns its exit code, standard output and standard error."""

    def run(*arguments, **flags):
        try:
            code = main([*map(str, arguments), *(f"--{x}={value}" for x, value in flags.items() if value is not None)])
        except SystemExit as usage:
            code = usage.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def flags(shapes, config, tuned):
    """The flags that made `tuned`."""
    return {"input_model": DEMO_MODEL, "config": config, "data_path": shapes, "output_model": tuned}
