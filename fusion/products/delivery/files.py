"""The files that a path on the caller's disk stands for: a folder's, or a file's side-cars."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fusion.errors import FusionError
from fusion.products.delivery.archives import DEEPEST, check_count
from fusion.raster.inputs import Limits

IMAGES = (".tif", ".tiff", ".jp2")
WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".j2w", ".wld")
SIDE_CARS = (".hdr", ".aux.xml", *WORLD_FILES, ".prj")
ENVI_DATA = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin")


def is_side_car(path: Path) -> bool:
    """Whether the name is that of a file which only describes another."""
    return path.name.lower().endswith(SIDE_CARS)


def side_car(path: Path, endings: Sequence[str]) -> Path | None:
    """The first file with one of these endings after the path's name, or in place of its suffix."""
    return next(_existing(path, [path.name, path.stem], endings), None)


def is_hidden(parts: Sequence[str]) -> bool:
    """Whether a relative path is one of those that systems add to folders and archives."""
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def with_side_cars(paths: Sequence[Path]) -> tuple[Path, ...]:
    """The paths, each file followed by those of its side-cars that are not among them."""
    known, found = set(paths), []
    for path in paths:
        beside = [] if path.is_dir() else [each for each in _beside(path) if each not in known]
        known.update(beside)
        found += [path, *beside]
    return tuple(found)


def files_in(folder: Path, name: str, limits: Limits) -> list[Path]:
    """A folder's files at any depth, in the order of their paths. No link to a folder is taken."""
    files: list[Path] = []
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if not is_hidden([each])]
        check_count(count := count + len(folders) + len(names), name, limits)
        if len(Path(parent).relative_to(folder).parts) >= DEEPEST:
            detail = f"{name} has folders more than {DEEPEST} deep; name the product's own folder"
            raise FusionError("too-large", detail)
        files += [Path(parent, each) for each in names if not is_hidden([each])]
    return sorted(filter(Path.is_file, files))


def _beside(path: Path) -> list[Path]:
    if path.suffix.lower() == ".hdr":
        return list(_existing(path, [path.stem], ENVI_DATA))[:1]
    found = list(dict.fromkeys(_existing(path, [path.name, path.stem], SIDE_CARS)))
    # `cube.hdr` belongs to `cube.img`, and not to a `cube.tif` beside both.
    if (owners := list(_existing(path, [path.stem], ENVI_DATA))) and path not in owners:
        return [each for each in found if each.name.lower() != f"{path.stem.lower()}.hdr"]
    return found


def _existing(path: Path, stems: Sequence[str], endings: Sequence[str]) -> Iterator[Path]:
    for stem in stems:
        for ending in endings:
            spellings = (path.parent / (stem + each) for each in (ending, ending.upper()))
            if found := next(filter(os.path.isfile, spellings), None):
                yield found
