"""INT8 quantization of ONNX object detectors for CPUs. docs/python.md describes these functions."""

import importlib
from typing import TYPE_CHECKING

from quant.errors import ConfigError, DataError, GoalMissedError, ModelError, QuantError
from quant.version import __version__

if TYPE_CHECKING:
    from quant.detection.detections import Detections
    from quant.jobs.benchmark import benchmark
    from quant.jobs.detect import detect
    from quant.jobs.evaluate import evaluate
    from quant.jobs.inspect import inspect
    from quant.jobs.package import package
    from quant.jobs.prepare import prepare
    from quant.jobs.quantize import quantize
    from quant.jobs.verify import verify
    from quant.jobs.write_test_data import write_test_data
    from quant.pipeline import tune
    from quant.progress import listening

__all__ = [
    "ConfigError",
    "DataError",
    "Detections",
    "GoalMissedError",
    "ModelError",
    "QuantError",
    "__version__",
    "benchmark",
    "detect",
    "evaluate",
    "inspect",
    "listening",
    "package",
    "prepare",
    "quantize",
    "tune",
    "verify",
    "write_test_data",
]
_HOMES = {"Detections": "detection.detections", "listening": "progress", "tune": "pipeline"}


def __getattr__(name: str) -> object:
    """Import a job on first use, so that `quant --help` loads no library."""
    if name not in __all__:
        raise AttributeError(f"module 'quant' has no attribute {name!r}")
    return getattr(importlib.import_module(f"quant.{_HOMES.get(name, f'jobs.{name}')}"), name)
