import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import DEMO_MODEL, ROOT


@pytest.fixture
def start(shapes, config, tmp_path):
    """Start a script in a folder of its own, where the inputs have spaces in their names."""
    shutil.copy(DEMO_MODEL, tmp_path / "my model.onnx")
    shutil.copy(config, tmp_path / "my config.yaml")
    shutil.copytree(shapes, tmp_path / "my data")
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file in the current folder was imported')")
    environment = os.environ | {"PYTHON": sys.executable, "QUANT_VENV": str(tmp_path / "venv"), "TERM": "xterm"}

    def run(script, *arguments, stderr=subprocess.PIPE, **variables):
        command = ["bash", ROOT / script, "--input_model", "my model.onnx", "--config=my config.yaml", *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, env=environment | variables, **options)

    return run


@pytest.mark.usefixtures("tuned")
def test_run_tuning_is_quiet_when_piped(start, tmp_path):
    process = start("run_tuning.sh", "--data_path=my data", "--output_model", "my results/int 8.onnx")
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    assert "Goal met" in out
    assert "\x1b" not in out
    assert {path.name for path in (tmp_path / "my results").iterdir()} == {"int 8.onnx", "int 8_run"}


@pytest.mark.parametrize(("mode", "words"), [("performance", "Latency"), ("accuracy", "AP50")])
def test_run_benchmark_shows_progress_on_a_terminal(mode, words, start):
    ours, theirs = pty.openpty()
    process, shown = start("run_benchmark.sh", "--dataset_location", "my data", f"--mode={mode}", stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:  # Linux ends a terminal's output with an error.
        while chunk := terminal.read(4096):
            shown += chunk
    assert words in process.communicate()[0]
    assert process.returncode == 0
    assert {"performance": b"Timing", "accuracy": b"Checking images"}[mode] in shown


def test_a_python_that_will_not_do_is_named(start):
    process = start("run_tuning.sh", PYTHON="false")
    assert "Python 3.11 or later" in process.communicate()[1]
    assert process.returncode == 4


@pytest.mark.parametrize("existed", [False, True])
def test_a_failed_set_up_removes_only_a_folder_that_it_made(existed, start, tmp_path):
    venv, python = tmp_path / "new venv", tmp_path / "python"
    python.write_text('#!/bin/sh\n[ "$1" = -c ] && exit 0\n[ "$2" = venv ] && mkdir -p "$3"\nexit 1\n')
    python.chmod(0o755)
    if existed:
        venv.mkdir()
    process = start("run_tuning.sh", PYTHON=str(python), QUANT_VENV=str(venv))
    assert "cannot set up" in process.communicate()[1]
    assert (process.returncode, venv.exists()) == (4, existed)
