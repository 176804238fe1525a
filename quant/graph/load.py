"""Reading a model file whole, or saying what it is instead."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from quant.errors import ModelError
from quant.files import MIB, read_limited
from quant.graph.model import subgraphs, walk

MAX_BYTES = 2000 * MIB
"""Just under what one protobuf message can hold."""
_PYTORCH = "a PyTorch checkpoint or another archive. Export the model to ONNX first"
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to fetch the model",
    b"<": "a web page. Download the raw file, not the page that shows it",
    b"PK\x03\x04": _PYTORCH,
    b"\x80": _PYTORCH,
    b"\x1f\x8b": "a compressed archive. Unpack it first",
    b"\x89HDF": "a Keras file. Export the model to ONNX first",
}

_QUANTIZING = ("QuantizeLinear", "DynamicQuantize", "QLinear", "ConvInteger", "MatMulInteger")


@dataclass(frozen=True, eq=False)
class Model:
    """`content` is self-contained: the file's own bytes, unless it keeps weights in `side_files`."""

    content: bytes
    side_files: tuple[Path, ...]
    metadata: dict[str, str]
    quantized: bool


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in walk(graph.node):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for inner in subgraphs(node):
            yield from inner.initializer


def parse_model(content: bytes, path: Path) -> onnx.ModelProto:
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        model = onnx.ModelProto()
    if model.graph.output and model.opset_import:
        return model
    start = content[:256].lstrip(b" \t\r\n\xef\xbb\xbf")
    kind = next((kind for magic, kind in _IMPOSTORS.items() if start.startswith(magic)), None)
    if kind is None:
        cut = "a cut-off or damaged ONNX model. Download or export it again"
        kind = "an empty file" if not content else cut if content.startswith(b"\x08") else "not an ONNX model"
    raise ModelError(f"{path}: this is {kind}.")


def check_model(content: bytes) -> None:
    """Check a model that is about to be written."""
    try:
        onnx.checker.check_model(content)
    except onnx.checker.ValidationError as error:
        raise ModelError(f"The result is not valid ONNX: {error}") from error


def _inline(tensor: onnx.TensorProto, path: Path, room: int) -> Path:
    """Read at most `room` bytes into a tensor of the model at `path`, and return the file that held them."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries.get("location", ""))
    side = path.parent / location
    # Download caches link the model and its side files alike into one folder of blobs.
    homes = (path.parent.resolve(), path.resolve().parent)
    if location.is_absolute() or not any(map(side.resolve().is_relative_to, homes)):
        raise ModelError(f"{path}: its weights are said to be in {location}, outside the model's folder.")
    if not side.is_file():
        raise ModelError(f"{path}: its weights file {side} is missing. Keep it beside the model.")
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", side.stat().st_size - offset))
    except ValueError as error:
        raise ModelError(f"{path}: the place of {tensor.name} in {location} is not a number.") from error
    if length > room:
        raise ModelError(f"{path}: with its weights, the model is over the limit of {MAX_BYTES // MIB} MiB.")
    if min(offset, length) < 0 or offset + length > side.stat().st_size:
        raise ModelError(f"{path}: its weights file {side} is cut off.")
    with side.open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return side


def read_model(path: Path) -> Model:
    content = read_limited(path, MAX_BYTES, "an ONNX model", ModelError)
    model = parse_model(content, path)
    external = [tensor for tensor in _tensors(model.graph) if external_data_helper.uses_external_data(tensor)]
    room, side_files = MAX_BYTES - len(content), set()
    for tensor in external:
        try:
            side_files.add(_inline(tensor, path, room))
        except (OSError, ValueError, RuntimeError) as error:  # The last is a loop of links, before Python 3.13.
            raise ModelError(f"{path}: the weights file of {tensor.name} cannot be read: {error}") from error
        room -= len(tensor.raw_data)
    return Model(
        model.SerializeToString() if external else content,
        tuple(sorted(side_files)),
        {entry.key: entry.value for entry in model.metadata_props},
        any(node.op_type.startswith(_QUANTIZING) for node in walk(model.graph.node)),
    )
