"""Writing a large upload, with a second core finding the page cache for it."""

import io
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

_STRIPE = 4 * 2**20
_NEAREST, _FARTHEST = 2 * _STRIPE, 8 * _STRIPE
"""How far ahead of the writer the cache is filled."""


class IncomingFile(io.BufferedWriter):
    """A new file that is written from start to end.

    On a virtual machine, first touching a page costs several times as much as filling it. Reading
    ahead in the file's unwritten part touches them without holding up the writer.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._pool = ThreadPoolExecutor(1)
        self._ahead = 0
        self._reading: list[Future[None]] = []

    def write(self, data: bytes | memoryview) -> int:  # type: ignore[override]
        """Append all of the data."""
        written, end = super().write(data), self.tell()
        self._reading = [stripe for stripe in self._reading if not stripe.done()]
        start = max(self._ahead, end - end % _STRIPE + _NEAREST)
        busy = len(self._reading) > 1 or start > end + _FARTHEST
        if end > _NEAREST and not busy and hasattr(os, "posix_fadvise"):
            self._ahead = start + _STRIPE
            os.ftruncate(self.fileno(), self._ahead)
            advice = self.fileno(), start, _STRIPE, os.POSIX_FADV_WILLNEED
            self._reading.append(self._pool.submit(os.posix_fadvise, *advice))
        return written

    def close(self) -> None:
        """End the file where the data did."""
        self._pool.shutdown()
        try:
            if self._ahead and not self.closed:
                self.truncate()
        finally:
            super().close()
