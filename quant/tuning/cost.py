"""What a Plan costs to run, from fixed prices, so that no stopwatch has a say in the model's bytes.

The prices are nanoseconds on one core with AVX-512 VNNI. Only their ratios matter.
"""

from collections.abc import Mapping

from quant.quantizer.layers import Activation, Arithmetic, Concat, Layer, Learned, Pick
from quant.quantizer.outline import Outline
from quant.quantizer.sharing import THIN, multiplications
from quant.quantizer.statistics import Values
from quant.quantizer.views import LANES

# For each product of a weight and a value.
_INTEGER_PRODUCT, _STEM_PRODUCT, _FLOAT_PRODUCT, _DEPTHWISE_PRODUCT = 1 / 480, 1 / 200, 1 / 100, 1 / 48
# For each value of a tensor.
_REQUANTIZE, _DEQUANTIZE, _QUANTIZE, _RELAYOUT, _MULTIPLY, _COPY = 0.08, 0.09, 0.06, 0.2, 0.09, 0.04
_INTEGER_RECIPES = {
    "clip": 0,
    "leaky": 0.11,
    "sigmoid": 0.24,
    "table": 0.55,
    "silu": 0.42,
    "mish": 0.42,
    "hardswish": 0.2,
}
_FLOAT_CURVES = {
    "relu": 0.07,
    "relu6": 0.07,
    "leaky": 0.1,
    "silu": 0.13,
    "sigmoid": 0.12,
    "hardswish": 0.4,
    "mish": 0.85,
}
_OTHER_CURVE, _SPELLED_MISH = 1.0, 2.0


def _size(tensor: str, values: Mapping[str, Values]) -> float:
    return values[tensor].pixels * values[tensor].lows.shape[1] if tensor in values else 0


def products(layer: Learned, values: Mapping[str, Values]) -> float:
    """Count the multiplications for one image."""
    measured = values.get(layer.output) or values.get(layer.inputs[0])
    return measured.pixels * layer.weight.size if measured else 0


def _learned_cost(layer: Learned, values: Mapping[str, Values], *, integer: bool, unrounded: bool) -> float:
    count, size = products(layer, values), _size(layer.output, values)
    if layer.depthwise:
        return count * _DEPTHWISE_PRODUCT + size * _REQUANTIZE
    if not integer:
        return count * _FLOAT_PRODUCT + size * _RELAYOUT
    patches = count / layer.channels * _COPY * 2 if unrounded and not layer.pointwise else 0
    return count * (_STEM_PRODUCT if layer.weight.shape[1] <= THIN else _INTEGER_PRODUCT) + size * _REQUANTIZE + patches


def _price(layer: Layer, recipe: str | None, *, integer: bool, unrounded: bool) -> float:
    if isinstance(layer, Activation):
        curve = _FLOAT_CURVES.get(layer.curve.kind, _OTHER_CURVE)
        if not integer:
            return _SPELLED_MISH if layer.curve.kind == "mish" else curve
        return (
            curve + _QUANTIZE + _DEQUANTIZE * (not unrounded) if recipe == "bridge" else _INTEGER_RECIPES[str(recipe)]
        )
    if isinstance(layer, Arithmetic):
        return 2 * _MULTIPLY if layer.op_type == "Mul" or not integer else _MULTIPLY
    return _COPY * (1 if integer else 4) * (isinstance(layer, Concat) or not (integer and isinstance(layer, Pick)))


def cost(outline: Outline, values: Mapping[str, Values]) -> float:
    body, integer, sharing, unrounded = outline.whole, outline.integer, outline.sharing, outline.unrounded
    names, total = {layer.name for layer in integer.layers}, 0.0
    for layer in body.layers:
        if isinstance(layer, Learned):
            total += _learned_cost(layer, values, integer=layer.name in names, unrounded=layer.output in unrounded)
        else:
            recipe = sharing.recipes.get(layer.output)
            price = _price(layer, recipe, integer=layer.name in names, unrounded=layer.inputs[0] in unrounded)
            total += price * _size(layer.output, values)
    for head in outline.refined:
        inputs, pixels = head.weight.shape[1], values[head.inputs[0]].pixels
        total += pixels * (LANES * (2 * inputs + head.channels) * _INTEGER_PRODUCT + (inputs + LANES) * _COPY)
    for tensor in integer.tensors:
        price = 0 if tensor in sharing.flat else _MULTIPLY * multiplications(integer, sharing.recipes, tensor)
        if tensor not in integer.producers:
            price += _QUANTIZE + _RELAYOUT
        elif len(integer.readers[tensor]) < max(1, len(body.readers[tensor])):
            price += _DEQUANTIZE + _RELAYOUT
        total += price * _size(tensor, values)
    return total
