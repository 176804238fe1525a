"""float16 weights and arithmetic become float32. Inputs and outputs keep their type, through a Cast each."""

import numpy as np
import onnx_ir as ir

_HALF, _FLOAT = ir.DataType.FLOAT16, ir.DataType.FLOAT


def _wide(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    return ir.tensor(tensor.numpy().astype(np.float32), name=tensor.name)


def widen_float16(model: ir.Model) -> None:
    graph = model.graph
    inputs = [value for value in graph.inputs if value.dtype == _HALF and not value.is_initializer()]
    outputs = [index for index, value in enumerate(graph.outputs) if value.dtype == _HALF]
    for inner in model.graphs():
        for value in (*inner.initializers.values(), *inner.inputs, *(out for node in inner for out in node.outputs)):
            if value.const_value is not None and value.const_value.dtype == _HALF:
                value.const_value = _wide(value.const_value)
            if value.dtype == _HALF and value not in inputs:
                value.type = ir.TensorType(_FLOAT)
        for node in inner:
            for name, attribute in list(node.attributes.items()):
                if attribute.type == ir.AttributeType.TENSOR and attribute.as_tensor().dtype == _HALF:
                    node.attributes[name] = ir.AttrTensor(name, _wide(attribute.as_tensor()))
                elif name in ("to", "dtype") and attribute.value == _HALF:
                    node.attributes[name] = ir.AttrInt64(name, _FLOAT)
    for value in inputs:
        wide = ir.val(f"{value.name}/float32", _FLOAT, value.shape)
        value.replace_all_uses_with(wide)
        graph.insert_before(graph[0], ir.node("Cast", [value], {"to": _FLOAT}, outputs=[wide]))
    for index in outputs:
        wide = graph.outputs[index]
        narrow = ir.val(str(wide.name), _HALF, wide.shape)
        wide.name = f"{wide.name}/float32"
        graph.append(ir.node("Cast", [wide], {"to": _HALF}, outputs=[narrow]))
        graph.outputs[index] = narrow
