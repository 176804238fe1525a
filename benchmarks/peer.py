"""Quantize with another tool, as an expert would set it. Runs in that tool's own environment.

    peer.py TOOL FOLDER OUT.onnx

FOLDER holds what every tool is given: named.onnx, feeds.npy, and tail.json, the nodes to leave in float.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

Feed = dict[str, np.ndarray]
PER_CHANNEL_OPSET = 13


class Feeds:
    """The calibration tensors, read one at a time."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name

    def __len__(self) -> int:
        return len(np.load(self._path, mmap_mode="r"))

    def __iter__(self) -> Iterator[Feed]:
        return ({self._name: np.array(np.load(self._path, mmap_mode="r")[i])} for i in range(len(self)))


def inc(model: onnx.ModelProto, feeds: Feeds, tail: list[str], output: Path) -> None:
    import neural_compressor
    from neural_compressor.quantization import fit

    class Labelled:
        batch_size = 1

        def __iter__(self) -> Iterator[tuple[Feed, None]]:
            yield from ((feed, None) for feed in feeds)

    in_float = {part: {"dtype": ["fp32"]} for part in ("weight", "activation")}
    settings = neural_compressor.PostTrainingQuantConfig(
        quant_format="QOperator", calibration_sampling_size=[len(feeds)], op_name_dict=dict.fromkeys(tail, in_float)
    )
    fit(model, settings, calib_dataloader=Labelled()).save(str(output))


def _per_channel(model: onnx.ModelProto) -> onnx.ModelProto:
    old = model.opset_import[0].version < PER_CHANNEL_OPSET
    return onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET) if old else model


def ort(model: onnx.ModelProto, feeds: Feeds, tail: list[str], output: Path) -> None:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

    stream, ready = iter(feeds), output.with_suffix(".ready.onnx")
    reader = type("Reader", (CalibrationDataReader,), {"get_next": lambda _: next(stream, None)})
    onnx.save(_per_channel(model), ready)
    quant_pre_process(ready, ready, skip_symbolic_shape=True)
    quantize_static(ready, output, reader(), per_channel=True, activation_type=QuantType.QUInt8, nodes_to_exclude=tail)
    ready.unlink()


def nncf(model: onnx.ModelProto, feeds: Feeds, tail: list[str], output: Path) -> None:
    from nncf import Dataset, IgnoredScope, QuantizationPreset, quantize

    settings = {"preset": QuantizationPreset.MIXED, "ignored_scope": IgnoredScope(names=tail, validate=False)}
    onnx.save(quantize(_per_channel(model), Dataset(feeds), subset_size=len(feeds), **settings), output)


if __name__ == "__main__":
    tool, (given, written) = {"inc": inc, "ort": ort, "nncf": nncf}[sys.argv[1]], map(Path, sys.argv[2:])
    source = onnx.load(given / "named.onnx")
    constants = {tensor.name for tensor in source.graph.initializer}
    image = next(value.name for value in source.graph.input if value.name not in constants)
    tool(source, Feeds(given / "feeds.npy", image), json.loads((given / "tail.json").read_text()), written)
