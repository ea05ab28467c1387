"""A pair to try the service with."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response

from fusion.samples import INDIAN_PINES
from fusion.simulate import simulate
from service.api.media import BYTES
from service.api.problems import documented
from service.api.routes.openapi import binary

router = APIRouter(prefix="/demo", tags=["demo"], responses=documented(404))


@router.get("/{name}", response_class=Response, responses={200: binary()})
def get_demo_file(name: Literal["hsi.tif", "msi.tif", "reference.tif", "spec.json"]) -> Response:
    """Download an input of `cubefuse demo`, simulated from the Indian Pines scene."""
    return Response(_demo_files()[name], media_type=BYTES)


@cache
def _demo_files() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        simulate(INDIAN_PINES, Path(folder))
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}
