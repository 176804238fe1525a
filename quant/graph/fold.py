"""Constants, BatchNorm and Pad are folded, by the passes of onnxscript's optimizer.

Grids and default boxes become constants where shapes are static. What depends on an open axis stays computed.
"""

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.rules import common as rules

_LARGEST_CONSTANT = 2**22
_ROUNDS = 4
_RULE_PREFIXES = (
    *("sub_0", "div_by_1", "dropout_", "no_op_", "cast_", "remove_optional_bias"),
    *("collapse_slice", "materialize_reshape", "flatten_to", "reshape_reshape", "one_reshape", "two_reshapes"),
    *("transpose_transpose", "unsqueeze_", "squeeze_", "min_", "max_", "successive_"),
    *("normalize_pad", "fuse_pad", "fuse_batchnorm"),
)
"""The optimizer's own rules, less the one that joins Slices into a Split: its time is quadratic in the nodes."""


def _should_fold(node: ir.Node) -> bool | None:
    """Also fold ConstantOfShape, which the optimizer leaves and on which torch builds its paddings and grids."""
    shape = (
        ir.convenience.get_const_tensor(node.inputs[0])
        if node.op_type == "ConstantOfShape" and node.inputs[0]
        else None
    )
    return True if shape is not None and shape.numpy().prod() <= _LARGEST_CONSTANT else None


def _one_round(model: ir.Model) -> None:
    limits = {"input_size_limit": _LARGEST_CONSTANT, "output_size_limit": _LARGEST_CONSTANT}
    optimizer.fold_constants(model, onnx_shape_inference=True, should_fold=_should_fold, **limits)
    chosen = [getattr(rules, name) for prefix in _RULE_PREFIXES for name in rules.__all__ if name.startswith(prefix)]
    ir.passes.Sequential(
        rewriter.RewritePass([*rules.add_0_rule.commute(), *rules.mul_by_1_rule.commute(), *chosen]),
        common.RemoveUnusedNodesPass(),
        common.RemoveUnusedFunctionsPass(),  # type: ignore[no-untyped-call]
        common.RemoveUnusedOpsetsPass(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.LiftSubgraphInitializersToMainGraphPass(),
        common.DeduplicateInitializersPass(),
        common.CommonSubexpressionEliminationPass(),
        common.OutputFixPass(),
        common.NameFixPass(),
    )(model)


def fold_constants(model: ir.Model) -> None:
    common.RemoveInitializersFromInputsPass()(model)
    common.InlinePass()(model)
    declared = [None if value.shape is None else value.shape.copy() for value in model.graph.outputs]
    infer = common.ShapeInferencePass(check_type=False, strict_mode=False)
    for _ in range(_ROUNDS):  # Folding reveals shapes, and shapes allow more folding.
        before = len(model.graph)
        infer(model)
        _one_round(model)
        if len(model.graph) == before:
            break
    infer(model)
    for value, shape in zip(model.graph.outputs, declared, strict=True):
        value.shape = value.shape if shape is None else shape
