"""Tarballs: the same bytes for the same files, and unpacked only within limits."""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from quant.errors import DataError
from quant.files import MIB

MAX_BYTES = 4096 * MIB
MAX_ENTRIES = 10_000
_CLASHES = (FileExistsError, IsADirectoryError, NotADirectoryError)


class _Entry(tarfile.TarInfo):
    """tarfile reads a long name or an extended header into memory, whatever its size."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size > MIB and not self.isfile():
            raise tarfile.TarError("a header is over the limit of 1 MiB")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def pack(path: Path, files: Mapping[str, Path]) -> None:
    """`files` maps names in the archive to their sources."""
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        folders = {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}
        # The Model Zoo's checker takes the first entry for the top folder.
        for name in sorted(folders | files.keys()):
            entry = tarfile.TarInfo(name)
            if name in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                entry.size = files[name].stat().st_size
                with files[name].open("rb") as source:
                    archive.addfile(entry, source)


def unpack(path: Path, folder: Path) -> None:
    """Write the archive's plain files, and nothing else, under `folder`."""
    total = 0
    try:
        with tarfile.open(path, tarinfo=_Entry) as archive:
            for count, entry in enumerate(archive, 1):
                name = PurePosixPath(entry.name.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts or not (entry.isfile() or entry.isdir()):
                    raise DataError(f"{path}: {entry.name!r} is a link, a device or a path outside the archive.")
                if (total := total + entry.size) > MAX_BYTES or count > MAX_ENTRIES:
                    raise DataError(f"{path}: it is over the limit of {MAX_BYTES // MIB} MiB or {MAX_ENTRIES:,} files.")
                if source := archive.extractfile(entry):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / name).open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, *_CLASHES) as error:
        with path.open("rb") as file:
            pointer = file.read(64).startswith(b"version https://git-lfs")
        hint = " It is a Git LFS pointer: run `git lfs pull`." if pointer else ""
        raise DataError(
            f"{path}: this is not a whole tarball ({str(error).splitlines()[0].rstrip(':')}).{hint}"
        ) from error
