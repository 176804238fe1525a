"""What a model is, and a config to start from."""

from collections import Counter
from dataclasses import dataclass

from quant.config.load import bundled
from quant.errors import QuantError
from quant.files import StrPath, as_path, check_destination, write_atomically
from quant.graph.load import read_model
from quant.graph.outputs import spare_outputs
from quant.graph.prepare import prepare
from quant.intake.family import GENERAL, fitting_families
from quant.intake.subject import naming
from quant.quantizer.body import find_body
from quant.quantizer.census import Census, tail_of, take_census
from quant.quantizer.layers import Activation
from quant.quantizer.plan import Plan
from quant.runtime import Port, Session

_MORE_SETTINGS = """
# Settings that are seldom needed. docs/config.md has them all.
# quantization:
#   op_wise:  # By node name or regex. `quant inspect --nodes` lists the names.
#     NAME: {activation: {dtype: fp32}, weight: {dtype: fp32}}
"""


@dataclass(frozen=True)
class Inspection:
    """`nodes` are pairs of a name and an op type. `activations` and `tail` count by kind."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    spare_outputs: dict[str, str]
    quantized: bool
    nodes: list[tuple[str, str]]
    activations: dict[str, int]
    tail: dict[str, int]
    census: Census
    families: list[str]
    starter_config: str


def _starter(families: list[str]) -> str:
    if not families:
        advice = "No bundled family fits this model's shapes. This is the most general config."
    elif len(families) > 1:
        advice = f"The model's shapes also fit {', '.join(families[1:])}. Choose by how it was trained."
    else:
        advice = "The model's shapes fit only this family."
    check = "The graph does not show its colour order or pixel range: `quant evaluate` tells whether these are right."
    family = bundled()[families[0] if families else GENERAL].read_text(encoding="utf-8")
    return f"# {advice}\n# {check}\n\n{family}" + _MORE_SETTINGS * ("\nquantization:" not in family)


def inspect(model: StrPath, output_config: StrPath | None = None) -> Inspection:
    """Describe a model, and write a starter config to `output_config`, which must not exist."""
    with naming(model):
        loaded = read_model(as_path(model))
        session, prepared = Session(loaded.content), prepare(loaded.content)
        body, families = find_body(prepared), fitting_families(session)
    if output_config is not None:
        if (path := as_path(output_config)).exists():
            raise QuantError(f"{path}: this exists already. Choose another path for the starter config.")
        check_destination(path)
        write_atomically(path, _starter(families).encode())
    return Inspection(
        session.inputs,
        session.outputs,
        spare_outputs(prepared.graph),
        loaded.quantized,
        [(origin.name, origin.op_type) for origin in prepared.origins],
        dict(Counter[str](layer.curve.kind for layer in body.layers if isinstance(layer, Activation)).most_common()),
        dict(Counter(node.op_type for node in tail_of(body)).most_common()),
        take_census(body, Plan(), {}),
        families,
        _starter(families),
    )
