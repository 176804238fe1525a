"""What this CPU does to 8-bit products, and whether a model cares."""

import functools

import cpuinfo
import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from quant.graph.model import walk
from quant.runtime import Session

_PROBE = """<ir_version: 7, opset_import: ["": 12]>
probe (uint8[8, 64] x, int8[64, 16] w) => (int32[8, 16] y) { y = MatMulInteger(x, w) }"""
_WEIGHT_INPUTS = {
    "QLinearConv": 3,
    "QLinearMatMul": 3,
    "QGemm": 3,
    "ConvInteger": 1,
    "MatMulInteger": 1,
    "MatMulIntegerToFloat": 1,
    "DynamicQuantizeMatMul": 1,
    "Conv": 1,
    "MatMul": 1,
    "Gemm": 1,
}


@functools.cache
def saturates() -> bool:
    """Try it: under emulation, the flags that the system lists are the host's."""
    session = Session(onnx.parser.parse_model(_PROBE).SerializeToString())
    (sums,) = session.run({"x": np.full((8, 64), 255, np.uint8), "w": np.full((64, 16), 127, np.int8)})
    return bool((sums != 64 * 255 * 127).any())


@functools.cache
def this_cpu() -> tuple[str, bool]:
    """Return the CPU's name, and whether it has AVX-512 VNNI."""
    info = cpuinfo.get_cpu_info()
    listed = bool({"avx512vnni", "avx512_vnni"} & set(info.get("flags", ())))
    return str(info.get("brand_raw") or info.get("arch", "unknown CPU")), listed and not saturates()


def saturating_layers(model: onnx.ModelProto, safe_limit: int) -> list[str]:
    """Name the layers, in QOperator or QDQ form, with int8 weights beyond `safe_limit`."""
    nodes = list(walk(model.graph.node))
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in nodes if node.op_type == "Constant"}
    producers = {name: node for node in nodes for name in node.output}
    found = []
    for node in nodes:
        if node.op_type not in _WEIGHT_INPUTS:
            continue
        name = node.input[_WEIGHT_INPUTS[node.op_type]]
        if (source := producers.get(name)) and source.op_type == "DequantizeLinear":
            name = source.input[0]
        if (source := producers.get(name)) and source.op_type == "QuantizeLinear":
            zero = constants.get(source.input[2]) if len(source.input) > 2 else None
            if zero is None or zero.data_type != onnx.TensorProto.INT8 or set(source.input) - constants.keys():
                continue
            weight, scale = (numpy_helper.to_array(constants[each]) for each in source.input[:2])
            largest = np.abs(weight).max() / scale.max()  # At least this many levels, whatever the scales' axis.
        elif name in constants and constants[name].data_type == onnx.TensorProto.INT8:
            largest = np.abs(numpy_helper.to_array(constants[name]).astype(np.int16)).max(initial=0)
        else:
            continue
        if largest > safe_limit + 0.5:
            found.append(node.name or node.output[0])
    return found
