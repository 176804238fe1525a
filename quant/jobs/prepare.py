"""Graph preparation on its own: a float model in, a simpler float model out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from quant.files import StrPath, as_path, check_destination, write_atomically
from quant.graph import prepare as rewrites
from quant.graph.load import check_model, read_model
from quant.graph.model import walk
from quant.graph.outputs import edit_outputs, spare_outputs
from quant.intake.subject import naming
from quant.runtime import Port, Session, random_feed


@dataclass(frozen=True)
class Preparation:
    """`nodes` counts before and after. `spare` maps each output that a decoder does not need to the reason."""

    nodes: tuple[int, int]
    outputs: tuple[Port, ...]
    spare: dict[str, str]


def prepare(
    input_model: StrPath,
    output_model: StrPath,
    *,
    drop: Collection[str] = (),
    drop_unused: bool = False,
    rename: Mapping[str, str] | None = None,
) -> Preparation:
    """Fold and simplify. The inputs and outputs stay as they are, unless dropped or renamed here."""
    source, output = as_path(input_model), as_path(output_model)
    with naming(source):
        model = read_model(source)
        check_destination(output, (source, *model.side_files), len(model.content))
        prepared = rewrites.prepare(model.content)
        spare = spare_outputs(prepared.graph)
        dropped = {*drop, *(spare if drop_unused else ())}
        graph = edit_outputs(prepared.graph, dropped, rename or {})
        check_model(content := graph.to_proto().SerializeToString())
        session = Session(content)
        session.run(random_feed(session.inputs))
    write_atomically(output, content)
    left = {name: reason for name, reason in spare.items() if name not in dropped}
    return Preparation((len(prepared.origins), len(list(walk(graph.nodes)))), session.outputs, left)
