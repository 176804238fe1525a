"""The run folder beside a model, and how the two replace earlier ones together."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from quant.data.images import SUFFIXES
from quant.errors import QuantError
from quant.files import blaming, check_destination, write_synced

REPORT, PAGE = "report.json", "report.html"
TEST_SETS = 3
_WRITTEN_BY_RUNS = re.compile(rf"{REPORT}|{PAGE}|test_data_set_[0-{TEST_SETS - 1}](/((in|out)put_\d+\.pb|tags\.json))?")
_DATA_SUFFIXES = SUFFIXES | {".json", ".yaml", ".yml", ".txt"}


def run_folder_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_run")


def missed_path_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_missed{model.suffix}")


def _stage_of(model: Path) -> Path:
    return model.with_name(f".{model.stem}.quant-partial")


def _clear_stage(model: Path) -> None:
    """Undo a replacement that did not reach its last step, the model, and remove what is left of it."""
    stage, folder = _stage_of(model), run_folder_of(model)
    if (stage / "model").exists():
        if not (stage / "run").exists() and folder.exists():
            folder.rename(stage / "run")
        if (stage / "earlier").exists() and not folder.exists():
            (stage / "earlier").rename(folder)
        (stage / "model").unlink()  # First, so that a stage that is half removed is not undone again.
    shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def claiming(model: Path, inputs: Iterable[Path], room: int) -> Iterator[None]:
    """Fail now if `model` could not be written, and keep other runs from it until the block ends."""
    check_destination(model, inputs, room)
    # A data set has more files than a run reads, so they are told by their kind.
    if model.exists() and model.resolve().suffix.lower() in _DATA_SUFFIXES:
        raise QuantError(f"{model}: the output would replace an input: labels, a config or an image. Choose another.")
    lock = filelock.FileLock(model.with_name(f".{model.stem}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise QuantError(
            f"{model}: another run is writing this output. Wait for it, or choose another path."
        ) from error
    try:
        for path in (model, missed_path_of(model)):  # A run may have been killed while it published.
            _clear_stage(path)
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _is_ours(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and bool(_WRITTEN_BY_RUNS.fullmatch(path.relative_to(folder).as_posix()))


def check_run_folder(model: Path, inputs: Iterable[Path]) -> None:
    folder = run_folder_of(model)
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise QuantError(f"{folder}: the run folder would go here, but a file or a link is in the way.")
    if not folder.exists():
        return
    if folder.is_mount() or not os.access(folder, os.W_OK):
        raise QuantError(f"{folder}: the run folder would go here, but this folder cannot be replaced.")
    if not (folder / REPORT).exists() and any(_is_ours(path, folder) for path in folder.iterdir()):
        raise QuantError(f"{folder}: the run folder would go here, but it holds test sets or a page that no run wrote.")
    if any(_is_ours(source.resolve(), folder.resolve()) for source in inputs):
        raise QuantError(f"{folder}: the run's files would replace an input.")


def _carry_over(folder: Path, new: Path) -> None:
    """Link a user's own files into `new`: that takes no room, and a log that is being written goes on."""
    for path in folder.rglob("*"):
        if _is_ours(path, folder):
            continue
        (target := new / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            target.mkdir(exist_ok=True)
            continue
        try:
            os.link(path, target, follow_symlinks=False)
        except (OSError, NotImplementedError):
            shutil.copy2(path, target, follow_symlinks=False)


@contextmanager
def publishing(model: Path, content: bytes) -> Iterator[Path]:
    """Lend an empty run folder. Once the block has filled it, it and the model, which is claimed, take their places.

    Whatever else a user keeps in the earlier run folder is carried over.
    """
    folder, stage = run_folder_of(model), _stage_of(model)
    with blaming(model):
        try:
            (stage / "run").mkdir(parents=True)
            yield stage / "run"
            write_synced(stage / "model", content)
            if folder.exists():
                _carry_over(folder, stage / "run")
                folder.rename(stage / "earlier")
            (stage / "run").rename(folder)
            (stage / "model").replace(model)
        finally:
            _clear_stage(model)
