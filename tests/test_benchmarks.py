"""The benchmark's one command, without its peers: they need an environment each."""

import subprocess
import sys

import PIL.Image

import quant
from tests.support import DEMO_MODEL, ROOT, write_text


def test_the_table_and_the_plot_replace_only_the_measured_part(shapes, config, tmp_path):
    page = write_text(tmp_path / "page.md", "Before\n\n<!-- measured -->\n\nStale\n\n<!-- end -->\n\nAfter\n")
    flags = ["--model", DEMO_MODEL, config, "--data_path", shapes, "--peers", "--work", tmp_path, "--page", page]
    subprocess.run([sys.executable, ROOT / "benchmarks/run.py", *flags], check=True)
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1], "Stale" in lines) == ("Before", "After", False)
    fp32, ours = [[cell.strip(" *") for cell in line.split("|")[2:4]] for line in lines if line.startswith("|")][2:]
    for row, tool, model in ((fp32, "FP32", DEMO_MODEL), (ours, "quant", tmp_path / DEMO_MODEL.stem / "quant.onnx")):
        assert row == [tool, f"{100 * quant.evaluate(model, config, shapes).figures['AP']:.2f}"]
    PIL.Image.open(tmp_path / "page.png").verify()
