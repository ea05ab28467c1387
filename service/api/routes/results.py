"""What a successful job made."""

from typing import Any

from fastapi import APIRouter, Request, Response

from fusion.pipeline.files import FUSED, PREVIEW, REPORT, RESIDUAL, UNCERTAINTY
from fusion.report import Report
from service.api.downloads import download
from service.api.media import COG, GEOTIFF, JSON, PNG, file_type
from service.api.problems import documented
from service.api.routes.dependencies import BackendDep, OwnedJob
from service.api.routes.openapi import binary
from service.api.status import require_result
from service.errors import ApiError
from service.jobs.files import JobFiles
from service.storage.backend import Backend
from service.storage.tables import Job

router = APIRouter(
    prefix="/jobs/{job_id}",
    tags=["results"],
    responses={304: {"description": "Not Modified"}, **documented(404, 409, 410, 416)},
)


def _file(media_type: str) -> dict[str, Any]:
    content = binary(media_type)
    responses = {200: content, 206: {"description": "The requested range", **content}}
    return {"response_class": Response, "responses": responses}


@router.get("/fused.tif", **_file(COG))
@router.head("/fused.tif", include_in_schema=False)
def get_fused(request: Request, job: OwnedJob, backend: BackendDep) -> Response:
    """Download the fused cube, a Cloud Optimized GeoTIFF. GDAL and QGIS can open this URL."""
    return _serve(request, backend, job, FUSED, COG)


@router.get("/report", response_model=Report)
def get_report(request: Request, job: OwnedJob, backend: BackendDep) -> Response:
    """Get the sensor model, the metrics, the warnings and the spec with defaults resolved."""
    return _serve(request, backend, job, REPORT, JSON)


@router.get("/preview.png", **_file(PNG))
@router.head("/preview.png", include_in_schema=False)
def get_preview(request: Request, job: OwnedJob, backend: BackendDep) -> Response:
    """Download a picture of the HSI, the MSI and the result side by side."""
    return _serve(request, backend, job, PREVIEW, PNG)


@router.get("/residual.tif", **_file(GEOTIFF))
@router.head("/residual.tif", include_in_schema=False)
def get_residual(request: Request, job: OwnedJob, backend: BackendDep) -> Response:
    """Download a map of where the two images disagree."""
    return _serve(request, backend, job, RESIDUAL, GEOTIFF)


@router.get("/uncertainty.tif", **_file(COG))
@router.head("/uncertainty.tif", include_in_schema=False)
def get_uncertainty(request: Request, job: OwnedJob, backend: BackendDep) -> Response:
    """Download the expected error of each pixel, or of each value if the spec asked for that."""
    require_result(job)
    if not job.has_uncertainty:
        detail = "This job ran under a version that states no uncertainty. Submit it again."
        raise ApiError("not-found", detail)
    return _serve(request, backend, job, UNCERTAINTY, COG)


def _serve(request: Request, backend: Backend, job: Job, name: str, media_type: str) -> Response:
    require_result(job)
    key, media_type = f"{JobFiles(job.id).result}/{name}", file_type(request, media_type)
    try:
        # A result never changes, so its name can be its ETag.
        return download(request, backend.storage, key, media_type, f'"{job.id}-{name}"')
    except FileNotFoundError:
        raise ApiError("result-unavailable", f"The job's {name} is no longer stored.") from None
