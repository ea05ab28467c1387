"""The inputs that a spec names by address, and their download within the upload's limits."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from fusion.spec import Spec
from service.addresses import shown
from service.errors import ApiError
from service.jobs.files import input_name
from service.settings import Settings
from service.storage.backend import Backend
from service.storage.names import read_names, record_names
from service.storage.remote import read_url, require_allowed


def sources_of(spec: Spec) -> dict[str, str]:
    """Map the name that each input will be stored under to its address."""
    by_part = {
        "hsi": spec.hsi.urls,
        "msi": spec.msi.urls,
        "hsi_mask": spec.hsi.mask_urls,
        "msi_mask": spec.msi.mask_urls,
        "reference": spec.reference.urls if spec.reference else None,
        "training": spec.training.urls if spec.training else None,
    }
    return {
        input_name(part, index): url
        for part, urls in by_part.items()
        for index, url in enumerate(urls or [])
    }


def admit_sources(settings: Settings, spec: Spec, folder: Path) -> None:
    """Check the addresses without reading any, and note their names beside the staged files."""
    sources, staged = sources_of(spec), read_names(folder)
    if sources and len(sources) + len(staged) > settings.max_files:
        detail = f"A job may have at most {settings.max_files} files. Name an archive."
        raise ApiError("too-large", detail)
    for name, url in sources.items():
        require_allowed(url, settings.sources)
        if name in staged:
            part = name.partition("-")[0]
            detail = f"The {part} is named by address, and also sent or stored. Give only one."
            raise ApiError("invalid-request", detail)
    names = {folder / name: unquote(urlsplit(url).path) for name, url in sources.items()}
    record_names(folder, names)


def download(
    backend: Backend, url: str, file: Path, used: int, watch: Callable[[], None] = lambda: None
) -> int:
    """Copy a source to a file, and give its size.

    `used` is what the job's other sources take. `watch` is called often, and may raise.
    """
    limit, seconds = backend.settings.max_upload_bytes, backend.settings.max_source_seconds
    deadline = time.monotonic() + seconds

    def require_room(more: int) -> None:
        if used + sink.tell() + more > limit:
            detail = f"A job may fetch at most {limit} bytes. Crop the images."
            raise ApiError("too-large", detail)
        backend.require_disk(more)

    chunks = read_url(url, backend.settings.sources, require_room)
    with contextlib.closing(chunks), file.open("wb") as sink:
        for chunk in chunks:
            watch()
            if time.monotonic() > deadline:  # not SourceUnavailable, which would be tried again
                detail = (
                    f"{shown(url)} did not arrive within {seconds:g} seconds. Upload the file,"
                    " or ask the operator to raise CUBEFUSE_MAX_SOURCE_SECONDS."
                )
                raise ApiError("url-unavailable", detail)
            require_room(len(chunk))
            sink.write(chunk)
        return sink.tell()


def download_all(backend: Backend, spec: Spec, folder: Path) -> None:
    """Copy every source of a spec into a staging folder."""
    used = 0
    for name, url in sources_of(spec).items():
        used += download(backend, url, folder / name, used)
