"""Uploads that several jobs can use."""

import shutil
import uuid
from pathlib import Path

from fusion.raster.describe import describe_raster
from service.storage.backend import Backend
from service.storage.names import named, record_names
from service.storage.tables import Raster, now

RASTERS = "rasters"
RASTER_FILE = "raster"


def store_raster(backend: Backend, owner: str, staged: Path, name: str) -> Raster:
    """Check the header of a staged upload, then keep the file and record it."""
    record_names(staged, {staged / RASTER_FILE: name})
    (file,) = named(staged, [staged / RASTER_FILE])
    raster = Raster(
        id=uuid.uuid4().hex,
        owner=owner,
        created=now(),
        size_bytes=file.stat().st_size,
        info=describe_raster(file, backend.settings.limits).model_dump_json(),
    )
    backend.storage.adopt(staged, _folder(raster))
    backend.records.add_raster(raster)
    return raster


def raster_file(backend: Backend, raster_id: str, owner: str) -> Path:
    """Return a local path to one of an owner's rasters, downloading it if need be."""
    folder = backend.storage.fetch(_folder(backend.records.owned(Raster, raster_id, owner)))
    return named(folder, [folder / RASTER_FILE])[0]


def link_raster(backend: Backend, raster_id: str, owner: str, link: Path) -> str:
    """Put a stored raster among a job's inputs, and return its own name.

    A hard link costs no copy, and outlives the raster's deletion.
    """
    file = raster_file(backend, raster_id, owner)
    try:
        link.hardlink_to(file.resolve())
    except OSError:  # some volumes have no hard links
        shutil.copyfile(file, link)
    return file.name


def delete_raster(backend: Backend, raster: Raster) -> None:
    """Remove the record and the file."""
    backend.discard(lambda: backend.records.delete_raster(raster.id), _folder(raster))


def _folder(raster: Raster) -> str:
    return f"{RASTERS}/{raster.id}"
