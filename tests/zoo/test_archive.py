import io
import tarfile

import pytest

from quant.errors import DataError
from quant.zoo import archive
from tests.support import contents


def write_tarball(path, *members):
    """Each member is a name and attributes of its entry."""
    with tarfile.open(path, "w:gz") as tarball:
        for name, attributes in members:
            entry = tarfile.TarInfo(name)
            for key, value in attributes.items():
                setattr(entry, key, value)
            tarball.addfile(entry, io.BytesIO(bytes(entry.size)))
    return path


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("../outside", {})], "outside the archive"),
        ([("{tmp}/outside", {})], "outside the archive"),
        ([("a\\..\\..\\outside", {})], "outside the archive"),
        ([("a", {"type": tarfile.SYMTYPE, "linkname": ".."}), ("a/outside", {})], "a link"),
        ([("a", {"type": tarfile.LNKTYPE, "linkname": "../t.tar.gz"})], "a link"),
        ([("a", {"type": tarfile.FIFOTYPE})], "a device"),
        ([("a", {"size": 600}), ("b", {"size": 600})], "over the limit"),
        ([(name, {}) for name in "abcd"], "over the limit"),
        ([("a", {"pax_headers": {"comment": "x" * 2**21}})], "not a whole tarball"),
        ([("a", {}), ("a/b/c", {})], "not a whole tarball"),
    ],
)
def test_unsafe_and_oversized_tarballs_are_refused(members, words, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    path = write_tarball(tmp_path / "t.tar.gz", *((name.format(tmp=tmp_path), more) for name, more in members))
    with pytest.raises(DataError, match=words):
        archive.unpack(path, tmp_path / "inside")
    assert {name.split("/")[0] for name in contents(tmp_path)} <= {"t.tar.gz", "inside"}


@pytest.mark.parametrize(("start", "words"), [(b"version https://git-lfs.github.com", "git lfs pull"), (None, "whole")])
def test_what_is_no_tarball_is_named(start, words, tmp_path):
    path = write_tarball(tmp_path / "t.tar.gz", ("a", {"size": 2**20}))
    path.write_bytes(start or path.read_bytes()[:500])
    with pytest.raises(DataError, match=words):
        archive.unpack(path, tmp_path / "inside")
