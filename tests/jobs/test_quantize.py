import errno
import os
import shutil

from quant.graph.load import read_model
from tests.support import contents, write_text


def test_only_the_model_is_written_and_no_labels_are_read(cli, flags, shapes, tmp_path):
    write_text(shutil.copytree(shapes, tmp_path / "data") / "annotations/instances_val2017.json", "not JSON")
    code, out, _ = cli("quantize", **flags | {"data_path": tmp_path / "data", "output_model": tmp_path / "new/q.onnx"})
    assert code == 0
    assert "not measured" in out
    assert list(contents(tmp_path / "new")) == ["q.onnx"]
    assert read_model(tmp_path / "new/q.onnx").quantized


def test_a_full_disk_leaves_the_earlier_model(cli, flags, tuned, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tuned.write_bytes(b"earlier")
    before = contents(tuned.parent)
    monkeypatch.setattr(os, "fsync", fail)
    assert cli("quantize", **flags) == (4, "", f"error: {tuned}: No space left on device.\n")
    assert contents(tuned.parent) == before
