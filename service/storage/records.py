"""The queries on jobs, rasters and heartbeats."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, sessionmaker, undefer

from schemas.job import UNFINISHED, Status
from schemas.problem import Problem
from service.errors import ApiError
from service.storage.tables import Heartbeat, Installation, Job, Owned, Raster, now

Row = TypeVar("Row", bound=Owned)

_ID = re.compile("[0-9a-f]{32}")
_LONGEST_SILENCE = timedelta(seconds=30)


def _now_unless_set(moment: InstrumentedAttribute[datetime | None]) -> sa.ColumnElement[datetime]:
    return sa.func.coalesce(moment, sa.literal(now(), moment.type))


class Records:
    """The queries. Each is one transaction, and its rows stay readable afterwards."""

    def __init__(self, engine: sa.Engine) -> None:
        self.transaction = sessionmaker(engine, expire_on_commit=False).begin
        self._is_sqlite = engine.dialect.name == "sqlite"
        self.on_status: Callable[[], object] = lambda: None
        """Called when this process has changed a job's status."""

    def find(self, table: type[Row], row_id: str) -> Row | None:
        """Return a row whoever owns it, or None. Requests use `owned` instead."""
        with self.transaction() as session:
            return session.get(table, row_id)

    def owned(self, table: type[Row], row_id: str, owner: str) -> Row:
        """Return an owner's row, or raise `not-found`, as for another owner's row."""
        row = self.find(table, row_id) if _ID.fullmatch(row_id) else None
        if row is None or row.owner != owner:
            raise ApiError("not-found", f"There is no {table.__name__.lower()} with that id.")
        return row

    def add_raster(self, raster: Raster) -> None:
        """Make a raster known, once its file is in storage."""
        with self.transaction() as session:
            session.add(raster)

    def delete_raster(self, raster_id: str) -> None:
        """Remove a raster's record, if any, and leave its file to the caller."""
        with self.transaction() as session:
            session.execute(sa.delete(Raster).where(Raster.id == raster_id))

    def job_with_key(self, owner: str, key: str) -> Job | None:
        """Return the job that an owner submitted under an idempotency key, if any."""
        with self.transaction() as session:
            return session.scalar(sa.select(Job).filter_by(owner=owner, idempotency_key=key))

    def newest_jobs(
        self,
        owner: str,
        limit: int,
        status: Status | None,
        after: Job | None,
        labels: Iterable[tuple[str, str]],
    ) -> list[Job]:
        """Return one page of an owner's jobs, starting with the next older than `after`."""
        query = sa.select(Job).filter_by(owner=owner).order_by(Job.created.desc(), Job.id.desc())
        if status:
            query = query.filter_by(status=status)
        entries = sa.func.json_each if self._is_sqlite else sa.func.json_each_text
        for key, value in labels:
            label = entries(Job.labels).table_valued("key", "value")
            query = query.where(sa.exists().where(label.c.key == key, label.c.value == value))
        if after:
            query = query.where(sa.tuple_(Job.created, Job.id) < (after.created, after.id))
        with self.transaction() as session:
            return list(session.scalars(query.limit(limit)))

    def count_unfinished(self) -> int:
        """Count the waiting and running jobs of all owners."""
        query = sa.select(sa.func.count()).where(Job.status.in_(UNFINISHED))
        with self.transaction() as session:
            return session.execute(query).scalar_one()

    def unfinished_among(self, job_ids: set[str]) -> set[str]:
        """Return those of these jobs that are waiting or running."""
        query = sa.select(Job.id).where(Job.id.in_(job_ids), Job.status.in_(UNFINISHED))
        with self.transaction() as session:
            return set(session.scalars(query))

    def start(self, job_id: str) -> Job | None:
        """Mark a job as running and give it with its spec, unless it has ended."""
        started = _now_unless_set(Job.started)
        message = sa.case((Job.status == "accepted", "Starting"), else_=Job.message)
        if not self._update(job_id, UNFINISHED, status="running", started=started, message=message):
            return None
        with self.transaction() as session:
            return session.get(Job, job_id, options=[undefer(Job.spec)])

    def advance(self, job_id: str, fraction: float, message: str) -> None:
        """Record a job's progress, which never falls, though tasks report in any order."""
        progress = sa.case((Job.progress < fraction, fraction), else_=Job.progress)
        self._update(job_id, UNFINISHED, progress=progress, message=message)

    def plan(self, job_id: str, tiles: int) -> None:
        """Record the size of a job whose inputs had to be fetched first."""
        self._update(job_id, UNFINISHED, tiles=tiles)

    def succeed(self, job_id: str, unflushed_boot: int | None) -> None:
        """Mark a running job as successful.

        `unflushed_boot` names this boot while the result is not on the disk, and is then None.
        """
        ended = _now_unless_set(Job.finished)
        done = {"status": "successful", "progress": 1, "message": "Done", "finished": ended}
        # A result that is only being flushed may be an earlier version's.
        done["has_uncertainty"] = sa.case(
            (Job.status == "running", True), else_=Job.has_uncertainty
        )
        self._update(job_id, ("running", "successful"), **done, unflushed_boot=unflushed_boot)

    def reopen_unflushed(self, boot: int) -> None:
        """Set running again the jobs that an earlier boot finished but did not flush.

        Their results may have been lost with the power. Their inputs and tasks were kept.
        """
        lost = sa.update(Job).where(Job.status == "successful", Job.unflushed_boot != boot)
        with self.transaction() as session:
            session.execute(lost.values(status="running", message="Resuming", finished=None))

    def fail(self, job_id: str, problem: Problem) -> None:
        """Record why a job failed, unless it has already ended."""
        error, message = problem.model_dump(), problem.detail
        self._update(
            job_id, UNFINISHED, status="failed", error=error, message=message, finished=now()
        )

    def dismiss(self, job_id: str, message: str = "Dismissed") -> None:
        """Mark a job as dismissed, whatever its state. Its worker sees that and stops."""
        kept: tuple[Status, ...] = (*UNFINISHED, "successful", "failed")
        ended = _now_unless_set(Job.finished)
        self._update(job_id, kept, status="dismissed", message=message, finished=ended)

    def claim_callbacks(self, limit: int, until: datetime) -> list[Job]:
        """Return ended jobs whose callback is due, and keep other callers off them for a while."""
        # A result that is not yet flushed may still be lost, and its job run again.
        flushed = (Job.status != "successful") | Job.unflushed_boot.is_(None)
        due = (Job.callback_due <= now()) & Job.status.not_in(UNFINISHED) & flushed
        oldest = sa.select(Job.id).where(due).order_by(Job.callback_due).limit(limit)
        with self.transaction() as session:
            if not (ids := session.scalars(oldest).all()):
                return []
            claim = sa.update(Job).where(Job.id.in_(ids), due).values(callback_due=until)
            return list(session.scalars(claim.returning(Job)))

    def schedule_callback(self, job_id: str, due: datetime | None, failures: int) -> None:
        """Record when to call again, or with None that no call is owed any more."""
        owed = sa.update(Job).where(Job.id == job_id, Job.callback_due.is_not(None))
        with self.transaction() as session:
            session.execute(owed.values(callback_due=due, callback_failures=failures))

    def successes_before(self, moment: datetime) -> list[str]:
        """Return the ids of the successful jobs that ended before a moment."""
        query = sa.select(Job.id).where(Job.status == "successful", Job.finished < moment)
        with self.transaction() as session:
            return list(session.scalars(query))

    def rasters_before(self, moment: datetime) -> list[Raster]:
        """Return every owner's rasters that were uploaded before a moment."""
        with self.transaction() as session:
            return list(session.scalars(sa.select(Raster).where(Raster.created < moment)))

    def installation_id(self) -> str:
        """Return the id that ties a storage to this database."""
        with self.transaction() as session:
            return session.scalars(sa.select(Installation.id)).one()

    def beat(self, worker_id: str) -> None:
        """Record that a worker is alive now, by its own clock."""
        with self.transaction() as session:
            session.merge(Heartbeat(worker_id=worker_id, seen=now()))

    def heartbeats(self) -> dict[str, datetime]:
        """Map each known worker's id to the time of its last heartbeat."""
        with self.transaction() as session:
            return {beat.worker_id: beat.seen for beat in session.scalars(sa.select(Heartbeat))}

    def forget_worker(self, worker_id: str) -> None:
        """Remove a worker's heartbeat, so that the others take over its tasks."""
        with self.transaction() as session:
            session.execute(sa.delete(Heartbeat).where(Heartbeat.worker_id == worker_id))

    def count_live_workers(self) -> int:
        """Count the workers with a heartbeat in the last 30 seconds."""
        return sum(now() - seen < _LONGEST_SILENCE for seen in self.heartbeats().values())

    def _update(self, job_id: str, only_if: tuple[Status, ...], **values: object) -> bool:
        """The condition is what keeps a late worker from reviving a dismissed job."""
        change = sa.update(Job).where(Job.id == job_id, Job.status.in_(only_if)).values(values)
        with self.transaction() as session:
            changed = session.connection().execute(change).rowcount > 0
        if changed and "status" in values:
            self.on_status()
        return changed
