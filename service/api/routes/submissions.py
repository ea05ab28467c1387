"""The two calls that take a job's files: to run it, or only to plan it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from fusion.report import Plan
from schemas.job import JobStatus
from service.api.callbacks import admit_callback
from service.api.problems import documented
from service.api.routes.dependencies import BackendDep, Owner
from service.api.routes.openapi import JOB_BODY
from service.api.status import job_url, status_document
from service.api.uploads import receive_job
from service.jobs.accept import Submission, accept, plan, require_queue_room
from service.storage.backend import Backend

router = APIRouter(tags=["jobs"], responses=documented(400, 404, 413, 507))

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same key with the same request gives the same job.",
    ),
]


@router.post("/jobs", status_code=201, responses=documented(429), openapi_extra=JOB_BODY)
async def submit_job(
    request: Request,
    response: Response,
    backend: BackendDep,
    owner: Owner,
    key: IdempotencyKey = None,
) -> JobStatus:
    """Queue a fusion. What the files' headers show to be wrong is refused at once.

    Inputs by address are fetched later, and their faults fail the job.
    """
    await run_in_threadpool(require_queue_room, backend, owner, key)
    async with _received(request, backend, owner) as submission:
        job = await run_in_threadpool(accept, backend, submission, key)
    response.headers["Location"] = job_url(job, backend.settings)
    return status_document(job, backend.settings)


@router.post("/plans", responses=documented(502), openapi_extra=JOB_BODY)
async def plan_job(request: Request, backend: BackendDep, owner: Owner) -> Plan:
    """Get the output grid, size, memory and warnings of a job, without running it."""
    async with _received(request, backend, owner) as submission:
        # Not in the routes' own threads, which slow sources would use up.
        return await asyncio.to_thread(plan, backend, submission)


@contextlib.asynccontextmanager
async def _received(request: Request, backend: Backend, owner: str) -> AsyncIterator[Submission]:
    with backend.storage.staging() as folder:
        spec = await receive_job(request, backend, folder)
        admit_callback(backend.settings, spec.callback_url)
        yield Submission(owner, spec, folder)
