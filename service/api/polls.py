"""Long polls, which share one question to the database however many they are."""

import asyncio
import contextlib
import time

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from service.storage.records import Records

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.2


class Polls:
    """The requests of one process that wait for jobs to end."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._waiting: dict[asyncio.Future[None], str] = {}
        self._arrived = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None
        self._stopping = False

    async def wait(self, request: Request, job_id: str, seconds: float) -> bool:
        """Wait until a job may have ended, and tell whether the request may go on waiting.

        It may not once the time is up, its client has left or the server is stopping.
        """
        if self._stopping:
            return False
        ended: asyncio.Future[None] = asyncio.Future()
        self._waiting[ended] = job_id
        self._arrived.set()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        left = asyncio.create_task(_departure(request))
        try:
            await asyncio.wait([ended, left], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            return ended.done() and not left.done()
        finally:
            left.cancel()
            self._waiting.pop(ended, None)

    def stop(self) -> None:
        """Let every poll answer now, and each later one at once."""
        self._stopping = True
        self._release(set(self._waiting.values()))

    async def _watch(self) -> None:
        """A job may end on another machine, so ask the database; less often as time passes."""
        newest, loop = time.monotonic(), asyncio.get_running_loop()

        def hurry() -> None:
            with contextlib.suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(self._arrived.set)

        self._records.on_status = hurry
        while self._waiting:
            if self._arrived.is_set():
                newest = time.monotonic()
                self._arrived.clear()
            ended = set(self._waiting.values())
            with contextlib.suppress(Exception):  # each request then asks, and reports the fault
                ended -= await run_in_threadpool(self._records.unfinished_among, ended)
            self._release(ended)
            await asyncio.sleep(_SHORTEST_PAUSE)
            pause = min((time.monotonic() - newest) / 8, _LONGEST_PAUSE)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), pause)

    def _release(self, job_ids: set[str]) -> None:
        for poll, job_id in list(self._waiting.items()):
            if job_id in job_ids:
                del self._waiting[poll]
                poll.set_result(None)


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
