"""From an uploaded request to a queued job. Only the files' headers are read."""

import hashlib
import logging
import uuid
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import IntegrityError, OperationalError

from fusion.pipeline.job import Fusion
from fusion.report import Plan
from fusion.spec import Spec
from service.errors import ApiError
from service.jobs.files import JobFiles, input_name, inputs_in
from service.jobs.queues import enqueue
from service.jobs.sources import admit_sources, download_all, sources_of
from service.storage.backend import Backend
from service.storage.names import read_names, record_names, unpacked_bytes
from service.storage.rasters import link_raster
from service.storage.tables import Job, now

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    """A request whose files have all arrived, and which is not yet a job."""

    owner: str
    spec: Spec
    folder: Path
    """The staged input files."""


def plan(backend: Backend, submission: Submission) -> Plan:
    """Check the files' headers against the spec, and work out what the job would make."""
    _gather(backend, submission)
    download_all(backend, submission.spec, submission.folder)
    planned = plan_files(backend, submission.spec, submission.folder)
    scratch = planned.scratch_bytes + unpacked_bytes(submission.folder)
    return planned.model_copy(update={"scratch_bytes": scratch})


def plan_files(backend: Backend, spec: Spec, folder: Path) -> Plan:
    """Plan a job whose inputs are all in a folder.

    That unpacks its archives, so `scratch_bytes` has only what is still to be written.
    """
    return Fusion(inputs_in(folder), spec, folder, backend.settings.limits).plan


def accept(backend: Backend, submission: Submission, idempotency_key: str | None) -> Job:
    """Keep the inputs and queue a job, or return the job that this key made before."""
    job = Job(
        id=uuid.uuid4().hex,
        owner=submission.owner,
        created=now(),
        idempotency_key=idempotency_key,
        fingerprint=_fingerprint(submission) if idempotency_key else None,
        spec=submission.spec.model_dump_json(exclude_unset=True),
        labels=submission.spec.labels,
        callback_url=submission.spec.callback_url,
        callback_due=now() if submission.spec.callback_url else None,
        status="accepted",
        progress=0,
        message="Waiting for a worker",
    )
    if earlier := _earlier_attempt(backend, job):
        return earlier
    _gather(backend, submission)
    if sources_of(submission.spec):
        job.tiles = 0  # a worker fetches the sources, and plans the job
    else:
        planned = plan_files(backend, submission.spec, submission.folder)
        backend.require_disk(planned.output_bytes + planned.scratch_bytes)
        job.tiles = planned.tiles
    require_queue_room(backend, job.owner, idempotency_key)  # it may have filled during the upload
    files = JobFiles(job.id)
    try:
        backend.storage.adopt(submission.folder, files.inputs)
        enqueue(backend, job, submission.spec)
    except OperationalError:
        raise  # the commit may have gone through; if not, the sweep removes the files
    except Exception as error:
        backend.storage.delete(files.root)
        # Two requests with one key raced, and the other won.
        if isinstance(error, IntegrityError) and (earlier := _earlier_attempt(backend, job)):
            return earlier
        raise
    logger.info("Job accepted", extra={"job_id": job.id, "tiles": job.tiles})
    return job


def require_queue_room(backend: Backend, owner: str, idempotency_key: str | None) -> None:
    """Raise `queue-full` if too many jobs are unfinished.

    A retry needs no room, and must learn of its job even when the queue is full.
    """
    if backend.records.count_unfinished() < backend.settings.max_queued_jobs:
        return
    if not (idempotency_key and backend.records.job_with_key(owner, idempotency_key)):
        detail = "The queue is full. Try again when some jobs have finished."
        raise ApiError("queue-full", detail, {"Retry-After": "30"})


def _gather(backend: Backend, submission: Submission) -> None:
    """Add what the spec names to the staged files: stored rasters, and the names of sources."""
    _link_stored_rasters(backend, submission)
    admit_sources(backend.settings, submission.spec, submission.folder)
    if input_name("hsi", 0) not in read_names(submission.folder):
        detail = "There is no HSI. Send a file part named hsi, or give hsi.urls or hsi.rasters."
        raise ApiError("invalid-request", detail)


def _link_stored_rasters(backend: Backend, submission: Submission) -> None:
    for part, image in (("hsi", submission.spec.hsi), ("msi", submission.spec.msi)):
        raster_ids = image.rasters or []
        if raster_ids and (submission.folder / input_name(part, 0)).exists():
            detail = f"Both a file part {part} and {part}.rasters were sent. Send only one."
            raise ApiError("invalid-request", detail)
        if len(raster_ids) > backend.settings.max_files:
            detail = f"{part}.rasters may name at most {backend.settings.max_files} rasters."
            raise ApiError("too-large", detail)
        names = {}
        for index, raster_id in enumerate(raster_ids):
            link = submission.folder / input_name(part, index)
            names[link] = link_raster(backend, raster_id, submission.owner, link)
        record_names(submission.folder, names)


def _fingerprint(submission: Submission) -> str:
    digest = hashlib.sha256(submission.spec.model_dump_json().encode())
    for path in sorted(submission.folder.glob("[!.]*-*")):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _earlier_attempt(backend: Backend, job: Job) -> Job | None:
    if job.idempotency_key is None:
        return None
    earlier = backend.records.job_with_key(job.owner, job.idempotency_key)
    if earlier and earlier.fingerprint != job.fingerprint:
        detail = "This Idempotency-Key was used with other files or another spec. Use a new key."
        raise ApiError("idempotency-key-reused", detail)
    return earlier
