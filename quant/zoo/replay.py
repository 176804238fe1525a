"""Running a model on stored test sets, and comparing as the Model Zoo's checker does.

An emulated CPU runs this module, so it imports little: `python -m quant.zoo.replay MODEL SET...` prints JSON.
"""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from quant.arrays import Array, Feed
from quant.errors import DataError
from quant.files import read_limited
from quant.graph.load import MAX_BYTES, read_model
from quant.runtime import Port, Session
from quant.zoo.cpu import saturates

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Replay:
    """`differences` has, for each set, a sentence about each output that differs."""

    saturates: bool
    differences: list[list[str]]


def _read_tensor(path: Path) -> tuple[str, Array]:
    try:
        tensor = onnx.TensorProto.FromString(read_limited(path, MAX_BYTES, "a tensor", DataError))
        if tensor.external_data:
            raise ValueError("its values are said to be in another file")
        return tensor.name, numpy_helper.to_array(tensor)
    except (DecodeError, ValueError, TypeError, KeyError) as error:
        raise DataError(f"{path}: this is not a whole TensorProto: {error}") from error


def read_tensors(folder: Path, kind: str, ports: Sequence[Port]) -> Feed:
    """Match files to ports by name or, where old sets have no fitting names, by number."""
    numbered = ((re.fullmatch(rf"{kind}_(\d+)\.pb", path.name), path) for path in folder.iterdir())
    tensors = [_read_tensor(path) for _, path in sorted((int(match[1]), path) for match, path in numbered if match)]
    names = [port.name for port in ports]
    if len(tensors) != len(names):
        raise DataError(
            f"{folder}: the model has {len(names)} {kind}s, but there are {len(tensors)} {kind}_N.pb files."
        )
    if {name for name, _ in tensors} == set(names):
        return dict(tensors)
    return dict(zip(names, (values for _, values in tensors), strict=True))


def difference(expected: Array, found: Array) -> str | None:
    if (expected.shape, expected.dtype) != (found.shape, found.dtype):
        return f"is {found.dtype}{list(found.shape)}, not {expected.dtype}{list(expected.shape)}"
    inexact = expected.dtype.kind == "f"
    wrong = ~np.isclose(found, expected, TOLERANCE, TOLERANCE, equal_nan=True) if inexact else found != expected
    if not wrong.any():
        return None
    count = f"differs in {wrong.sum():,} of {wrong.size:,} values"
    if expected.dtype.kind not in "fiu":
        return count
    return f"{count}, by up to {np.abs(found[wrong].astype(np.float64) - expected[wrong]).max():.4g}"


def replay(model: Path, folders: Sequence[Path]) -> Replay:
    session, differences = Session(read_model(model).content), []
    for folder in folders:
        expected = read_tensors(folder, "output", session.outputs)
        outputs = session.run(read_tensors(folder, "input", session.inputs))
        pairs = zip(session.outputs, outputs, strict=True)
        faults = {port.name: difference(expected[port.name], np.asarray(found)) for port, found in pairs}
        differences.append([f"output {name!r} {fault}" for name, fault in faults.items() if fault])
    return Replay(saturates(), differences)


if __name__ == "__main__":
    json.dump(asdict(replay(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])), sys.stdout)
