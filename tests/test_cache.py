import os
from unittest.mock import Mock

import numpy as np
import pytest

from quant import cache
from quant.cache import Cache, default_folder
from tests.support import write_text

VALUES = {"counts": [0, 1, 2], "scale": 0.5}


@pytest.fixture
def compute():
    return Mock(return_value={name: np.array(value) for name, value in VALUES.items()})


def test_work_is_repeated_only_for_another_key_or_other_code(tmp_path, compute, monkeypatch):
    for key, calls in (("a", 1), ("a", 1), ("b", 2)):
        Cache(tmp_path).fetch((key,), compute)
        assert compute.call_count == calls
    monkeypatch.setattr(cache, "_code_version", lambda: "next")
    Cache(tmp_path).fetch(("a",), compute)
    assert compute.call_count == 3


def test_no_damage_gives_a_wrong_entry(tmp_path, compute):
    Cache(tmp_path).fetch(("a",), compute)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(len(whole))]
    for content in (*flipped, whole[:-1], whole[:100], b""):
        path.write_bytes(content)
        assert {name: x.tolist() for name, x in Cache(tmp_path).fetch(("a",), compute).items()} == VALUES
    compute.reset_mock()
    Cache(tmp_path).fetch(("a",), compute)
    compute.assert_not_called()


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, compute, caplog):
    assert Cache(write_text(tmp_path / "file", "") / "cache").fetch(("a",), compute) is compute.return_value
    assert "Cannot keep finished work" in caplog.text


def test_only_the_oldest_entries_make_room(tmp_path, compute, monkeypatch):
    Cache(tmp_path).fetch(("old",), compute)
    (old,) = tmp_path.iterdir()
    foreign = write_text(tmp_path / "notes.npz", "the user's")
    for path in (old, foreign):
        os.utime(path, (0, 0))
    monkeypatch.setattr(cache, "LIMIT_BYTES", old.stat().st_size)
    Cache(tmp_path).fetch(("new",), compute)
    assert (old.exists(), foreign.exists(), len(list(tmp_path.iterdir()))) == (False, True, 2)


def test_the_environment_chooses_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("QUANT_CACHE_DIR", str(tmp_path / "own"))
    assert default_folder() == tmp_path / "own"
    monkeypatch.delenv("QUANT_CACHE_DIR")
    assert default_folder() == tmp_path / "quant"
