"""Posting a job's status to its `callback_url`.

A job owes its callback from the transaction that accepts it, and the debt falls due when its record
says that it has ended. So no way of ending, and no crash, can skip the call.
"""

import asyncio
import contextlib
import logging
from datetime import timedelta
from functools import partial

import httpx

from service.addresses import allowed, shown
from service.api.status import status_document
from service.errors import ApiError
from service.jobs.periodic import periodically
from service.settings import Settings
from service.storage.backend import Backend
from service.storage.tables import Job, now

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 10
_CLAIM = timedelta(seconds=2 * _ANSWER_SECONDS)
"""After this, a call whose process died is made again."""
_LONGEST_PAUSE_SECONDS = 3600
_AT_ONCE = 32
_MOST_REDIRECTS = 5
_REDIRECTS_THAT_POST = (307, 308)


def admit_callback(settings: Settings, url: str | None) -> None:
    """Raise `url-not-allowed` for a `callback_url` that this service would not call."""
    if url and not allowed(url, settings.callbacks):
        detail = (
            f"The callback_url {shown(url)} may not be called."
            " Ask the operator to add its prefix to CUBEFUSE_CALLBACKS."
        )
        raise ApiError("url-not-allowed", detail)


def run_callbacks(backend: Backend) -> contextlib.AbstractContextManager[None]:
    """Make the calls that fall due while the block lasts. Any number of processes may."""
    if not backend.settings.callbacks:
        return contextlib.nullcontext()
    return periodically(partial(_call_all_due, backend), _POLL_SECONDS)


def _call_all_due(backend: Backend) -> None:
    while jobs := backend.records.claim_callbacks(_AT_ONCE, now() + _CLAIM):
        for job, fault in zip(jobs, asyncio.run(_call_each(backend, jobs)), strict=True):
            _record(backend, job, fault)


async def _call_each(backend: Backend, jobs: list[Job]) -> list[str | None]:
    async with httpx.AsyncClient(timeout=None) as http:
        return await asyncio.gather(*(_call(backend, http, job) for job in jobs))


async def _call(backend: Backend, http: httpx.AsyncClient, job: Job) -> str | None:
    """Give the fault, or None if the receiver took the call."""
    document = status_document(job, backend.settings).model_dump(mode="json")
    url = job.callback_url or ""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            for _ in range(1 + _MOST_REDIRECTS):
                if not allowed(url, backend.settings.callbacks):
                    return f"{shown(url)} is outside CUBEFUSE_CALLBACKS"
                http.cookies.clear()  # one job's receiver sets none for another's
                async with http.stream("POST", url, json=document) as reply:  # the body is unread
                    if not (reply.next_request and reply.status_code in _REDIRECTS_THAT_POST):
                        return None if reply.is_success else f"status {reply.status_code}"
                    url = str(reply.next_request.url)
    except Exception as error:  # whatever one address causes must not hold up the others
        return type(error).__name__  # its text may hold the address's secrets
    return "too many redirects"


def _record(backend: Backend, job: Job, fault: str | None) -> None:
    failures, due = (job.callback_failures or 0) + bool(fault), None
    fields = {"job_id": job.id, "fault": fault, "failures": failures}
    if fault and failures < backend.settings.callback_attempts:
        due = now() + timedelta(seconds=min(2 ** (failures - 1), _LONGEST_PAUSE_SECONDS))
    backend.records.schedule_callback(job.id, due, failures)
    if due:
        logger.warning("Callback failed, and will be tried again", extra=fields)
    elif fault:
        logger.error("Callback given up", extra=fields)
    else:
        logger.info("Callback delivered", extra={"job_id": job.id})
