"""A task's processes: one leads, and the others solve and score beside it.

Threads would wait for the GIL a fifth of the time. An assistant may fail or die at any moment,
since its claim then ends, and the leader makes what is missing.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fusion.pipeline.workspace import Team
from service.storage.disk import locked


@dataclass(frozen=True)
class ProcessTeam(Team):
    """Claims are locks on files in `folder`, which the leader makes once the inputs are open."""

    folder: Path = field(kw_only=True)

    @contextlib.contextmanager
    def claim(self, name: str, wait: bool) -> Iterator[bool]:
        """Hold a checkpoint against the others. Give False if one holds it, unless told to wait."""
        (file := self.folder / name).touch()
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(locked(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)))
                ours = True
            except BlockingIOError:
                ours = False
            yield ours
