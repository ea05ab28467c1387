"""A folder of checkpoints, each made once by whichever process of a team claims it first."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from fusion.numerics.threads import granted_cores
from fusion.pipeline.checkpoints import load, reserve, save

T = TypeVar("T")
R = TypeVar("R")

MOST_PROCESSES = 4
"""Each one reads the inputs through a cache of its own. Further cores are used by threads."""
_POLL_SECONDS = 0.005
_HEAP_PIECES, _PIECE_BYTES = 8, 16 * 2**20
"""About the memory of one tile, in pieces that malloc keeps once they are freed."""
_MOST_RESERVED = 256 * 2**20


def wait_for(path: Path) -> None:
    """Return once another process has made a file."""
    while not path.exists():
        time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class Team:
    """The processes that share a workspace: by default, one. More must override `claim`."""

    size: int = 1

    def claim(self, name: str, wait: bool) -> AbstractContextManager[bool]:
        """Hold a checkpoint against the others. Give False if one holds it, unless told to wait."""
        return nullcontext(True)


@dataclass(frozen=True)
class Workspace:
    """Checkpoints are named by their files."""

    folder: Path
    team: Team

    def pool(self) -> Executor:
        """Threads for this process's share of the cores."""
        return ThreadPoolExecutor(math.ceil(granted_cores() / self.team.size))

    def has(self, name: str) -> bool:
        """Tell whether a checkpoint is there, and so whole."""
        return (self.folder / name).exists()

    def make(self, work: Mapping[str, Callable[[], object]], pool: Executor) -> None:
        """Save what is missing: first what no other process holds, then any that one has left."""

        def take(name: str, wait: bool = False) -> None:
            with self.team.claim(name, wait) as ours:
                if ours and not self.has(name):
                    save(self.folder / name, work[name]())

        list(pool.map(take, work))
        for name in work:
            take(name, wait=True)

    def map(self, stage: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """The outcome for every item, whoever worked on it."""
        pieces = {f"{stage}-{i}.bin": partial(work, item) for i, item in enumerate(items)}
        with self.pool() as pool:
            self.make(pieces, pool)
        return [deepcopy(load(self.folder / name)) for name in pieces]

    def warm_up(self, names: Sequence[str], size: int, until: str) -> None:
        """Touch the memory for making checkpoints of about this size, `until` another is there.

        On a virtual machine, that first touch can cost a quarter as much as solving the tiles.
        """
        heap = [np.ones(_PIECE_BYTES, np.uint8) for _ in range(_HEAP_PIECES)]
        del heap
        for name in names[: _MOST_RESERVED // size]:
            with self.team.claim(name, wait=False) as ours:
                if not ours or self.has(until):
                    return
                reserve(self.folder / name, size)
