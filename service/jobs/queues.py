"""How jobs share the workers.

A task is one numerics process. A small job is a single task. A large job is a workflow that
hands out tasks, and waits on a queue of its own so that it holds no slot that they need.
A job with inputs by address starts as a task that fetches them, and only then has a size.
"""

import contextlib
import math

from dbos import DBOS, EnqueueOptions, error

from fusion.methods.base import BaseMethod
from fusion.spec import Spec
from service.storage.backend import Backend
from service.storage.tables import Job

# DBOS resumes only workflows of its own version. Change this only with their order of steps.
WORKFLOW_VERSION = "1"
TASK_QUEUE = "tasks"
LARGE_JOB_QUEUE = "large-jobs"
TASK_WORKFLOW = "task"
LARGE_JOB_WORKFLOW = "large-job"
FETCHING_WORKFLOW = "fetching-job"

# Workers draw from the task queue's partitions at random. Each large job is a partition, and
# the small jobs together are one more, so that neither kind starves the other.
_SMALL_JOBS = "small-jobs"
_SPARE_LARGE_JOBS = 2
"""A worker leads more large jobs than it has slots, so that a long one holds up no other."""
_POLL_SECONDS = 0.1
"""Each look at a queue takes a millisecond from the numerics."""
_FEW_TILES = 4
"""Sharing so few would cost more in transfers than it saves."""


def register_queues(dbos: DBOS, slots: int) -> None:
    """Make this worker take from both queues, and run at most `slots` tasks at a time."""
    # The public register_queue keeps its limits in the database, the same for every worker.
    register = dbos._registry._register_internal_queue
    register(
        TASK_QUEUE,
        worker_concurrency=slots,
        partition_worker_concurrency=slots,
        polling_interval_sec=_POLL_SECONDS,
    )
    register(
        LARGE_JOB_QUEUE,
        worker_concurrency=slots + _SPARE_LARGE_JOBS,
        polling_interval_sec=2 * _POLL_SECONDS,
    )


def wake(queue: str) -> None:
    """If this process has a worker, make it look at a queue now."""
    with contextlib.suppress(error.DBOSException):
        DBOS.wake_queue(queue)


def enqueue(backend: Backend, job: Job, spec: Spec) -> None:
    """Record and enqueue in one transaction, so that neither can happen alone.

    A job without tiles has yet to fetch its inputs.
    """
    share = tiles_per_task(backend, job.tiles, spec)
    options = EnqueueOptions(
        workflow_name=LARGE_JOB_WORKFLOW,
        queue_name=LARGE_JOB_QUEUE,
        workflow_id=job.id,
        app_version=WORKFLOW_VERSION,
    )
    with backend.records.transaction() as session:
        session.add(job)
        session.flush()
        if job.tiles > share:
            backend.queues.enqueue_in_transaction(session, options, job.id, job.tiles, share)
        else:
            options["workflow_name"] = TASK_WORKFLOW if job.tiles else FETCHING_WORKFLOW
            options["queue_name"] = TASK_QUEUE
            options["queue_partition_key"] = _SMALL_JOBS
            arguments = (job.id, None) if job.tiles else (job.id,)
            backend.queues.enqueue_in_transaction(session, options, *arguments)
    wake(options["queue_name"])


def tiles_per_task(backend: Backend, tiles: int, spec: Spec) -> int:
    """Choose how many tiles a task takes: few enough that every worker gets a share."""
    workers = max(backend.records.count_live_workers(), 1) if tiles > _FEW_TILES else 1
    small_per_usual = (BaseMethod.tile_side // spec.method.tile_side) ** 2
    return min(
        backend.settings.tiles_per_task * max(small_per_usual, 1), math.ceil(tiles / workers)
    )
