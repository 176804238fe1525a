"""Reading within limits, and writing so that a fault leaves no half-written result."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from quant.errors import QuantError

StrPath = str | os.PathLike[str]
MIB = 2**20
_PARTIAL = ".quant-partial-"


def as_path(path: StrPath) -> Path:
    """Expand `~`, which shells leave alone in `--flag=~/file`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises on a name such as ~draft.yaml.


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    return [as_path(paths)] if isinstance(paths, str | os.PathLike) else list(map(as_path, paths))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_limited(path: Path, limit: int, kind: str, error: type[QuantError] = QuantError) -> bytes:
    """Read a regular file of at most `limit` bytes. `kind` says what it should be, for messages."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise error(f"{path}: expected {kind}, but this is not a file.")
        if status.st_size > limit:
            raise error(f"{path}: {status.st_size / MIB:,.1f} MiB is over the limit of {limit // MIB} MiB for {kind}.")
        return path.read_bytes()
    except OSError as cause:
        raise error(f"{path}: cannot read {kind}: {cause.strerror}.") from cause
    except ValueError as cause:
        raise error(f"{str(path)!r} cannot be the name of {kind}: {cause}.") from cause


def check_destination(path: Path, inputs: Iterable[Path] = (), room: int = 0) -> None:
    """Fail now if the file `path` could not be written later, or would replace an input. Creates its folder."""
    try:
        if path.exists() and not path.is_file():
            raise QuantError(f"{path}: the output must be a file, but this is a folder or a device.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise QuantError(f"{path}: the output would replace an input. Choose another path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as cause:
        raise QuantError(f"{path.parent}: cannot write to this folder: {cause.strerror}.") from cause
    if shutil.disk_usage(path.parent).free < room:
        raise QuantError(f"{path.parent}: no space left on the disk for about {room / MIB:,.1f} MiB of results.")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Let the system's errors name `path`, which the user knows, in place of a temporary file or of none."""
    try:
        yield
    except OSError as cause:
        raise OSError(cause.errno, cause.strerror or str(cause), str(path)) from cause


@contextmanager
def staging(beside: Path) -> Iterator[Path]:
    """Lend a hidden folder from which results reach `beside` by renaming."""
    with blaming(beside), tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=beside.parent) as folder:
        yield Path(folder)


def write_synced(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    with staging(path) as folder:
        write_synced(folder / "content", content)
        (folder / "content").replace(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Lend a folder that becomes `path` once the block has filled it. `path` must be absent or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise QuantError(f"{path}: this exists and is not an empty folder. Choose another, or remove it.")
    path = path.resolve()
    # A volume cannot be replaced, and a shell that is in a replaced folder would see nothing.
    in_place = path.exists() and (path.is_mount() or path.samefile(".") or not os.access(path.parent, os.W_OK))
    check_destination(path / "content" if in_place else path.with_name(_PARTIAL))
    with staging(path / "content" if in_place else path) as folder:
        (content := folder / "content").mkdir()
        yield content
        if not in_place:
            content.replace(path)
            return
        for entry in sorted(content.iterdir()):
            entry.replace(path / entry.name)
