"""From the paths that were sent to the delivered files, under their own names in one folder."""

import json
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fusion.errors import FusionError
from fusion.products.delivery.archives import REPACK, Member, is_archive, open_archive
from fusion.products.delivery.files import IMAGES, files_in, is_hidden, is_side_car, with_side_cars
from fusion.raster.inputs import Limits

UNPACKED = ".unpacked"
"""A folder of this name beside an archive keeps its members for the next process."""

_DATA = (*IMAGES, ".hdr", ".h5", ".he5", ".nc")
_ARCHIVES = (".zip", ".tar", ".tgz", ".gz")
_MOST_NESTED = 2
_MOST_EXPANSION = 200
_ALWAYS_ALLOWED_BYTES = 256 * 2**20
_UNREAD = {
    r"MTD_MSIL(1C|2A)\.xml": (
        r"MSK_(?!CLASSI).*|.*_(TCI|PVI|AOT|WVP)(_\d+m)?\.jp2"
        r"|.*_B0[1234]_20m\.jp2|.*_B(?!01|09)\w\w_60m\.jp2"
    ),
    r".*_MTL\.txt": r".*_(ST_\w+|[SV][AZ]A)\.TIF",
}
"""By the name of a product's metadata: its large members that no reader opens."""


class _Scratch:
    """A temporary folder that goes with its last reference."""

    def __init__(self, parent: Path | None) -> None:
        self.name = tempfile.mkdtemp(prefix="cubefuse-", dir=parent)
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


@dataclass(frozen=True)
class SentFiles:
    """One archive, one folder, or a run of loose files. Its files last as long as this object."""

    files: tuple[Path, ...]
    """In one folder. Only a name that repeats is in a folder of its own."""
    loose: bool
    """Whether each file was sent by itself, and so is meant to be read."""
    _scratch: _Scratch

    @property
    def images(self) -> tuple[Path, ...]:
        """The files to read as plain rasters, if no product is recognised."""
        if self.loose:
            return tuple(file for file in self.files if not is_side_car(file))
        return tuple(file for file in self.files if file.suffix.lower() in IMAGES)


def deliver(paths: Sequence[Path], name: str, limits: Limits) -> list[SentFiles]:
    """Open what was sent for one image, in order. `name` is its role, such as "hsi"."""
    kept = next(filter(Path.is_dir, (path.parent / UNPACKED for path in paths)), None)
    unpacker, deliveries = _Unpacker(f"the {name}", limits, _Scratch(kept)), []
    sent = with_side_cars(paths)
    described = {path.stem for path in sent if path.suffix.lower() == ".hdr"}

    def is_packed(path: Path) -> bool:
        """ENVI data may be gzipped, and is no archive for that."""
        envi = path.suffix.lower() not in _ARCHIVES and {path.name, path.stem} & described
        return path.is_dir() or (not envi and is_archive(path))

    for packed, run in groupby(sent, is_packed):
        if packed:
            deliveries += [delivery for path in run for delivery in unpacker.open(path)]
        else:
            deliveries.append(SentFiles(unpacker.link(list(run)), True, unpacker.scratch))
    return deliveries


class _Unpacker:
    def __init__(self, name: str, limits: Limits, scratch: _Scratch) -> None:
        self.scratch = scratch
        self._name, self._limits = name, limits
        self._room = self._own_room = limits.max_unpacked_bytes
        self._members = 0

    def link(self, files: Sequence[Path]) -> tuple[Path, ...]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        links = tuple(_places(folder, (file.name for file in files)))
        for link, file in zip(links, files, strict=True):
            link.symlink_to(file.resolve())
        return links

    def open(self, path: Path, depth: int = 0) -> Iterator[SentFiles]:
        if path.is_dir():
            found = files_in(path, self._name, self._limits)
            files = self.link(found)
        else:
            found = self._unpack(path, depth)
            files = tuple(found)
        suffixes = [file.suffix.lower() for file in files]
        inner = [file for file in found if file.suffix.lower() in _ARCHIVES and is_archive(file)]
        if not files:
            raise FusionError("unreadable-raster", f"{self._name} holds no file; send the product")
        if not inner or any(suffix in _DATA for suffix in suffixes):
            yield SentFiles(files, False, self.scratch)
        elif depth == _MOST_NESTED:
            detail = f"{self._name} has archives nested more than {_MOST_NESTED} deep; {REPACK}"
            raise FusionError("too-large", detail)
        else:  # an order often wraps the product's archive in another
            yield from (each for archive in inner for each in self.open(archive, depth + 1))

    def _unpack(self, archive: Path, depth: int) -> list[Path]:
        if (kept := archive.parent / UNPACKED).is_dir():
            folder = kept / archive.name
        else:
            folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        if (listing := folder / ".files.json").exists():
            return [folder / file for file in json.loads(listing.read_bytes())]
        if not depth:  # archives inside this one share its room
            plausible = max(_ALWAYS_ALLOWED_BYTES, _MOST_EXPANSION * archive.stat().st_size)
            self._own_room = min(self._room, plausible)
        room = min(self._room, self._own_room)
        left = self._limits.model_copy(
            update={"max_members": max(self._limits.max_members - self._members, 1)}
        )
        with open_archive(archive, self._name, left, room) as members:
            size = sum(member.size for member in members)
            self._room, self._own_room = self._room - size, self._own_room - size
            self._members += len(members)
            files = _extract(_wanted(members), folder)
        if kept.is_dir():
            (folder / UNPACKED).mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=folder, prefix=".", delete=False) as sink:
            json.dump([str(file.relative_to(folder)) for file in files], sink)
        Path(sink.name).replace(listing)
        return files


def _wanted(members: Sequence[Member]) -> list[Member]:
    wanted = [member for member in members if member.path.name and not is_hidden(member.path.parts)]
    for metadata, unread in _UNREAD.items():
        if any(re.fullmatch(metadata, member.path.name) for member in wanted):
            wanted = [member for member in wanted if not re.fullmatch(unread, member.path.name)]
    return wanted


def _extract(members: Sequence[Member], folder: Path) -> list[Path]:
    """Each file appears whole, since other processes may unpack the same archive."""
    folder.mkdir(exist_ok=True)
    files = list(_places(folder, (member.path.name for member in members)))
    for member, file in zip(members, files, strict=True):
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".", delete=False) as sink:
            shutil.copyfileobj(member.open(), sink, 2**20)
        Path(sink.name).replace(file)
    order = sorted(range(len(files)), key=lambda index: members[index].path)
    return [files[index] for index in order]


def _places(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    seen: Counter[str] = Counter()
    for name in names:
        parent = folder / f".{seen[name]}" if seen[name] else folder
        parent.mkdir(exist_ok=True)
        seen[name] += 1
        yield parent / name
