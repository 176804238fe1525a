"""Whatever ends a run, the earlier results and the user's own files stay whole."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import pytest

import quant
from quant import pipeline
from quant.jobs import quantize
from quant.report.folder import claiming
from tests.support import DEMO_MODEL, ROOT, contents, write_text

KILL_BEFORE_MOVING = """
import os, signal, sys
from pathlib import Path
from quant.cli.main import main

def killing(move):
    return lambda source, target: (
        os.kill(os.getpid(), signal.SIGKILL) if Path(target).name == sys.argv[1] else move(source, target)
    )

Path.rename, Path.replace = killing(Path.rename), killing(Path.replace)
main(sys.argv[2:])
"""


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def ctrl_c():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, earlier)


FAULTS = {
    "Ctrl-C": (ctrl_c, 130, "Interrupted"),
    "SIGTERM": (lambda: signal.raise_signal(signal.SIGTERM), 130, "Interrupted"),
    "full disk": (full_disk, 4, "int8.onnx: No space left"),
}


@pytest.fixture
def earlier(tuned):
    """An earlier run that differs from the next, with a user's files in its folder."""
    tuned.write_bytes(b"an earlier model")
    for name in ("report.json", "notes.txt", "plots/a.txt", "test_data_set_0/why.txt", "test_data_set_7/input_0.pb"):
        write_text(tuned.parent / "int8_run" / name, name)
    return contents(tuned.parent)


@pytest.fixture
def no_long_work(monkeypatch):
    monkeypatch.delattr(pipeline, "analyse")
    monkeypatch.delattr(quantize, "analyse")


@pytest.mark.parametrize(
    ("fault", "step"),
    [("Ctrl-C", "analyse"), ("SIGTERM", "calibrate"), ("Ctrl-C", "write_sets"), ("full disk", "write_synced")],
)
def test_a_fault_in_a_stage_changes_nothing(fault, step, cli, flags, tuned, earlier, monkeypatch):
    strike, status, words = FAULTS[fault]
    monkeypatch.setattr(pipeline, step, lambda *_: strike())
    code, out, err = cli("tune", **flags)
    assert (code, out) == (status, "")
    assert words in err
    assert "Traceback" not in err
    assert contents(tuned.parent) == earlier


@pytest.mark.parametrize("target", ["int8_run", "int8.onnx"])
def test_the_run_after_a_kill_first_restores_the_earlier_results(target, flags, tuned, earlier):
    arguments = [f"--{flag}={value}" for flag, value in flags.items()]
    done = subprocess.run([sys.executable, "-c", KILL_BEFORE_MOVING, target, "tune", *arguments], cwd=ROOT, check=False)
    assert done.returncode == -signal.SIGKILL
    assert tuned.read_bytes() == earlier["int8.onnx"]
    with pytest.raises(quant.QuantError):
        quant.verify(tuned)
    with claiming(tuned, [], 0):
        pass
    assert contents(tuned.parent) == earlier


def test_a_users_files_in_the_run_folder_survive(flags, tuned, earlier):
    with (tuned.parent / "int8_run/log.txt").open("w") as log:
        quant.tune(**flags)
        log.write("written after the run")
    now = contents(tuned.parent)
    assert now.pop("int8_run/log.txt") == b"written after the run"
    assert now.keys() == earlier.keys()
    changed = {name for name in now if now[name] != earlier[name]} - {"int8_run/report.html"}
    assert changed == {"int8.onnx", "int8_run/report.json"}


@pytest.mark.usefixtures("no_long_work")
@pytest.mark.parametrize("command", ["tune", "quantize"])
class TestAtTheStart:
    @pytest.mark.parametrize(
        "output",
        [
            "model.onnx",
            "link.onnx",
            "hard.onnx",
            "weights.bin",
            "config.yaml",
            "data/annotations/instances_val2017.json",
            "data/val2017/000000000001.jpg",
        ],
    )
    def test_an_output_that_is_an_input(self, command, output, cli, shapes, config, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        onnx.save(onnx.load(DEMO_MODEL), "model.onnx", save_as_external_data=True, location="weights.bin")
        Path("link.onnx").symlink_to("model.onnx")
        shutil.copy(config, "config.yaml")
        shutil.copytree(shapes, "data")
        os.link("config.yaml", "hard.onnx")
        before = contents(tmp_path)
        code, _, err = cli(
            command, input_model="model.onnx", config="config.yaml", data_path="data", output_model=output
        )
        assert code == 2
        assert "would replace an input" in err
        assert contents(tmp_path) == before

    def test_a_read_only_folder(self, command, cli, flags, tuned, monkeypatch):
        def refuse(**_):
            raise PermissionError(errno.EACCES, "Permission denied")

        if os.geteuid() == 0:  # Root may write anywhere.
            monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
        tuned.parent.chmod(0o555)
        code, _, err = cli(command, **flags)
        tuned.parent.chmod(0o755)
        assert code == 2
        assert f"{tuned.parent}: cannot write" in err

    def test_an_output_that_another_run_is_writing(self, command, cli, flags, tuned):
        with claiming(tuned, [], 0):
            code, _, err = cli(command, **flags)
        assert code == 2
        assert "another run" in err

    def test_a_model_that_is_quantized(self, command, cli, flags, tuned, tmp_path):
        code, _, err = cli(command, **flags | {"input_model": tuned, "output_model": tmp_path / "twice.onnx"})
        assert code == 2
        assert "already quantized" in err

    def test_a_damaged_image(self, command, cli, flags, shapes, tmp_path):
        image = shutil.copytree(shapes, tmp_path / "data") / "train2017/000000000002.jpg"
        image.write_bytes(image.read_bytes()[:2000])
        code, _, err = cli(command, **flags | {"data_path": tmp_path / "data"})
        assert code == 2
        assert str(image) in err


def test_two_outputs_may_share_a_folder(flags, tuned):
    before = contents(tuned.parent)
    with claiming(tuned, [], 0):
        quant.tune(**flags | {"output_model": tuned.with_name("other.onnx")})
    assert before.items() < contents(tuned.parent).items()
