"""The commands and their flags. Imports nothing heavy, so that `--help` is quick."""

import argparse
from contextlib import suppress
from typing import Any

from quant import __version__

_FLAGS: dict[str, dict[str, Any]] = {
    "input_model": {"metavar": "MODEL", "help": "the ONNX model"},
    "config": {"help": "a YAML file or a bundled name, such as yolov4 (default: the one family that fits the model)"},
    "data_path": {"metavar": "DATA", "help": "a COCO or YOLO data set, its JSON or YAML file, or a folder of images"},
    "output_model": {"metavar": "OUT", "help": "where the INT8 model goes"},
    "output_dir": {"metavar": "DIR", "help": "a new or empty folder for the results"},
    "scheduler": {"metavar": "ADDRESS", "help": "a Dask scheduler whose workers run the evaluation"},
}


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to 100000, not {text!r}")
    return int(text)


def _score(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a score from 0 to 1, not {text!r}")


def _size(text: str) -> tuple[int, int]:
    height, _, width = text.lower().partition("x")
    return _count(height), _count(width or height)


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected OLD=NEW, not {text!r}")
    return old, new


def _path(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the value is empty")
    return text


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("quant", description="INT8 quantization of ONNX object detectors for CPUs.")
    parser.add_argument("--version", action="version", version=f"quant {__version__}")
    verbose = {"action": "store_true", "help": "show the traceback of an error"}
    parser.add_argument("--verbose", **verbose)  # type: ignore[arg-type]
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, required: str = "", optional: str = "") -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(usage_error=own.error)
        own.add_argument("--verbose", default=argparse.SUPPRESS, **verbose)  # type: ignore[arg-type]
        for flag in f"{required} {optional}".split():
            names = [f"--{flag}", *["--dataset_location"] * (flag == "data_path")]
            own.add_argument(*names, type=_path, required=flag in required.split(), **_FLAGS[flag])
        return own

    four = "input_model config data_path output_model"
    own = command("tune", "find the fastest INT8 model that meets the accuracy goal", "", f"{four} scheduler")
    own.add_argument("--demo", action="store_true", help="run on the embedded detector, and write to ./quant-demo")

    command("quantize", "calibrate and write, with no labels and no search", four.replace("config", ""), "config")

    own = command("evaluate", "measure COCO AP", "input_model data_path", "config scheduler")
    own.add_argument("--json", action="store_true", help="print JSON, with fractions")

    own = command("benchmark", "time models side by side", "", "input_model data_path")
    own.add_argument("models", nargs="*", metavar="MODEL", help="speed is given relative to the first")
    own.add_argument("--config", type=_path, help="takes threads, runs and size from this config")
    own.add_argument("--mode", choices=("performance", "accuracy"), default="performance", help="accuracy: evaluate")
    own.add_argument("--threads", type=_count, help="default: 1")
    own.add_argument("--runs", type=_count, help="default: 20")
    own.add_argument("--size", type=_size, metavar="HxW", help="for open axes (default: 640x640)")
    own.add_argument("--batch", type=_count, default=1, help="for an open batch axis (default: 1)")
    own.add_argument("--json", action="store_true", help="print JSON")

    own = command("inspect", "describe a model, and write a starter config")
    own.add_argument("model", type=_path, metavar="MODEL")
    own.add_argument("--nodes", action="store_true", help="list the node names that op_wise can match")
    own.add_argument(
        "--output_config", type=_path, metavar="YAML", help="write the starter config here, not to the screen"
    )

    own = command("prepare", "fold and simplify a float model")
    own.add_argument("input_model", type=_path, metavar="IN")
    own.add_argument("output_model", type=_path, metavar="OUT")
    own.add_argument("--drop", action="append", default=[], metavar="OUTPUT", help="remove an output")
    own.add_argument("--drop_unused", action="store_true", help="remove constant outputs and spare raw heads")
    own.add_argument("--rename", action="append", default=[], type=_pair, metavar="OLD=NEW", help="rename an output")

    own = command("detect", "draw labelled boxes on images", "input_model", "config")
    own.add_argument("images", nargs="+", type=_path, metavar="IMAGE", help="a file or a folder")
    own.add_argument("--output_dir", type=_path, default="detections", metavar="DIR", help="default: ./detections")
    own.add_argument("--output_json", type=_path, metavar="JSON", help="also write COCO results")
    own.add_argument("--min_score", type=_score, default=0.25, help="from 0 to 1 (default: 0.25)")
    own.add_argument("--data_path", type=_path, metavar="DATA", help="COCO annotations whose ids the results take")

    own = command("test-data", "write tagged test sets for any model", "input_model output_dir", "config data_path")
    own.add_argument("--count", type=_count, default=1, help="default: 1. Without --data_path, inputs are random")

    own = command("package", "write a Model Zoo bundle from a tuned model", "input_model output_dir")
    own.add_argument("--name", help="MODEL in MODEL-OPSET-int8 (default: the FP32 file's name)")
    own.add_argument("--run_dir", type=_path, metavar="DIR", help="the run folder, if it is not beside the model")
    own.add_argument("--license", help="the model's licence, such as MIT. It is never guessed")
    own.add_argument("--source", help="where the FP32 model comes from")
    own.add_argument("--dataset", help="the data set's name")
    own.add_argument("--contributor", help="who contributes the model")

    own = command("verify", "replay test sets", "", "input_model")
    own.add_argument("path", type=_path, metavar="PATH", help="a run folder or its model, a bundle, or a tarball")
    own.add_argument("--emulate", choices=("avx2",), help="repeat the check on this CPU, under qemu-user")
    return parser
