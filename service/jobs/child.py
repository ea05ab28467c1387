"""Running a task in processes of its own, which can be killed and can crash alone."""

import multiprocessing
import os
import time
from collections.abc import Callable

import psutil

from schemas.problem import Problem
from service.errors import problem_for
from service.jobs.task import Task

Advance = tuple[float, str]
"""How much of a task is done, and what it does now."""

_WATCH_SECONDS = 0.1
# A child is short-lived, so glibc should reuse its freed arrays, and fault in few new pages.
_MALLOC = (
    f"mmap_threshold={32 * 2**20}",
    f"trim_threshold={256 * 2**20}",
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


def run_in_child(
    task: Task, watch: Callable[[Advance | None], None], memory_limit: int | None
) -> Problem | None:
    """Perform a task in new processes, and return its problem, or None on success.

    `watch` is called at short intervals with any new progress. If it raises, they are killed.
    """
    receiver, sender = _context.Pipe(duplex=False)
    child = _context.Process(target=task.perform, args=(sender,), daemon=True)
    with sender:
        child.start()
    children = [child]
    try:
        for _ in range(task.team.size - 1):
            (assistant := _context.Process(target=task.assist, daemon=True)).start()
            children.append(assistant)
        while True:
            latest, deadline = None, time.monotonic() + _WATCH_SECONDS
            while (left := deadline - time.monotonic()) > 0 and receiver.poll(left):
                message: Advance | Problem | None = receiver.recv()
                if not isinstance(message, tuple):
                    return message
                latest = message
            watch(latest)
            if memory_limit and sum(_own_memory(each.pid) for each in children) > memory_limit:
                return problem_for(MemoryError())
    except EOFError:
        child.join()
        raise ChildDied(f"exit code {child.exitcode}") from None
    finally:
        for each in children:
            each.kill()
        for each in children:
            each.join()
        receiver.close()


def _own_memory(pid: int | None) -> int:
    """Without mapped files, which the kernel can drop."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.NoSuchProcess:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
