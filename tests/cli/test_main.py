import subprocess
import sys
from functools import partial

import pytest

import quant
from quant.cli import commands
from quant.demo import inputs
from quant.demo.shapes import write_dataset
from tests.support import ROOT


def test_help_imports_no_library():
    program = """
import contextlib, io, sys
before = set(sys.modules)
from quant.cli.main import main
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main(["--help"])
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "quant\n"


@pytest.mark.parametrize("name", sorted(set(quant.__all__) - {"__version__"}))
def test_the_python_api_is_all_there(name):
    assert callable(getattr(quant, name))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tune --input_model=m", "--data_path, --output_model (or --demo)"),
        ("tune --demo --input_model=m", "its own model"),
        ("tune --demo --output_model=", "empty"),
        ("benchmark", "at least one model"),
        ("benchmark m --mode=accuracy", "--data_path"),
        ("benchmark m --runs=0", "whole number"),
        ("detect --input_model=m a.jpg --min_score=25", "from 0 to 1"),
        ("prepare a b --rename=c", "OLD=NEW"),
        ("inspect absent.onnx", "absent.onnx: cannot read"),
    ],
)
def test_bad_usage(line, words, cli):
    code, out, err = cli(*line.split())
    assert (code, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    ("error", "status"),
    [(quant.DataError("bad \x1b[2J name"), 2), (MemoryError(), 4), (KeyError("a bug"), 70), (KeyboardInterrupt(), 130)],
)
def test_a_traceback_needs_verbose(error, status, cli, monkeypatch):
    def fail(_):
        raise error

    monkeypatch.setattr(commands, "inspect", fail)
    code, _, err = cli("inspect", "m")
    assert (code, err.count("\n"), err.count("\x1b")) == (status, 1, 0)
    assert "Traceback" in cli("--verbose", "inspect", "m")[2]
    assert "Traceback" in cli("inspect", "m", "--verbose")[2]


def test_the_demo_writes_only_its_own_folder(cli, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "write_dataset", partial(write_dataset, train=4, val=12))
    assert cli("tune", "--demo", config=config)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["quant-demo"]
    assert quant.verify("quant-demo/shapes_yolov4-int8.onnx").outcome == "match"
