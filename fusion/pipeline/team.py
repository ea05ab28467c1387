"""The processes that solve the tiles of one workspace together."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from fusion.numerics.threads import granted_cores

MOST_PROCESSES = 4
"""Each one reads the inputs through a cache of its own. Further cores are used by threads."""


@dataclass(frozen=True)
class Team:
    """By default, one process alone. A larger team must override `claim`."""

    size: int = 1

    @property
    def threads(self) -> int:
        """Each process's share of the cores."""
        return math.ceil(granted_cores() / self.size)

    def claim(self, tile: int, wait: bool) -> AbstractContextManager[bool]:
        """Hold a tile against the others. Unless told to `wait`, give False if one holds it."""
        return nullcontext(True)
