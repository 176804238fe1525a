"""onnxruntime sessions, and the cores and memory that this process may use."""

import ctypes
import gc
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime as ort

from quant.arrays import Array, Feed
from quant.errors import ModelError

T = TypeVar("T")
R = TypeVar("R")
VERSION: str = ort.__version__
_DTYPES = {"float": "float32", "double": "float64"}


def cores() -> int:
    """Count the cores allowed by the process's affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(count, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return count


def release_memory() -> None:
    """Give freed memory back to the system. Otherwise glibc keeps several copies' worth of a model's weights."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map on one thread a core, in order, and only a few items ahead of the reader."""
    workers = cores()
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Port:
    """An input or output. An axis is its length, its name, or None where the model says neither."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]
    onnx_type: str = "tensor(float)"

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}[{', '.join('?' if axis is None else str(axis) for axis in self.shape)}]"


def _ports(arguments: Sequence[Any]) -> tuple[Port, ...]:
    kinds = (argument.type.removeprefix("tensor(").removesuffix(")") for argument in arguments)
    return tuple(Port(a.name, _DTYPES.get(k, k), tuple(a.shape), a.type) for a, k in zip(arguments, kinds, strict=True))


class Session:
    """A loaded model. Several threads may call `run` at once."""

    def __init__(self, model: bytes, threads: int = 1, *, plan_memory: bool = True, optimize: bool = True) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = plan_memory
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Idle threads that spin would take the cores from whatever runs between two calls.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ModelError(f"onnxruntime {VERSION} cannot load the model: {error}") from error
        self._session._model_bytes = None  # Kept only to change providers; as large as the model.
        self.inputs = _ports(self._session.get_inputs())
        self.outputs = _ports(self._session.get_outputs())
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, feed: Feed) -> list[Array]:
        try:
            return list(self._session.run(None, feed))
        except Exception as error:
            shapes = ", ".join(f"{name} {list(value.shape)}" for name, value in feed.items())
            raise ModelError(f"The model fails on {shapes}: {error}") from error


def random_feed(inputs: Sequence[Port], seed: int = 0, size: tuple[int, int] = (640, 640), batch: int = 1) -> Feed:
    """Make seeded inputs. An open first axis is the batch; an image's open axes take `size`, and any other is 1."""
    random = np.random.default_rng(seed)
    feed = {}
    for port in inputs:
        sides = list(size) if len(port.shape) in (3, 4) and {1, 3} & set(port.shape[-3:]) else []
        shape = [
            axis if isinstance(axis, int) else batch if index == 0 and len(port.shape) != 3 else (sides or [1]).pop(0)
            for index, axis in enumerate(port.shape)
        ]
        top = 256 if port.dtype == "uint8" else 1 if port.dtype.startswith("float") else 2
        values = np.asarray(random.random(shape, np.float32) * top)
        feed[port.name] = (values >= 1 if port.dtype == "bool" else values).astype(port.dtype)
    return feed
