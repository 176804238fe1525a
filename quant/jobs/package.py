"""From a tuned model and its run folder to the files that the Model Zoo asks for."""

import json
import re
from pathlib import Path
from typing import Any

from quant.errors import QuantError
from quant.files import StrPath, as_path, new_folder, sha256, write_synced
from quant.graph.load import parse_model, read_model
from quant.quantizer.writer import CPUS_KEY, VNNI_ONLY
from quant.report.folder import REPORT, run_folder_of
from quant.report.record import Report, read_report
from quant.runtime import Port, Session
from quant.zoo.archive import pack
from quant.zoo.card import Statements, render_card
from quant.zoo.sets import find_sets
from quant.zoo.verification import MANIFEST, check_sets


def _stem(report: Report, name: str | None) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", Path(report.fp32.file).stem).strip("-._") if name is None else name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise QuantError(
            f"{name!r} cannot name a bundle. Give --name with letters, digits, dots, dashes or underscores."
        )
    if "seq" in name:
        raise QuantError(f"The Model Zoo's checker misreads paths that contain 'seq', as {name!r} does. Give --name.")
    return name


def _ports(ports: tuple[Port, ...]) -> list[dict[str, Any]]:
    return [{"name": port.name, "shape": list(port.shape), "type": port.onnx_type} for port in ports]


def package(
    input_model: StrPath,
    output_dir: StrPath,
    *,
    name: str | None = None,
    run_dir: StrPath | None = None,
    license: str | None = None,
    source: str | None = None,
    dataset: str | None = None,
    contributor: str | None = None,
) -> list[Path]:
    """Fill a new folder with the model, its tarball, a manifest entry and a model card. Nothing is uploaded."""
    path, output = as_path(input_model), as_path(output_dir)
    model, run = read_model(path), run_folder_of(path) if run_dir is None else as_path(run_dir)
    if not (run / REPORT).exists():
        raise QuantError(f"{run}: there is no {REPORT} here. `quant tune` writes it; if it was moved, give --run_dir.")
    report, sets = read_report(run / REPORT), find_sets(run)
    if report.int8.sha256 != sha256(model.content):
        raise QuantError(f"{run}: this run made another model than {path}, so its figures do not apply. Tune again.")
    if not sets:
        raise QuantError(f"{run}: the test sets are gone. Tune again.")

    opset, session = parse_model(model.content, path).opset_import[0].version, Session(model.content)
    stem = re.sub(rf"-{opset}(-int8|-qdq)?$", "", _stem(report, name))
    full = f"{stem}-{opset}-{'qdq' if report.plan['qdq'] else 'int8'}"
    with new_folder(output) as folder:
        if failed := [check for check in check_sets(path, sets, None) if check.outcome != "match"]:
            raise QuantError(f"{run}: {failed[0].name} does not replay: {' '.join(failed[0].details)}")
        write_synced(copy := folder / f"{full}.onnx", model.content)
        files = (file for each in sets for pattern in ("*put_*.pb", "tags.json") for file in each.glob(pattern))
        members = {f"{full}/{file.parent.name}/{file.name}": file for file in files if not file.name.startswith(".")}
        pack(tarball := folder / f"{full}.tar.gz", members | {f"{full}/{copy.name}": copy})
        entry = {
            "model": full,
            "model_path": copy.name,
            "onnx_version": report.machine.versions["onnx"],
            "opset_version": opset,
            "metadata": {
                "model_sha": report.int8.sha256,
                "model_bytes": len(model.content),
                "tags": ["vision", "object detection segmentation", stem],
                "io_ports": {"inputs": _ports(session.inputs), "outputs": _ports(session.outputs)},
                "model_with_data_path": tarball.name,
                "model_with_data_sha": sha256(tarball.read_bytes()),
                "model_with_data_bytes": tarball.stat().st_size,
            },
        }
        write_synced(folder / MANIFEST, json.dumps(entry, indent=2).encode() + b"\n")
        stated, vnni_only = Statements(license, source, dataset, contributor), model.metadata.get(CPUS_KEY) == VNNI_ONLY
        write_synced(folder / "README.md", render_card(report, entry, stated, vnni_only=vnni_only).encode())
    return sorted(output.iterdir())
