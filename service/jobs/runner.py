"""One task, from the job's record and files to its new record and files."""

import contextlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from fusion.numerics.threads import granted_cores
from fusion.pipeline.files import MODEL_FILE, tile_file
from fusion.pipeline.workspace import MOST_PROCESSES
from schemas.job import Status
from schemas.problem import Problem
from service.errors import ApiError, disk_full, problem_for
from service.jobs.child import Advance, Children
from service.jobs.files import JobFiles, inputs_in
from service.jobs.retry import OUTAGES, RetryPolicy, TransferFailed, is_disk_full
from service.jobs.task import Task
from service.jobs.team import ProcessTeam
from service.logs import log_context
from service.storage.backend import Backend
from service.storage.disk import BOOT, is_unwritable
from service.storage.tables import Job

logger = logging.getLogger(__name__)

T = TypeVar("T")

INPUTS_UNSEEN = "Waiting for a worker that can see the inputs"
DISK_UNWRITABLE = "Waiting for a worker that can write to its disk"


class _JobEnded(Exception):
    """The job was dismissed, or another of its tasks failed."""


class _InputsUnseen(Exception):
    """This worker finds no files of the job, though they were there when it was accepted."""


class Runner:
    """Fetches a task's files, runs it in a child process, and stores what it made."""

    def __init__(self, backend: Backend, retry: RetryPolicy) -> None:
        self.records = backend.records
        self.storage = backend.storage
        self.settings = backend.settings
        self.retry = retry
        self._retrying = retry.on_outage
        self._children = Children(self.settings.warm_seconds, self.settings.max_task_memory_bytes)

    def run(self, job_id: str, tiles: list[int] | None) -> bool:
        """Perform a `Task` with these tiles, unless the job has ended.

        Return True if it must be postponed, for a fault of this worker's storage.
        """
        try:
            with log_context(job_id=job_id):
                logger.info("Task started", extra={"tiles": tiles})
                self.retry.on_full_disk(self._attempt, job_id, tiles)
        except _JobEnded:
            pass
        except _InputsUnseen:
            return self.postpone(job_id, INPUTS_UNSEEN)
        except (OSError, ApiError) as error:
            if is_unwritable(error):
                return self.postpone(job_id, DISK_UNWRITABLE)
            if not (is_disk_full(error) or isinstance(error, TransferFailed)):
                raise
            self._retrying(self.records.fail, job_id, problem_for(error))
        self._clean_up(job_id)
        return False

    def fail(self, job_id: str, problem: Problem) -> None:
        """End a job with this problem and remove its files, unless it has succeeded."""
        self._retrying(self.records.fail, job_id, problem)
        self._clean_up(job_id)

    def is_running(self, job_id: str) -> bool:
        """Tell whether a job still wants work, waiting out any outage of the database."""
        return self._retrying(self._status, job_id) == "running"

    def _attempt(self, job_id: str, tiles: list[int] | None) -> None:
        if (job := self._retrying(self.records.start, job_id)) is None:
            return
        with self.storage.staging() as staged:
            task = self._transfer(job_id, partial(self._prepare, job, tiles, staged))
            watch = partial(self._watch, job_id)
            problem = self._children.run(task, job.owner, watch)
            if problem is None:
                self._keep(job_id, task)
            elif problem.code != "insufficient-storage":
                staged.touch()  # raises if the cause is a volume that has turned read-only
                self._retrying(self.records.fail, job_id, problem)
            else:
                self._watch(job_id, (0, "Waiting for free disk"))
                raise disk_full()

    def _prepare(self, job: Job, tiles: list[int] | None, staged: Path) -> Task:
        """A task writes only to its own folder, so one that is cut short leaves no trace."""
        files = JobFiles(job.id)
        inputs = inputs_in(self.storage.fetch(files.inputs))
        if not inputs.hsi:
            raise _InputsUnseen
        earlier = self.storage.fetch(files.workspace, None if tiles is None else [MODEL_FILE])
        workspace, result = staged / "workspace", staged / "result"
        workspace.mkdir()
        result.mkdir()
        for file in earlier.glob("*"):
            (workspace / file.name).symlink_to(file)
        mine = range(job.tiles) if tiles is None else tiles
        scores = tiles is None and bool(inputs.reference)
        pieces = sum(scores or not (workspace / tile_file(index)).exists() for index in mine)
        size = min(max(pieces, 1), granted_cores(), MOST_PROCESSES)
        team = ProcessTeam(size, folder=staged / "claims")
        return Task(job.id, inputs, job.spec, self.settings.limits, workspace, result, tiles, team)

    def _keep(self, job_id: str, task: Task) -> None:
        files = JobFiles(job_id)
        if not self.is_running(job_id):
            return  # a worker that was taken for dead must not replace a finished result
        if task.tiles is None:
            # The client need not wait for the disk, which can take longer than the job.
            adopt = partial(self.storage.adopt, task.result, files.result, durable=False)
            self._transfer(job_id, adopt)
            self._retrying(self.records.succeed, job_id, None if self.storage.is_cache else BOOT)
        else:
            self._transfer(job_id, partial(self.storage.adopt, task.workspace, files.workspace))

    def _transfer(self, job_id: str, transfer: Callable[[], T]) -> T:
        def probe() -> None:
            self._watch(job_id, (0, "Waiting for the object store"))
            self.storage.check_writes()

        return self.retry.on_failed_transfer(transfer, probe)

    def postpone(self, job_id: str, message: str) -> bool:
        """Tell the log and the job's status why this worker leaves the job to another."""
        logger.error("Task postponed: %s", message, extra={"job_id": job_id})
        self._retrying(self.records.advance, job_id, 0, message)
        return True

    def _watch(self, job_id: str, progress: Advance | None) -> None:
        self.retry.sleep(0)
        with contextlib.suppress(*OUTAGES):  # the numerics need no database
            if progress:
                self.records.advance(job_id, *progress)
            if self._status(job_id) != "running":
                raise _JobEnded

    def _status(self, job_id: str) -> Status:
        job = self.records.find(Job, job_id)
        return job.status if job else "dismissed"

    def _clean_up(self, job_id: str) -> None:
        """Whoever made the result, a job keeps its inputs and its task until that is on disk."""
        job = self._retrying(self.records.find, Job, job_id)
        status = job.status if job else "dismissed"
        if job and status == "successful" and job.unflushed_boot:
            self.storage.flush(JobFiles(job_id).result)
            self._retrying(self.records.succeed, job_id, None)
        logger.info("Task ended", extra={"job_id": job_id, "job_status": status})
        self._retrying(JobFiles(job_id).clean_up, self.storage, status)
