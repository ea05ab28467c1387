"""What is worked out from a result on request: its STAC Item, pictures and spectra."""

from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import urljoin

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse

from schemas.spectrum import Spectrum
from schemas.stac import StacItem
from service.api.media import GEOJSON, PNG, file_type
from service.api.problems import documented
from service.api.routes.dependencies import BackendDep, OwnedJob
from service.api.routes.openapi import binary
from service.api.stac import stac_item
from service.api.status import job_url, require_result
from service.api.views import JobView, Layer, Which, open_view
from service.errors import ApiError
from service.storage.backend import Backend
from service.storage.tables import Job

Answer = TypeVar("Answer")

router = APIRouter(prefix="/jobs/{job_id}", tags=["results"], responses=documented(404, 409, 410))

# Each reader may decode a block of the largest size, so only a few run at once.
_READERS = CapacityLimiter(2)

_IMAGE = Query(
    description="`hsi` needs a job whose `hsi.rasters` are still stored. "
    "`coarse` is the result, averaged to the HSI's resolution."
)
Bands = Annotated[
    str | None,
    Query(
        pattern=r"^[1-9][0-9]{0,4}(,[1-9][0-9]{0,4}){2}$",
        description="The result's bands for red, green and blue, from 1, such as `50,27,17`.",
    ),
]
Index = Annotated[int, Query(ge=0, description="In the result, from 0.")]
Extent = Annotated[int | None, Query(ge=1, description="By default, up to the result's edge.")]


def _other(
    job: OwnedJob,
    backend: BackendDep,
    request: Request,
    other: Annotated[
        str | None,
        Query(
            pattern="^[0-9a-f]{32}$",
            description="Another job, whose result is read on the same ground instead.",
        ),
    ] = None,
) -> Job | None:
    if other is None:
        return None
    if request.query_params.get("image", "fused") != "fused":
        raise ApiError("invalid-request", "Give `other` or `image`, not both.")
    found = backend.records.owned(Job, other, job.owner)
    require_result(found)
    return found


OtherJob = Annotated[Job | None, Depends(_other)]


class _GeoJsonResponse(JSONResponse):
    media_type = GEOJSON


@router.get("/item.json", response_class=_GeoJsonResponse, response_model_exclude_unset=True)
async def get_item(request: Request, job: OwnedJob, backend: BackendDep) -> StacItem:
    """Get the result as a STAC 1.1 Item, with its wavelengths, projection and lineage."""
    url = urljoin(str(request.base_url), job_url(job, backend.settings))
    return await _read(backend, job, lambda view: stac_item(job, url, view.fused, view.report))


@router.get("/spectrum")
async def get_spectrum(
    job: OwnedJob,
    backend: BackendDep,
    row: Index,
    column: Index,
    other: OtherJob,
    image: Annotated[Which, _IMAGE] = "fused",
) -> Spectrum:
    """Read every band of one pixel of the result, or of the HSI's pixel under it."""
    return await _read(backend, job, lambda view: view.spectrum(image, row, column), other)


@router.get("/rgb.png", response_class=Response, responses={200: binary(PNG)})
async def get_rgb(
    request: Request,
    job: OwnedJob,
    backend: BackendDep,
    other: OtherJob,
    image: Annotated[Layer, _IMAGE] = "fused",
    size: Annotated[int, Query(ge=16, le=2048, description="The longest side, at most.")] = 1024,
    row: Index = 0,
    column: Index = 0,
    rows: Extent = None,
    columns: Extent = None,
    bands: Bands = None,
) -> Response:
    """Draw the result in colour, or the HSI on the same ground with the same contrast.

    `row` and `column` are the top left corner of the part to show.
    """
    numbers = [int(number) for number in bands.split(",")] if bands else None
    picture = await _read(
        backend,
        job,
        lambda view: view.picture(image, view.window(row, column, rows, columns), size, numbers),
        other,
    )
    return Response(picture, media_type=file_type(request, PNG))


async def _read(
    backend: Backend, job: Job, answer: Callable[[JobView], Answer], other: Job | None = None
) -> Answer:
    def read() -> Answer:
        with open_view(backend, job, other) as view:
            return answer(view)

    require_result(job)
    return await to_thread.run_sync(read, limiter=_READERS)
