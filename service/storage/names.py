"""The names under which files were sent. They are kept as text, and no storage key holds one."""

import contextlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from fusion.products.delivery.unpacking import UNPACKED
from service.storage.disk import BOOT

NAMES = "names.json"
_LONGEST_BYTES = 200


def record_names(folder: Path, names: dict[Path, str]) -> None:
    """Note the client's name for each of these files of a staged folder."""
    known = read_names(folder) | {file.name: _harmless(name) for file, name in names.items()}
    (folder / NAMES).write_text(json.dumps(known))


def read_names(folder: Path) -> dict[str, str]:
    """The client's names, by those of the stored files. Version 0.1.0 kept none."""
    try:
        return dict(json.loads((folder / NAMES).read_bytes()))
    except FileNotFoundError:
        return {}


def named(folder: Path, files: Iterable[Path]) -> tuple[Path, ...]:
    """Give a link to each of a folder's files under its own name, on this machine only.

    Archives are unpacked beside their links. That is never flushed, so each boot has its own.
    """
    names, links = read_names(folder), []
    for file in files:
        link = folder / f".named-{BOOT}" / file.name / (names.get(file.name) or file.name)
        for each in (link.parent.parent, link.parent, link.parent / UNPACKED):
            each.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(Path("..", "..", file.name))
        links.append(link)
    return tuple(links)


def unpacked_bytes(folder: Path) -> int:
    """Add up what has been unpacked from the archives among a folder's files."""
    found = folder.glob(f".named-{BOOT}/*/{UNPACKED}/**/*")
    return sum(file.lstat().st_size for file in found if not file.is_dir())


def _harmless(name: str) -> str:
    """The last part of a path, in letters, digits and plain punctuation, and never hidden."""
    plain = re.sub(r"[^\w.+() -]", "_", re.split(r"[/\\]", name)[-1])
    return plain.encode()[-_LONGEST_BYTES:].decode(errors="ignore").lstrip(".")
