"""Small models from ONNX's text syntax, and ways to run, compare and quantize them."""

import re
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import PIL.Image

from quant.cache import Cache
from quant.config.schema import Config
from quant.data.dataset import Image
from quant.graph.model import Graph, walk
from quant.quantizer.backend import analyse, calibrate
from quant.runtime import Session

_SEEDED = re.compile(r"\b([wbp])(\d+(?:x\d+)*)(?:_\w+)?\b")
_LITERAL = re.compile(r"\$(\[[^]]*\]|-?[\d.]+)(f?)")


def _seeded(match):
    shape = tuple(map(int, match[2].split("x")))
    values = np.random.default_rng(zlib.crc32(match[0].encode())).standard_normal(shape)
    scale = {"w": 1.4 / np.sqrt(values[0].size), "b": 0.3, "p": 0.3}[match[1]]
    return (np.exp(values * scale) if match[1] == "p" else values * scale).astype(np.float32)


def model(text, inputs="float[1,3,16,16] x", outputs="y", opset=13, named=True, **constants):
    """Write a model whose nodes are named after their first output, and whose output types are inferred.

    `w8x3x1x1`, `b8` and `p8` are seeded weights, biases and positive factors of that shape; a suffix such as `_a` makes
    another. `$[1,2]` and `$1` are int64 constants, `$[1,2]f` and `$0.5f` float32 ones.
    """

    def literal(match):
        numbers = np.array(re.findall(r"-?[\d.]+", match[1]), np.float32 if match[2] else np.int64)
        constants[name := f"literal{len(constants)}"] = numbers if "[" in match[1] else numbers.reshape(())
        return name

    constants = {match[0]: _seeded(match) for match in _SEEDED.finditer(text)} | constants
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    proto = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {_LITERAL.sub(literal, text)} }}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    for node in walk(proto.graph.node) if named else ():
        node.name = node.name or node.output[0]
    proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    del proto.graph.value_info[:]
    return proto.SerializeToString()


def graph_of(content):
    return Graph.from_proto(onnx.shape_inference.infer_shapes(onnx.load_from_string(content), data_prop=True))


def content_of(graph):
    return graph.to_proto().SerializeToString()


def ops(source):
    """Count the op types of a Graph or a model."""
    nodes = source.nodes if isinstance(source, Graph) else onnx.load_from_string(source).graph.node
    return Counter(node.op_type for node in walk(nodes))


def optimized_ops(content):
    """Count the op types that onnxruntime really runs."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.optimized_model_filepath, options.log_severity_level = f"{folder}/optimized.onnx", 4
        ort.InferenceSession(content, options)
        return ops(Path(options.optimized_model_filepath).read_bytes())


def noise(ports, seed=0, **axes):
    """A standard normal feed. An open axis has the length given under its name, or else 1 (`N`) or 16."""
    random, lengths = np.random.default_rng(seed), {"N": 1} | axes
    shapes = ([axis if isinstance(axis, int) else lengths.get(axis, 16) for axis in port.shape] for port in ports)
    return {p.name: random.standard_normal(shape).astype(p.dtype) for p, shape in zip(ports, shapes, strict=True)}


def error(original, other, **axes):
    """The largest RMS difference of any output, relative to its RMS, on the first calibration feed."""
    session = Session(original)
    feed = noise(session.inputs, **axes)
    pairs = list(zip(session.run(feed), Session(other).run(feed), strict=True))
    assert [(a.shape, a.dtype) for a, _ in pairs] == [(b.shape, b.dtype) for _, b in pairs]
    return np.max([np.linalg.norm(a.astype(float) - b) / (np.linalg.norm(a.astype(float)) + 1e-9) for a, b in pairs])


class _NoiseFeeder:
    """Takes an image's first byte for the seed of a feed, so that a model needs no image-shaped input."""

    batch, settings = 1, None

    def __init__(self, ports):
        self._ports = ports

    def feed(self, images):
        return noise(self._ports, int(images[0].flat[0])), []


def backend_of(content, qdq=False, images=4, **quantization):
    """Calibrate on noise. `quantization` is the config's section of that name."""
    framework = "onnxrt_qdq" if qdq else "onnxrt_qlinearops"
    analysis = analyse(
        content, Config.model_validate({"model": {"framework": framework}, "quantization": quantization})
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{seed}.png") for seed in range(images)]
        for seed, path in enumerate(paths):
            PIL.Image.new("L", (1, 1), seed).save(path)
        return calibrate(analysis, _NoiseFeeder(Session(content).inputs), list(map(Image, paths)), Cache())


def quantized(content, qdq=False, **quantization):
    """Return the first Plan's model and its census."""
    backend = backend_of(content, qdq, **quantization)
    plan = backend.first_plan()
    return backend.build(plan), backend.census(plan)
