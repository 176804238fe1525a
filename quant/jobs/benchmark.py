"""Timing model files side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quant.arrays import Size
from quant.config.load import load_config
from quant.config.schema import Config
from quant.errors import ModelError
from quant.evaluation.latency import time_models, timing_threads
from quant.files import StrPath, as_paths
from quant.graph.load import read_model
from quant.intake.subject import naming


@dataclass(frozen=True)
class Timing:
    path: Path
    milliseconds: float
    bytes: int
    threads: int


def benchmark(
    models: StrPath | Sequence[StrPath],
    config: StrPath | None = None,
    *,
    threads: int | None = None,
    runs: int | None = None,
    size: Size | None = None,
    batch: int = 1,
) -> list[Timing]:
    """Return each model's median time. `size` and `batch` fill open axes. What is not given comes from `config`."""
    settings = Config() if config is None else load_config(config)
    paths, performance, sides = as_paths(models), settings.evaluation.performance, settings.preprocess.size
    contents, threads = [read_model(path).content for path in paths], threads or timing_threads(settings)
    size, runs = size or (sides[0], sides[-1]), runs or performance.iteration
    try:
        times = time_models(contents, threads=threads, runs=runs, warmup=performance.warmup, size=size, batch=batch)
    except ModelError:
        for path, content in zip(paths, contents, strict=True):  # Find out whose fault it is.
            with naming(path):
                time_models([content], threads=threads, runs=1, warmup=0, size=size, batch=batch)
        raise
    return [
        Timing(path, time, len(content), threads) for path, time, content in zip(paths, times, contents, strict=True)
    ]
