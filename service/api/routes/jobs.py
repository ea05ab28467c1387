"""Watching, listing and dismissing jobs."""

import time
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from schemas.job import UNFINISHED, JobList, JobStatus, Link, Status
from service.api.media import JSON
from service.api.polls import Polls
from service.api.problems import documented
from service.api.routes.dependencies import BackendDep, OwnedJob, Owner
from service.api.status import status_document
from service.jobs.files import JobFiles
from service.storage.tables import Job

router = APIRouter(prefix="/jobs", tags=["jobs"], responses=documented(404))

Labels = Annotated[
    list[Annotated[str, Field(pattern=r"^[^=\x00]+=[^\x00]*$")]] | None,
    Query(max_length=32, description="`key=value`. A job must have each one that is given."),
]


@router.get("")
def list_jobs(
    backend: BackendDep,
    owner: Owner,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    status: Status | None = None,
    label: Labels = None,
    after: Annotated[str | None, Query(description="The last id of the page before.")] = None,
) -> JobList:
    """List your jobs, newest first. Follow the `next` link for more."""
    last_seen = backend.records.owned(Job, after, owner) if after else None
    labels = [each.partition("=")[::2] for each in label or ()]
    jobs = backend.records.newest_jobs(owner, limit + 1, status, last_seen, labels)
    links = []
    if len(jobs) > limit:
        query = {
            "limit": limit,
            "after": jobs[limit - 1].id,
            **({"status": status} if status else {}),
            "label": label or [],
        }
        href = f"{backend.settings.public_url}/v1/jobs?{urlencode(query, doseq=True)}"
        links.append(Link(href=href, rel="next", type=JSON))
    documents = [status_document(job, backend.settings) for job in jobs[:limit]]
    return JobList(jobs=documents, links=links)


@router.get("/{job_id}")
async def get_job(
    request: Request,
    job: OwnedJob,
    backend: BackendDep,
    wait: Annotated[
        float, Query(ge=0, le=3600, description="Seconds to wait for the job to end.")
    ] = 0,
) -> JobStatus:
    """Get a job's status. With `wait`, the answer comes as soon as the job ends."""
    polls: Polls = request.app.state.polls
    deadline, patient = time.monotonic() + wait, wait > 0
    while patient and job.status in UNFINISHED:
        patient = await polls.wait(request, job.id, max(deadline - time.monotonic(), 0))
        job = await run_in_threadpool(backend.records.owned, Job, job.id, job.owner)
    return status_document(job, backend.settings)


@router.delete("/{job_id}")
def dismiss_job(job: OwnedJob, backend: BackendDep) -> JobStatus:
    """Stop the work, if any, and remove the job's files."""
    # Its worker watches the record.
    backend.discard(lambda: backend.records.dismiss(job.id), JobFiles(job.id).root)
    return status_document(backend.records.owned(Job, job.id, job.owner), backend.settings)
