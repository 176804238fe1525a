"""Making each tool's INT8 model, in a process of its own whose time and memory are measured."""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from quant.data.images import read_bgr
from quant.graph.model import Graph
from quant.graph.names import name_nodes
from quant.intake.splits import sample_images
from quant.intake.subject import open_subject
from quant.quantizer.backend import analyse

NAMES = {"inc": "Neural Compressor 3.7.1", "ort": "onnxruntime.quantization", "nncf": "NNCF", "quant": "quant"}
REQUIREMENTS = {
    "inc": ["neural-compressor==3.7.1", "onnx<1.19", "onnxruntime", "six", "setuptools<81", "sympy"],
    "ort": ["onnx", "onnxruntime", "sympy"],
    "nncf": ["nncf", "onnx", "onnxruntime", "sympy"],
}


@dataclass(frozen=True)
class Case:
    """A model that is not `trained` has no AP, so it is quantized with no search and only timed."""

    model: Path
    config: str
    data: Path
    folder: Path
    trained: bool


@dataclass(frozen=True)
class Made:
    model: Path
    seconds: float
    peak_bytes: int


def _environment(tool: str, work: Path) -> Path:
    python = work / f"venv-{tool}/bin/python"
    if not (ready := python.parents[1] / "ready").exists():
        venv.create(python.parents[1], with_pip=True)
        subprocess.run([python, "-I", "-m", "pip", "install", "--quiet", *REQUIREMENTS[tool]], check=True)
        ready.touch()
    return python


def _write_inputs(case: Case, folder: Path) -> None:
    """Give a peer the images that quant calibrates on, and the decode tail that quant finds."""
    subject = open_subject(case.model, case.config)
    config, feeder = subject.config, subject.feeder()
    images = sample_images(case.data, max(config.quantization.calibration.sampling_size), config.tuning.random_seed)
    feeds = np.lib.format.open_memmap(folder / "feeds.npy", "w+", feeder.port.dtype, (len(images), *feeder.shape))
    for slot, image in zip(feeds, images, strict=True):
        slot[...] = feeder.feed([read_bgr(image)])[0][feeder.port.name]
    feeds.flush()
    learned = {layer.name for layer in analyse(subject.detector.model, config).body.learned}
    name_nodes(model := onnx.load_from_string(subject.detector.model))
    onnx.save(model, folder / "named.onnx")
    graph = Graph.from_proto(model)
    body = graph.pruned([node.output[0] for node in graph.nodes if node.name in learned]).producers
    tail = [node.name for node in graph.nodes if node.output[0] not in body and node.op_type != "Constant"]
    (folder / "tail.json").write_text(json.dumps(tail))


def _measure(command: list[object], output: Path, scratch: Path) -> Made:
    # CI switches NNCF's telemetry off. An empty cache makes quant do all its work.
    environment = os.environ | {"CI": "true", "QUANT_CACHE_DIR": str(scratch)}
    # A child starts with its parent's peak memory, so a small process stands between.
    peak = "import os, sys; *_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)\n"
    peak += "open('peak', 'w').write(str(used.ru_maxrss)); sys.exit(status != 0)"
    with (log := output.with_suffix(".log")).open("w") as stream:
        start, whole = time.perf_counter(), [sys.executable, "-c", peak, *map(str, command)]
        if subprocess.run(whole, cwd=scratch, env=environment, stdout=stream, stderr=stream).returncode:
            sys.exit(f"{output.name} could not be made. See {log}.")
    return Made(output, time.perf_counter() - start, 1024 * int((scratch / "peak").read_text()))


def make(tool: str, case: Case) -> Made:
    """A peer's model is kept for later runs. Delete the case's folder to make it again."""
    case.folder.mkdir(parents=True, exist_ok=True)
    output, record = case.folder / f"{tool}.onnx", case.folder / f"{tool}.json"
    if record.exists():
        return Made(output, *json.loads(record.read_text()))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if tool == "quant":
            flags = {"input_model": case.model, "config": case.config, "data_path": case.data, "output_model": output}
            job = [sys.executable, "-m", "quant", "tune" if case.trained else "quantize"]
            return _measure([*job, *(f"--{flag}={value}" for flag, value in flags.items())], output, scratch)
        _write_inputs(case, scratch)
        python, script = _environment(tool, case.folder.parent), Path(__file__).resolve().with_name("peer.py")
        made = _measure([python, "-I", script, tool, scratch, output], output, scratch)
    record.write_text(json.dumps([made.seconds, made.peak_bytes]))
    return made
