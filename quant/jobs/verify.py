"""Finding the model and the test sets in a run folder, a bundle or a tarball, and replaying them."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from quant.errors import DataError, QuantError, some
from quant.files import MIB, StrPath, as_path, read_limited, sha256
from quant.intake.subject import naming
from quant.report.folder import REPORT, run_folder_of
from quant.report.record import read_report
from quant.zoo import archive
from quant.zoo.sets import find_sets
from quant.zoo.verification import EMULATED_CPUS, MANIFEST, Check, Outcome, check_sets


@dataclass(frozen=True)
class Verification:
    checks: list[Check]

    @property
    def outcome(self) -> Outcome:
        """The worst of the checks'."""
        order: list[Outcome] = ["match", "cannot_compare", "mismatch"]
        return max((check.outcome for check in self.checks), key=order.index)


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith(".") and path.is_file())


def _model_in(folder: Path, shown: Path) -> Path:
    if (folder / REPORT).exists():
        beside = folder.resolve().parent / Path(read_report(folder / REPORT).int8.file).name
        renamed = [path for path in _files(beside.parent, "*.onnx") if run_folder_of(path) == folder.resolve()]
        models = renamed or [path for path in [beside] if path.exists()]
    else:
        models = _files(folder, "*.onnx")
    if len(models) != 1:
        raise DataError(f"{shown}: expected one model for the test sets, not {len(models)}. Give it as --input_model.")
    return models[0]


def _check_manifest(folder: Path) -> list[Check]:
    try:
        entry = json.loads(read_limited(folder / MANIFEST, MIB, "a manifest entry", DataError))
        metadata = entry["metadata"]
        hashes = {
            entry["model_path"]: metadata["model_sha"],
            metadata["model_with_data_path"]: metadata["model_with_data_sha"],
        }
        paths = {folder / Path(name).name: digest for name, digest in hashes.items()}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DataError(f"{folder / MANIFEST}: this is not a manifest entry: {error!r}.") from error
    wrong = [
        f"{path.name} has another SHA-256 than the manifest's."
        for path, digest in paths.items()
        if sha256(read_limited(path, archive.MAX_BYTES, "a bundle's file", DataError)) != digest
    ]
    return [Check(MANIFEST, "mismatch" if wrong else "match", tuple(wrong))]


def _replay(folder: Path, model: Path | None, emulate: str | None, shown: Path) -> list[Check]:
    sets = find_sets(folder)
    if not sets and any(folder.glob("output_*.pb")):
        sets, folder = [folder.resolve()], folder.resolve().parent
    if not sets:
        raise DataError(f"{shown}: there are no test_data_set_N folders here, so nothing can be verified.")
    model = model or _model_in(folder, shown)
    with naming(model):
        return check_sets(model, sets, emulate)


def _replay_tarball(path: Path, model: Path | None, emulate: str | None) -> list[Check]:
    with tempfile.TemporaryDirectory() as scratch:
        archive.unpack(path, Path(scratch))
        models = _files(Path(scratch), "**/*.onnx")
        if len(models) != 1:
            raise DataError(f"{path}: expected one .onnx file inside, not [{some(file.name for file in models)}].")
        try:
            return _replay(models[0].parent, model or models[0], emulate, path)
        except QuantError as error:
            raise type(error)(str(error).replace(scratch, str(path))) from error


def verify(path: StrPath, *, input_model: StrPath | None = None, emulate: str | None = None) -> Verification:
    """`path` is a run folder or its model, a bundle, a tarball, or a folder with a model and test sets."""
    if emulate not in (None, *EMULATED_CPUS):
        raise QuantError(f"Cannot emulate {emulate!r}. The choices are: {', '.join(EMULATED_CPUS)}.")
    path, model = as_path(path), None if input_model is None else as_path(input_model)
    if not path.exists():
        raise DataError(f"{path}: no such file or folder.")
    folder = path
    if path.is_file() and path.suffix.lower() == ".onnx":
        model, folder = model or path, run_folder_of(path) if run_folder_of(path).is_dir() else path.parent
    elif path.is_file():
        return Verification(_replay_tarball(path, model, emulate))
    if find_sets(folder) or not (tarballs := _files(folder, "*.tar.gz")):
        return Verification(_replay(folder, model, emulate, path))
    checks = _check_manifest(folder) if (folder / MANIFEST).exists() else []
    return Verification(checks + [check for each in tarballs for check in _replay_tarball(each, model, emulate)])
