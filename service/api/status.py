"""What a job's record means to a client: its status, its links, and whether it has a result."""

from schemas.job import UNFINISHED, JobStatus, Link
from schemas.problem import Problem
from service.api.media import COG, GEOJSON, GEOTIFF, JSON, PNG
from service.errors import ApiError
from service.settings import Settings
from service.storage.tables import Job

_LINKS = (
    ("fused.tif", "result", COG),
    ("report", "report", JSON),
    ("preview.png", "preview", PNG),
    ("residual.tif", "residual", GEOTIFF),
    ("uncertainty.tif", "uncertainty", COG),
    ("item.json", "item", GEOJSON),
)


def job_url(job: Job, settings: Settings) -> str:
    """Return the job's address under the public URL, or without one its path."""
    return f"{settings.public_url}/v1/jobs/{job.id}"


def status_document(job: Job, settings: Settings) -> JobStatus:
    """Turn a job's record into what clients see, with links once there is a result."""
    url = job_url(job, settings)
    links = [Link(href=url, rel="self", type=JSON)]
    if job.status == "successful":
        links += [
            Link(href=f"{url}/{path}", rel=rel, type=media_type)
            for path, rel, media_type in result_links(job)
        ]
    return JobStatus(
        id=job.id,
        jobID=job.id,
        status=job.status,
        progress=min(int(100 * job.progress), 100),
        message=job.message,
        created=job.created,
        started=job.started,
        finished=job.finished,
        labels=job.labels or {},
        links=links,
        error=Problem.model_validate(job.error) if job.error else None,
    )


def result_links(job: Job) -> list[tuple[str, str, str]]:
    """List the (path, rel, media type) of what a successful job has."""
    return [link for link in _LINKS if job.has_uncertainty or link[1] != "uncertainty"]


def require_result(job: Job) -> None:
    """Raise 409 for a job that may still succeed, and 410 for one that has no result."""
    if job.status in UNFINISHED:
        detail = f"The job is {job.status}. Wait for it with GET /v1/jobs/{job.id}?wait=60."
        raise ApiError("result-not-ready", detail, {"Retry-After": "2"})
    if job.status != "successful":
        detail = f"The job has no result, since its status is '{job.status}'."
        raise ApiError("result-unavailable", detail)
