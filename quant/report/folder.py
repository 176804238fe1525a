"""The run folder beside a model, and how the two replace earlier ones together."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from quant.errors import QuantError
from quant.files import check_destination, staging, write_synced

REPORT, PAGE = "report.json", "report.html"
SETS = "test_data_set_*"


def run_folder_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_run")


def missed_path_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_missed{model.suffix}")


@contextmanager
def claiming(model: Path, inputs: Iterable[Path], room: int) -> Iterator[None]:
    """Fail now if `model` could not be written, and keep other runs from it until the block ends."""
    check_destination(model, inputs, room)
    lock = filelock.FileLock(model.with_name(f".{model.stem}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise QuantError(
            f"{model}: another run is writing this output. Wait for it, or choose another path."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def check_run_folder(model: Path, inputs: Iterable[Path]) -> None:
    folder = run_folder_of(model)
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise QuantError(f"{folder}: the run folder would go here, but a file or a link is in the way.")
    if any(folder.glob(SETS)) and not (folder / REPORT).exists():
        raise QuantError(f"{folder}: the run folder would go here, but it holds test sets that no run wrote.")
    if any(source.resolve().is_relative_to(own.resolve()) for source in inputs for own in folder.glob(SETS)):
        raise QuantError(f"{folder}: an input lies in a test set that this run would replace.")


@contextmanager
def publishing(model: Path, content: bytes) -> Iterator[Path]:
    """Lend an empty run folder. Once the block has filled it, it and the model take their places.

    Whatever else a user keeps in the earlier run folder is carried over.
    """
    folder = run_folder_of(model)

    def written_by_runs(parent: str, names: list[str]) -> list[str]:
        own = (name for name in names if name in (REPORT, PAGE) or Path(name).match(SETS))
        return list(own) if Path(parent) == folder else []

    with staging(model) as stage:
        new, old = stage / "run", stage / "earlier"
        new.mkdir()
        yield new
        write_synced(stage / "model", content)
        if folder.exists():
            shutil.copytree(folder, new, symlinks=True, ignore=written_by_runs, dirs_exist_ok=True)
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
            (stage / "model").replace(model)
        except BaseException:
            if (stage / "model").exists():  # The earlier model stays, so its folder must too.
                if not new.exists():
                    folder.rename(new)
                if old.exists():
                    old.rename(folder)
            raise
