"""Tiles of the output that overlap, with weights that fade from one to the next."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from fusion.scene.scene import Scene
from fusion.types import Array

_FEATHER = 1.5
"""How far a tile's weight reaches past its core, in HSI pixels."""
_LEAST_CORE = 24
"""In HSI pixels, so that at a large ratio a tile is not mostly halo."""


@dataclass(frozen=True)
class Tile:
    """A part of the output. All its windows are on the fine grid."""

    core: Window
    window: Window
    """Where its weight is positive."""

    def context(self, scene: Scene, spatial: SpatialResponse) -> Window:
        """The window with the halo that the solver needs around it."""
        halo = 0.5 + 1.5 * max(1, *(axis.fwhm for axis in spatial))
        return self.window.grow(scene.in_fine_pixels(halo)).intersect(Window.whole(scene.shape))

    def weight(self) -> Array:
        """Ramps that add up to one with the neighbours', on `window`."""
        rows, columns = map(_ramp, self.core, self.window)
        return np.outer(rows, columns)


def cut_tiles(scene: Scene, output: Window, side: int) -> list[Tile]:
    """Equal tiles of about `side` fine pixels, row by row."""
    feather = scene.in_fine_pixels(_FEATHER)
    axes = []
    for span, least in zip(output, scene.in_fine_pixels(_LEAST_CORE), strict=True):
        count = math.ceil((span.stop - span.start) / max(side, min(least, 2 * side)))
        edges = np.linspace(span.start, span.stop, count + 1).round().astype(int).tolist()
        axes.append([slice(*pair) for pair in pairwise(edges)])
    cores = [Window(*spans) for spans in product(*axes)]
    return [Tile(core, core.grow(feather).intersect(output)) for core in cores]


def _ramp(core: slice, window: slice) -> Array:
    centres = np.arange(window.start, window.stop, dtype=np.float32) + 0.5
    weight = np.ones_like(centres)
    if window.start < core.start:
        weight = np.minimum(weight, (centres - window.start) / (2 * (core.start - window.start)))
    if window.stop > core.stop:
        weight = np.minimum(weight, (window.stop - centres) / (2 * (window.stop - core.stop)))
    return weight
