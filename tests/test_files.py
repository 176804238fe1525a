import errno
import os
from pathlib import Path

import pytest

from quant.errors import DataError, QuantError
from quant.files import MIB, as_path, check_destination, new_folder, read_limited, write_atomically
from tests.support import write_text


def test_only_a_home_folder_is_expanded(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert as_path("~/a") == tmp_path / "a"
    assert as_path("~draft.yaml") == Path("~draft.yaml")


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "No such file"), (".", "not a file"), ("pipe", "not a file"), ("big", "limit"), ("a\0", "the name")],
)
def test_reading_refuses(name, message, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").write_bytes(bytes(MIB + 1))
    with pytest.raises(DataError, match=message):
        read_limited(tmp_path / name, MIB, "a sample", DataError)


@pytest.mark.parametrize(
    ("name", "room", "message"),
    [
        ("in", 0, "replace an input"),
        ("link", 0, "replace an input"),
        (".", 0, "must be a file"),
        ("in/out", 0, "cannot write"),
        pytest.param("x" * 300 + "/out", 0, "cannot write", id="long name"),
        ("out", 2**70, "no space"),
    ],
)
def test_bad_destinations_fail_at_the_start(name, room, message, tmp_path):
    (tmp_path / "link").symlink_to(write_text(tmp_path / "in", "model"))
    with pytest.raises(QuantError, match=message):
        check_destination(tmp_path / name, [tmp_path / "in"], room)


def test_a_written_file_is_an_ordinary_one(tmp_path):
    path = tmp_path / "new/out"
    check_destination(path)
    write_atomically(path, b"result")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"result"}
    assert path.stat().st_mode == write_text(tmp_path / "plain", "").stat().st_mode


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(fault, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    path = write_text(tmp_path / "out", "old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        write_atomically(path, b"new")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), new_folder(path) as folder:
        write_text(folder / "half", "")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with new_folder(path) as folder:
        write_text(folder / "whole", "")
        assert not path.exists()
    with pytest.raises(QuantError, match="not an empty folder"), new_folder(path):
        pass
    assert list(path.iterdir()) == [path / "whole"]
