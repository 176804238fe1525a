"""An old opset and IR version are raised as far as needed. Newer ones stay."""

import onnx
import onnx_ir as ir
from onnxscript import version_converter

from quant.errors import ModelError


def raise_opset(model: ir.Model, needed: int) -> None:
    if "ai.onnx" in model.opset_imports:
        model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
    current, newest = model.opset_imports.get("", 0), onnx.defs.onnx_opset_version()
    if current > newest:
        raise ModelError(f"The model's opset {current} is newer than the {newest} supported. Export with an older one.")
    if current < needed:
        model.ir_version = max(model.ir_version, 4)  # Before that, every constant had to be an input too.
        version_converter.convert_version(model, needed, fallback=True)
        if model.opset_imports.get("") != needed:
            raise ModelError(
                f"The model cannot be converted from opset {current} to {needed}. Export it with {needed}."
            )
    lowest = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", model.opset_imports[""])])
    if current < needed or model.ir_version < 4:
        model.ir_version = max(model.ir_version, lowest)
