"""The durable order of a job's tasks. DBOS replays these after a crash, past finished steps."""

import threading
from collections.abc import Callable

from dbos import DBOS, SetEnqueueOptions, WorkflowStatus, error

from schemas.problem import Problem
from service.jobs.fetcher import Fetched, Fetcher
from service.jobs.queues import (
    FETCHING_WORKFLOW,
    LARGE_JOB_QUEUE,
    LARGE_JOB_WORKFLOW,
    TASK_QUEUE,
    TASK_WORKFLOW,
    wake,
)
from service.jobs.runner import Runner
from service.jobs.takeover import Takeover

_ATTEMPTS = 3
_WORKER_DEATHS = 10
_POSTPONED_BEATS = 6
_POLL_SECONDS = 0.1
_FREEING_SECONDS = 0.015
"""About how long after its end a task still holds its slot."""
_UNFINISHED = ("ENQUEUED", "PENDING")
_CRASHED = Problem.of(
    "job-crashed",
    "The job stopped unexpectedly each time it was tried, most likely for lack of memory."
    " Ask for a smaller output.bbox, or ask the operator, whose log has the cause.",
)


def register_workflows(runner: Runner, fetcher: Fetcher, takeover: Takeover) -> None:
    """Declare the workflows and their steps, which must precede `DBOS.launch`.

    Their names and arguments are stored in the database, and an upgrade must keep them.
    """

    def status_of(workflow_id: str) -> WorkflowStatus | None:
        return runner.retry.on_outage(DBOS.get_workflow_status, workflow_id)

    def enqueue_later(workflow: Callable[..., None], job_id: str, *more: object) -> None:
        delay = _POSTPONED_BEATS * runner.settings.heartbeat_seconds
        with SetEnqueueOptions(queue_partition_key=job_id, delay_seconds=delay):
            DBOS.enqueue_workflow(TASK_QUEUE, workflow, job_id, *more)

    def fail_if_deadly(job_id: str) -> None:
        # DBOS's own bound on recoveries would end the workflow and leave the job running.
        workflow = status_of(DBOS.workflow_id or job_id)
        if workflow and (workflow.recovery_attempts or 0) > _WORKER_DEATHS:
            runner.fail(job_id, _CRASHED)

    @DBOS.step(name="attempt", retries_allowed=True, max_attempts=_ATTEMPTS)
    def attempt(job_id: str, tiles: list[int] | None) -> bool:
        fail_if_deadly(job_id)
        return runner.run(job_id, tiles)

    @DBOS.step(name="give-up", retries_allowed=True)
    def give_up(job_id: str) -> None:
        runner.fail(job_id, _CRASHED)

    @DBOS.workflow(name=TASK_WORKFLOW, max_recovery_attempts=None)
    def task(job_id: str, tiles: list[int] | None) -> None:
        with takeover.running():
            try:
                # The last task makes whatever the others left, so only it must come again.
                if attempt(job_id, tiles) and tiles is None:
                    enqueue_later(task, job_id, None)
            except error.DBOSMaxStepRetriesExceeded:
                give_up(job_id)
        threading.Timer(_FREEING_SECONDS, wake, [TASK_QUEUE]).start()

    @DBOS.step(name="await-task", retries_allowed=True)
    def await_task(job_id: str, task_id: str) -> bool:
        # A handle's get_result cannot be interrupted, and would keep the process from exiting.
        while (state := status_of(task_id)) and state.status in _UNFINISHED:
            runner.retry.sleep(_POLL_SECONDS)
        return runner.is_running(job_id)

    @DBOS.workflow(name=LARGE_JOB_WORKFLOW, max_recovery_attempts=None)
    def large_job(job_id: str, tile_count: int, tiles_per_task: int) -> None:
        def enqueue_task(tiles: list[int] | None) -> str:
            with SetEnqueueOptions(queue_partition_key=job_id):
                handle = DBOS.enqueue_workflow(TASK_QUEUE, task, job_id, tiles)
            wake(TASK_QUEUE)
            return handle.workflow_id

        tiles = list(range(tile_count))
        with takeover.running():
            if await_task(job_id, enqueue_task([])):
                batches = [
                    enqueue_task(tiles[i : i + tiles_per_task]) for i in tiles[::tiles_per_task]
                ]
                if all(await_task(job_id, batch) for batch in batches):
                    enqueue_task(None)

    @DBOS.step(name="fetch", retries_allowed=True, max_attempts=_ATTEMPTS)
    def fetch(job_id: str) -> Fetched:
        fail_if_deadly(job_id)
        return fetcher.run(job_id)

    @DBOS.workflow(name=FETCHING_WORKFLOW, max_recovery_attempts=None)
    def fetching_job(job_id: str) -> None:
        # A small job goes on in the same slot, so that fetched inputs do not pile up in a queue.
        with takeover.running():
            try:
                match fetch(job_id):
                    case (tile_count, share) if tile_count > share:
                        DBOS.enqueue_workflow(LARGE_JOB_QUEUE, large_job, job_id, tile_count, share)
                    case (_, _):
                        if attempt(job_id, None):
                            enqueue_later(task, job_id, None)
                    case "postponed":
                        enqueue_later(fetching_job, job_id)
            except error.DBOSMaxStepRetriesExceeded:
                give_up(job_id)
