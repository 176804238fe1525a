"""Fixtures that all tests may use."""

from pathlib import Path

import pytest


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
