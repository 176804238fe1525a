"""Writing test sets, each with a tags.json that says where it was made."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from onnx import numpy_helper
from pydantic import BaseModel, ValidationError

from quant.arrays import Feed
from quant.errors import DataError, ModelError
from quant.files import MIB, read_limited, sha256, write_synced
from quant.quantizer.writer import CPUS_KEY, VNNI_ONLY
from quant.runtime import VERSION, Session
from quant.zoo.cpu import saturates, this_cpu

TAGS = "tags.json"


class Tags(BaseModel):
    format: Literal[1]
    avx512_vnni: bool
    saturating_cpu: bool
    cpu: str
    onnxruntime: str
    model_sha256: str
    vnni_only: bool


def write_sets(folder: Path, model: bytes, feeds: Iterable[Feed]) -> None:
    session, (cpu, vnni) = Session(model), this_cpu()
    tags = Tags(
        format=1,
        avx512_vnni=vnni,
        saturating_cpu=saturates(),
        cpu=cpu,
        onnxruntime=VERSION,
        model_sha256=sha256(model),
        vnni_only=session.metadata.get(CPUS_KEY) == VNNI_ONLY,
    )
    for number, feed in enumerate(feeds):
        (here := folder / f"test_data_set_{number}").mkdir()
        inputs = [feed[port.name] for port in session.inputs]
        for kind, ports, arrays in (("input", session.inputs, inputs), ("output", session.outputs, session.run(feed))):
            for position, (port, array) in enumerate(zip(ports, arrays, strict=True)):
                if not isinstance(array, np.ndarray):
                    raise ModelError(f"The {kind} {port.name!r} is not a tensor, so no test set can hold it.")
                write_synced(
                    here / f"{kind}_{position}.pb", numpy_helper.from_array(array, port.name).SerializeToString()
                )
        write_synced(here / TAGS, tags.model_dump_json(indent=2).encode() + b"\n")


def find_sets(folder: Path) -> list[Path]:
    """List the folders that the Model Zoo's checker would run."""
    found = (path for path in folder.glob("test*") if path.is_dir())
    return sorted((path for path in found if path.match("test_data_set_*") or any(path.glob("*.pb"))), key=_numbered)


def _numbered(path: Path) -> tuple[int, str]:
    return len(path.name), path.name


def read_tags(folder: Path) -> Tags | None:
    if not (path := folder / TAGS).exists():
        return None
    try:
        return Tags.model_validate_json(read_limited(path, MIB, "a test set's tags", DataError))
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{key}: " for key in fault["loc"])
        raise DataError(f"{path}: the tags are damaged, or from a later version: {where}{fault['msg']}.") from error
