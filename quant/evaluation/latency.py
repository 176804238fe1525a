"""Timing models side by side."""

import time
from collections.abc import Sequence

import numpy as np

from quant.arrays import Size
from quant.config.schema import Config
from quant.progress import track
from quant.runtime import Session, cores, random_feed


def time_models(
    models: Sequence[bytes], *, threads: int, runs: int, warmup: int, size: Size, batch: int = 1
) -> list[float]:
    """Return each model's median in milliseconds. They take turns, so that a noisy machine slows them alike."""
    sessions = [Session(model, threads) for model in models]
    feeds = [random_feed(session.inputs, size=size, batch=batch) for session in sessions]
    seconds = np.zeros((warmup + runs, len(models)))
    for row in track(seconds, "Timing", len(seconds)):
        for column, (session, feed) in enumerate(zip(sessions, feeds, strict=True)):
            start = time.perf_counter()
            session.run(feed)
            row[column] = time.perf_counter() - start
    return [1000 * float(median) for median in np.median(seconds[warmup:], 0)]


def timing_threads(config: Config) -> int:
    return min(config.evaluation.performance.configs.cores_per_instance, cores())


def time_as_configured(models: Sequence[bytes], config: Config, size: Size) -> list[float]:
    settings = config.evaluation.performance
    return time_models(
        models, threads=timing_threads(config), runs=settings.iteration, warmup=settings.warmup, size=size
    )
