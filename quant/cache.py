"""Finished work on disk, keyed by everything that it was computed from."""

import functools
import hashlib
import logging
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from quant.arrays import Array
from quant.files import as_path, staging

LIMIT_BYTES = 4 * 2**30
_SUFFIX = ".quant.npz"
_LIBRARIES = ("numpy", "onnx", "onnxruntime", "onnxscript", "opencv-python-headless")
Entry = dict[str, Array]


@functools.cache
def _code_version() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(sources + repr([version(name) for name in _LIBRARIES]).encode()).hexdigest()


def default_folder() -> Path:
    if folder := os.environ.get("QUANT_CACHE_DIR"):
        return as_path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quant"


@dataclass(frozen=True)
class Cache:
    """Entries are zip files of arrays, whose checksums reveal damage. With no folder, nothing is kept."""

    folder: Path | None = None

    def fetch(self, key: tuple[object, ...], compute: Callable[[], Entry]) -> Entry:
        """Return the entry for `key`, whose `repr` must be the same in every process."""
        if self.folder is None:
            return compute()
        path = self.folder / (hashlib.sha256(repr((_code_version(), key)).encode()).hexdigest() + _SUFFIX)
        entry = _read(path)
        if entry is None:
            entry = compute()
            try:
                _write(path, entry)
            except OSError as error:
                _warn_once(f"Cannot keep finished work in {self.folder}: {error.strerror}.")
        return entry


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("quant").warning(message)


def _read(path: Path) -> Entry | None:
    try:
        with zipfile.ZipFile(path) as archive:
            # Reading each member to its end is what makes zipfile compare the checksum.
            if archive.testzip() or archive.comment != b"%d" % len(archive.namelist()):
                return None
            entry = {name: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}
    except Exception:  # Absent, or damaged in any of the ways that a zip file can be.
        return None
    with suppress(OSError):
        path.touch()
    return entry


def _write(path: Path, entry: Entry) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with staging(path) as folder:
        with zipfile.ZipFile(folder / "entry", "w") as archive:
            archive.comment = b"%d" % len(entry)
            for name, array in entry.items():
                with archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        (folder / "entry").replace(path)
    total = 0
    with suppress(FileNotFoundError):  # Another run is pruning too.
        for kept in sorted(path.parent.glob(f"*{_SUFFIX}"), key=lambda file: -file.stat().st_mtime):
            total += kept.stat().st_size
            if total > LIMIT_BYTES:
                kept.unlink()
