"""Constants, BatchNorm and Pad are folded, by onnxscript's optimizer.

Grids and default boxes become constants where shapes are static. What depends on an open axis stays computed.
"""

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript import optimizer

_LARGEST_CONSTANT = 2**22
_ROUNDS = 4


def _should_fold(node: ir.Node) -> bool | None:
    """Also fold ConstantOfShape, which the optimizer leaves and on which torch builds its paddings and grids."""
    shape = (
        ir.convenience.get_const_tensor(node.inputs[0])
        if node.op_type == "ConstantOfShape" and node.inputs[0]
        else None
    )
    return True if shape is not None and shape.numpy().prod() <= _LARGEST_CONSTANT else None


def fold_constants(model: ir.Model) -> None:
    common.RemoveInitializersFromInputsPass()(model)
    declared = [None if value.shape is None else value.shape.copy() for value in model.graph.outputs]
    infer = common.ShapeInferencePass(check_type=False, strict_mode=False)
    for _ in range(_ROUNDS):  # Folding reveals shapes, and shapes allow more folding.
        before = len(model.graph)
        infer(model)
        optimizer.optimize_ir(
            model, 1, input_size_limit=_LARGEST_CONSTANT, output_size_limit=_LARGEST_CONSTANT, should_fold=_should_fold
        )
        if len(model.graph) == before:
            break
    infer(model)
    for value, shape in zip(model.graph.outputs, declared, strict=True):
        value.shape = value.shape if shape is None else shape
