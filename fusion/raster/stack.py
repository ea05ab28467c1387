"""The bands of an image that share one grid, read together from their files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fusion.numerics.windows import Window
from fusion.products.product import Part
from fusion.products.tiles import mosaic
from fusion.raster.file import SAMPLING, Encoding
from fusion.raster.grid import Grid
from fusion.raster.inputs import Limits
from fusion.raster.overrides import stated_encoding
from fusion.raster.placement import Source
from fusion.raster.warp import Reader
from fusion.sensors.spec import ImageSpec
from fusion.types import Array


@dataclass(frozen=True)
class Stack:
    """The bands of an image that share one grid."""

    grid: Grid
    band_indexes: tuple[int, ...]
    files: tuple[tuple[Part, Encoding], ...]

    @property
    def name(self) -> str:
        """What messages call it: the role of its first file."""
        return self.files[0][0].name

    @property
    def source(self) -> Source:
        """The stack in the form that is placed on another grid."""
        return Source(self.name, self.grid, self.band_indexes, self.read)

    def read(self, window: Window) -> Array:
        """Give the physical values of all its files, with their bands in order."""
        parts = [file.read(window, encoding) for file, encoding in self.files]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def quick_to_sample(self) -> bool:
        """Whether a small window costs milliseconds, unlike JPEG 2000 and very large blocks."""
        return all(file.quick_to_sample for file, _ in self.files)

    @contextmanager
    def sampling(self, positions: Sequence[int]) -> Iterator[Reader]:
        """Read small windows of the bands at these ascending positions, one stack at a time."""
        with SAMPLING, ExitStack() as opened:
            readers, start = [], 0
            for file, encoding in self.files:
                if own := [p - start for p in positions if 0 <= p - start < len(file.bands)]:
                    readers.append(opened.enter_context(file.sampling(own, encoding)))
                start += len(file.bands)

            @lru_cache(16)
            def read(corner: tuple[int, int], shape: tuple[int, int]) -> Array:
                return np.concatenate([each(Window.whole(shape).move(corner)) for each in readers])

            yield lambda window: read(window.corner, window.shape)


def stacks_of(
    groups: Sequence[Sequence[Part]], spec: ImageSpec, limits: Limits
) -> tuple[Stack, ...]:
    """One stack for each grid, with each group of tiles as one mosaic."""
    stacks: list[Stack] = []
    stop = 0
    for tiles in groups:
        indexes = range(stop, stop := stop + len(tiles[0].bands))
        part, encoding = mosaic([(t, stated_encoding(t, spec, indexes)) for t in tiles], limits)
        at = next((i for i, old in enumerate(stacks) if old.grid.matches(part.grid)), len(stacks))
        if at == len(stacks):
            stacks.append(Stack(part.grid, (), ()))
        stacks[at] = replace(
            stacks[at],
            band_indexes=(*stacks[at].band_indexes, *indexes),
            files=(*stacks[at].files, (part, encoding)),
        )
    return tuple(stacks)
