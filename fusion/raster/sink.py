"""Writing a large file past the kernel's page cache, for as long as the disk keeps up.

Filling gigabytes of cache can take longer than a fast disk needs for them, and evicts the inputs.
On a slow disk the cache pays, since the job need not wait.
"""

import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from fusion.types import Array

PAGE = 4096
"""Direct writes start and end on multiples of this, in the file and in memory."""
_LARGE_BYTES = 128 * 2**20
"""A smaller file is best left in the cache, for its reader."""
_PIECE_BYTES = 8 * 2**20
_SLOW_BYTES_PER_SECOND, _GRACE_SECONDS = 500e6, 0.1


def page_aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """An empty array that a `Sink` can write directly."""
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    memory = np.empty(size + PAGE, np.uint8)
    return memory[-memory.ctypes.data % PAGE :][:size].view(dtype).reshape(shape)


class Sink(ExitStack):
    """A new file of about `size` bytes, which is closed on leaving the context."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__()
        self._cached = self.enter_context(path.open("wb", buffering=0)).fileno()
        self._direct: int | None = None
        self._lead = _GRACE_SECONDS
        if size >= _LARGE_BYTES and hasattr(os, "O_DIRECT"):
            with suppress(OSError):  # not every file system has it
                self._direct = os.open(path, os.O_WRONLY | os.O_DIRECT)
                self.callback(os.close, self._direct)

    def write(self, data: bytes | memoryview, offset: int) -> None:
        """Put all of `data` at an offset."""
        rest = np.frombuffer(data, np.uint8)
        while len(rest):
            piece = rest[:_PIECE_BYTES]
            written = self._directly(piece, offset) or os.pwrite(self._cached, piece.data, offset)
            rest, offset = rest[written:], offset + written

    def _directly(self, piece: Array, offset: int) -> int:
        """The bytes written, if any. After a refusal, the cache either works or tells the fault."""
        misaligned = (piece.ctypes.data | len(piece) | offset) % PAGE
        if self._direct is None or misaligned or self._lead < 0:
            return 0
        start = time.perf_counter()
        try:
            written = os.pwrite(self._direct, piece.data, offset)
        except OSError:
            self._direct = None
            return 0
        self._lead += written / _SLOW_BYTES_PER_SECOND - (time.perf_counter() - start)
        return written
