"""Running tasks in processes of their own, which can be killed and can crash alone."""

import contextlib
import multiprocessing
import os
import threading
import time
from collections.abc import Callable

import psutil

from schemas.problem import Problem
from service.errors import problem_for
from service.jobs.task import Task, serve

Advance = tuple[float, str]
"""How much of a task is done, and what it does now."""

_WATCH_SECONDS = 0.1
_LAST_WORDS_SECONDS = 0.02
# Glibc should reuse a child's freed arrays, so that it faults in few new pages.
_MALLOC = (
    "mmap_max=0",
    f"trim_threshold={384 * 2**20}",
    f"top_pad={16 * 2**20}",
    "arena_max=1",
    "hugetlb=1",
)
_context = multiprocessing.get_context("forkserver")


class ChildDied(Exception):
    """The process ended without an answer: it crashed, or the kernel killed it.

    DBOS pickles this into the record of a failed step, so it must keep its name and module.
    """


def warm_up() -> None:
    """Start the fork server and wait for its imports, so that no job has to."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or it would import from the current directory
    os.environ.setdefault("GLIBC_TUNABLES", ":".join(f"glibc.malloc.{each}" for each in _MALLOC))
    _context.set_forkserver_preload(["service.jobs.preload"])
    child = _context.Process(target=os.getpid)
    child.start()
    child.join()


class _Child:
    """A process that calls each piece of work that it is sent with its end of the pipe."""

    def __init__(self, owner: str) -> None:
        self.owner = owner
        self.pipe, theirs = _context.Pipe()
        self.process = _context.Process(target=serve, args=(theirs,), daemon=True)
        with theirs:
            self.process.start()

    def memory(self) -> int:
        """Without mapped files, which the kernel can drop."""
        try:
            memory = psutil.Process(self.process.pid).memory_info()
        except psutil.NoSuchProcess:
            return 0
        return int(memory.rss - getattr(memory, "shared", 0))

    def has_ended_its_work(self) -> bool:
        with contextlib.suppress(EOFError, OSError):
            return self.pipe.poll(_LAST_WORDS_SECONDS) and self.pipe.recv() is None
        return False

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Children:
    """A worker's numerics processes.

    After a success they stay for `warm_seconds`, since a new one spends up to half a second on
    faulting in its memory. They then serve the same owner only, whose pixels they may still hold.
    """

    def __init__(self, warm_seconds: float, memory_limit: int | None) -> None:
        # What an earlier task left in the heap must not count against a limit.
        self._warm_seconds, self._memory_limit = 0 if memory_limit else warm_seconds, memory_limit
        self._idle: dict[_Child, threading.Timer] = {}
        self._lock = threading.Lock()

    def run(
        self, task: Task, owner: str, watch: Callable[[Advance | None], None]
    ) -> Problem | None:
        """Perform a task, and return its problem, or None on success.

        `watch` is called at short intervals with any new progress. If it raises, the task's
        processes are killed.
        """
        team: list[_Child] = []
        try:
            for work in (task.perform, *[task.assist] * (task.team.size - 1)):
                team.append(self._take(owner))
                with contextlib.suppress(BrokenPipeError):  # it died just now
                    team[-1].pipe.send(work)
            problem = self._follow(team, watch)
            if problem is None and self._warm_seconds:
                for child in [team[0], *filter(_Child.has_ended_its_work, team[1:])]:
                    team.remove(child)
                    self._keep(child)
            return problem
        finally:
            for child in team:
                child.end()

    def _follow(
        self, team: list[_Child], watch: Callable[[Advance | None], None]
    ) -> Problem | None:
        leader = team[0]
        while True:
            latest, deadline = None, time.monotonic() + _WATCH_SECONDS
            while (left := deadline - time.monotonic()) > 0 and leader.pipe.poll(left):
                try:
                    message: Advance | Problem | None = leader.pipe.recv()
                except (EOFError, ConnectionResetError):
                    leader.process.join()
                    raise ChildDied(f"exit code {leader.process.exitcode}") from None
                if not isinstance(message, tuple):
                    return message
                latest = message
            watch(latest)
            if self._memory_limit and sum(child.memory() for child in team) > self._memory_limit:
                return problem_for(MemoryError())

    def _take(self, owner: str) -> _Child:
        while child := self._withdraw():
            if child.owner == owner and child.process.is_alive():
                return child
            child.end()
        return _Child(owner)

    def _keep(self, child: _Child) -> None:
        def retire() -> None:
            if self._withdraw(child):
                child.end()

        timer = threading.Timer(self._warm_seconds, retire)
        timer.daemon = True
        with self._lock:
            self._idle[child] = timer
            timer.start()

    def _withdraw(self, child: _Child | None = None) -> _Child | None:
        """Take this child from the idle ones, or by default the oldest. None if it is not there."""
        with self._lock:
            child = child or next(iter(self._idle), None)
            if child not in self._idle:
                return None
            self._idle.pop(child).cancel()
            return child
