import errno
from pathlib import Path

import pytest

from quant.errors import QuantError
from quant.report.folder import check_run_folder, publishing
from tests.support import contents, write_text


@pytest.mark.parametrize("first_run", [True, False])
@pytest.mark.parametrize("target", ["m_run", "m.onnx"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_replacement_that_fails_halfway_is_undone(fault, target, first_run, tmp_path, monkeypatch):
    def failing(move):
        def attempt(source, to):
            if to.name == target and source.name != "earlier":
                raise fault
            return move(source, to)

        return attempt

    for name in () if first_run else ("m.onnx", "m_run/report.json", "m_run/notes.txt"):
        write_text(tmp_path / name, "earlier")
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "rename", failing(Path.rename))
    monkeypatch.setattr(Path, "replace", failing(Path.replace))
    with pytest.raises(type(fault)), publishing(tmp_path / "m.onnx", b"new") as folder:
        write_text(folder / "report.json", "new")
    assert contents(tmp_path) == before


def test_no_test_set_of_the_earlier_run_is_left(tmp_path):
    write_text(tmp_path / "m_run/test_data_set_2/output_5.pb", "earlier")
    (tmp_path / "m_run/latest").symlink_to("..")
    with publishing(tmp_path / "m.onnx", b"new") as folder:
        write_text(folder / "report.json", "new")
    assert {path.name: path.is_symlink() for path in (tmp_path / "m_run").iterdir()} == {
        "report.json": False,
        "latest": True,
    }


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["m_run"], "in the way"),
        (["m_run/test_data_set_0/input_0.pb"], "no run wrote"),
        (["m_run/report.html"], "no run wrote"),
        (["m_run/report.json"], "replace an input"),
    ],
)
def test_a_folder_that_is_not_a_runs_is_refused(files, words, tmp_path):
    paths = [write_text(tmp_path / name, "") for name in files]
    with pytest.raises(QuantError, match=words):
        check_run_folder(tmp_path / "m.onnx", paths)
