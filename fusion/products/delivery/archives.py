"""Zip and tar archives that a stranger sent: listed within limits, and read member by member."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fusion.errors import FusionError
from fusion.raster.inputs import Limits

LONGEST_NAME = 255
"""In bytes, as file systems allow."""
DEEPEST = 16
"""Folders inside one another."""
REPACK = "unpack it, and send the product's own files"

_ZIP, _GZIP, _TAR = b"PK\x03\x04", b"\x1f\x8b\x08", b"ustar"
_TAR_MARK_AT = 257
_LISTING_BYTES_PER_MEMBER = 2048
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    OverflowError,
    NotImplementedError,
    RecursionError,
)


@dataclass(frozen=True)
class Member:
    """A regular file in an open archive. It gives no more bytes than its `size`."""

    path: PurePosixPath
    size: int
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    """Whether the content is that of a zip or tar file, whatever the name."""
    with path.open("rb") as file:
        start = file.read(_TAR_MARK_AT + len(_TAR))
    return start.startswith((_ZIP, _GZIP)) or start[_TAR_MARK_AT:] == _TAR


@contextmanager
def open_archive(path: Path, name: str, limits: Limits, room: int) -> Iterator[list[Member]]:
    """List the files, which may hold `room` bytes together. Damage is refused, also on reading."""
    try:
        with path.open("rb") as file:
            start = file.peek(len(_ZIP))
            source = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
            stream = _Metered(source, name, limits.max_members * _LISTING_BYTES_PER_MEMBER)
            listing = _zip_members if start.startswith(_ZIP) else _tar_members
            members = []
            for count, member in enumerate(listing(stream, name), start=1):
                check_count(count, name, limits)
                _check_path(member.path, name)
                if (room := room - member.size) < 0:
                    raise FusionError("too-large", f"{name} unpacks to too many bytes; {REPACK}")
                members.append(member)
            stream.allowance = None
            yield [member for member in members if member.open is not _no_file]
    except _DAMAGE as error:
        detail = f"{name} is a truncated or damaged archive, or no zip or tar; download it again"
        raise FusionError("unreadable-raster", detail) from error


def check_count(count: int, name: str, limits: Limits) -> None:
    """Refuse an archive or a folder with too many members."""
    if count > limits.max_members:
        detail = f"{name} has more than {limits.max_members:,} members; send one product at a time"
        raise FusionError("too-large", detail)


class _Metered(io.RawIOBase):
    """Both libraries hold a listing in memory, however long it claims to be."""

    def __init__(self, source: IO[bytes] | gzip.GzipFile, name: str, allowance: int) -> None:
        self._source, self._name = source, name
        self.allowance: int | None = allowance

    def read(self, size: int = -1) -> bytes:
        if self.allowance is not None:
            self.allowance -= max(size, 0)
            if self.allowance < 0:
                detail = f"{self._name} has too long a list of members; {REPACK}"
                raise FusionError("too-large", detail)
        return self._source.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and not 0 <= offset < 2**43:
            raise ValueError("no archive has this position")
        return self._source.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def _no_file() -> None:
    """Stands for the content of a folder."""


def _zip_members(stream: Any, name: str) -> Iterator[Member]:
    archive = zipfile.ZipFile(stream)
    for info in archive.infolist():
        if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _link(name)
        # The other methods expand a block without a bound on memory.
        plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if info.flag_bits & 1 or not plain:
            detail = f"{name} is encrypted, or compressed by a method other than deflate; {REPACK}"
            raise FusionError("unreadable-raster", detail)
        content = _no_file if info.filename.endswith("/") else partial(archive.open, info)
        yield Member(PurePosixPath(info.filename.replace("\\", "/")), info.file_size, content)


def _tar_members(stream: Any, name: str) -> Iterator[Member]:
    archive = tarfile.TarFile(fileobj=stream)
    for info in archive:
        if info.issparse() or info.size < 0 or not (info.isfile() or info.isdir()):
            raise _link(name)
        content = _no_file if info.isdir() else partial(archive.extractfile, info)
        yield Member(PurePosixPath(info.name), info.size, content)
    # The library takes a cut or damaged header for the end.
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError
    stream.read(2 * tarfile.RECORDSIZE)  # gzip checks its sum on reaching the end


def _link(name: str) -> FusionError:
    return FusionError("unreadable-raster", f"{name} holds a link or a special file; {REPACK}")


def _check_path(path: PurePosixPath, name: str) -> None:
    if path.is_absolute() or ".." in path.parts:
        raise FusionError("unreadable-raster", f"{name} has a member outside its folder; {REPACK}")
    if len(path.parts) > DEEPEST:
        raise FusionError("too-large", f"{name} has folders more than {DEEPEST} deep; {REPACK}")
    if not path.name.isprintable() or len(path.name.encode()) > LONGEST_NAME:
        raise FusionError("unreadable-raster", f"{name} has a member with a bad name; {REPACK}")
