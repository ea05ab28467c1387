"""Upload once, fuse many times."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from fusion.raster.describe import RasterInfo
from schemas.raster import StoredRaster
from service.api.problems import documented
from service.api.routes.dependencies import BackendDep, Owner
from service.api.routes.openapi import RASTER_BODY
from service.api.uploads import receive_body
from service.storage import rasters
from service.storage.incoming import IncomingFile
from service.storage.tables import Raster

router = APIRouter(prefix="/rasters", tags=["rasters"])

FileName = Annotated[
    str, Query(description="The file's own name, if that tells what it is. An archive needs none.")
]


@router.post("", status_code=201, responses=documented(400, 413, 507), openapi_extra=RASTER_BODY)
async def upload_raster(
    request: Request, response: Response, backend: BackendDep, owner: Owner, name: FileName = ""
) -> StoredRaster:
    """Keep a raster, a product or an archive, sent as the raw body, for specs to name by its id."""
    with backend.storage.staging() as folder:
        with IncomingFile(folder / rasters.RASTER_FILE) as file:
            await receive_body(request, backend, file.write)
        raster = await run_in_threadpool(rasters.store_raster, backend, owner, folder, name)
    response.headers["Location"] = f"{backend.settings.public_url}/v1/rasters/{raster.id}"
    return _document(raster)


@router.get("/{raster_id}", responses=documented(404))
def get_raster(raster_id: str, backend: BackendDep, owner: Owner) -> StoredRaster:
    """Get a stored raster's size, and what was read from its header."""
    return _document(backend.records.owned(Raster, raster_id, owner))


@router.delete("/{raster_id}", status_code=204, responses=documented(404))
def delete_raster(raster_id: str, backend: BackendDep, owner: Owner) -> None:
    """Remove the file. Jobs that were already accepted still run."""
    rasters.delete_raster(backend, backend.records.owned(Raster, raster_id, owner))


def _document(raster: Raster) -> StoredRaster:
    info = RasterInfo.model_validate_json(raster.info)
    return StoredRaster(
        id=raster.id, created=raster.created, size_bytes=raster.size_bytes, info=info
    )
