"""A job's first step when it names inputs by address: fetch them, and plan the job."""

import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

import tenacity

from fusion.errors import FusionError
from fusion.spec import Spec
from service.errors import ApiError, problem_for
from service.jobs.accept import plan_files
from service.jobs.files import JobFiles
from service.jobs.queues import tiles_per_task
from service.jobs.retry import OUTAGES, is_disk_full
from service.jobs.runner import DISK_UNWRITABLE, INPUTS_UNSEEN, Runner
from service.jobs.sources import download, sources_of
from service.logs import log_context
from service.storage.backend import Backend
from service.storage.disk import is_unwritable
from service.storage.names import NAMES
from service.storage.remote import SourceUnavailable
from service.storage.tables import Job

logger = logging.getLogger(__name__)

T = TypeVar("T")
Fetched = tuple[int, int] | Literal["ended", "postponed"]
"""If the job goes on: its count of tiles, and how many of them a task takes."""

_ATTEMPTS = 7
"""With the waits between them, a source may be away for a minute."""
_WATCH_SECONDS = 1


class Fetcher:
    """Stores each source as a whole input file, so that a second run fetches only the rest."""

    def __init__(self, backend: Backend, runner: Runner) -> None:
        self._backend = backend
        self._runner = runner
        self._retry = runner.retry

    def run(self, job_id: str) -> Fetched:
        """Fetch and plan. A fault of the sources fails the job, and one of this worker does not."""
        try:
            with log_context(job_id=job_id):
                return self._retry.on_full_disk(self._retry.on_outage, self._attempt, job_id)
        except (ApiError, FusionError, OSError) as error:
            if is_unwritable(error):
                self._runner.postpone(job_id, DISK_UNWRITABLE)
                return "postponed"
            if isinstance(error, OSError) and not is_disk_full(error):
                raise
            self._runner.fail(job_id, problem_for(error))
            return "ended"

    def _attempt(self, job_id: str) -> Fetched:
        backend, inputs = self._backend, JobFiles(job_id).inputs
        if (job := backend.records.start(job_id)) is None:
            raise _ended()
        stored_inputs = partial(self._transfer, partial(backend.storage.fetch, inputs))
        spec, folder = Spec.model_validate_json(job.spec), stored_inputs()
        if not (folder / NAMES).exists():  # every accepted job has it
            self._runner.postpone(job_id, INPUTS_UNSEEN)
            return "postponed"
        sources, used = sources_of(spec), 0
        for number, (name, url) in enumerate(sources.items(), 1):
            if (folder / name).exists():
                used += (folder / name).stat().st_size
            else:
                backend.records.advance(job_id, 0, f"Fetching file {number} of {len(sources)}")
                used += self._store(job_id, name, url, used)
        tiles = plan_files(backend, spec, stored_inputs()).tiles
        backend.records.plan(job_id, tiles)
        logger.info("Sources fetched", extra={"bytes": used, "tiles": tiles})
        return tiles, tiles_per_task(backend, tiles, spec)

    def _store(self, job_id: str, name: str, url: str, used: int) -> int:
        storage, watch = self._backend.storage, self._watcher(job_id)

        def before_attempt(_: tenacity.RetryCallState) -> None:
            self._retry.on_outage(storage.check)  # a source may lie in the same store
            watch()

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(SourceUnavailable),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=tenacity.wait_exponential(),
            sleep=self._retry.sleep,
            before=before_attempt,
            before_sleep=tenacity.before_sleep_log(logger, logging.WARNING),
            reraise=True,
        )
        with storage.staging() as staged:
            size = retrying(download, self._backend, url, staged / name, used, watch)
            self._transfer(partial(storage.adopt, staged, JobFiles(job_id).inputs))
        return size

    def _transfer(self, transfer: Callable[[], T]) -> T:
        return self._retry.on_failed_transfer(transfer, self._backend.storage.check_writes)

    def _watcher(self, job_id: str) -> Callable[[], None]:
        """Make a check that raises once the worker stops, or soon after the job has ended."""
        due = 0.0

        def watch() -> None:
            nonlocal due
            self._retry.sleep(0)
            if time.monotonic() >= due:
                due = time.monotonic() + _WATCH_SECONDS
                with contextlib.suppress(*OUTAGES):  # a download needs no database
                    job = self._backend.records.find(Job, job_id)
                    if job is None or job.status != "running":
                        raise _ended()

        return watch


def _ended() -> ApiError:
    """No client sees this: failing a job that has ended only removes its files."""
    return ApiError("result-unavailable", "The job has ended.")
