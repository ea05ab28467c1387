"""The result against a reference, over every pixel that both have."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from fusion.metrics import MARGIN, Comparison, Tally, compare
from fusion.numerics.statistics import band_ends
from fusion.numerics.windows import Window
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.workspace import Workspace
from fusion.raster.placement import Layer
from fusion.scene.scene import Scene, read_padded
from fusion.scene.units import divided
from fusion.types import Array, Mask

_SIDE, _STRIPS = 256, 4
"""Files are often tiled in such blocks. Each is scored in strips, which bounds the memory."""
_SAMPLED_SHARE = 0.1
_LARGE = 800 * 800
"""With more pixels in both images, SSIM and UIQI come from an even tenth of the windows."""


@dataclass(frozen=True)
class Reference:
    """The truth on the window `output`, which is read block by block by a workspace's team."""

    layer: Layer
    scene: Scene
    output: Window
    workspace: Workspace

    def spans(self) -> Array:
        """Each band's range of values."""

        def extremes(block: Window) -> Array:
            return np.concatenate([band_ends(self._truth(strip)) for strip in _strips(block)])

        ends = np.concatenate(self.workspace.map("range", extremes, self._blocks))[..., 0, 0]
        return np.asarray(np.fmax.reduce(ends) - np.fmin.reduce(ends))

    def compared(self, mosaic: Mosaic, live: Mask) -> Comparison:
        """Score the result and cubic upsampling, in the live bands."""
        tally = partial(self._tallies, mosaic, np.flatnonzero(live), self.spans()[live])
        fused, cubic = _totals(self.workspace.map("score", tally, self._blocks))
        ratio, unit = self.scene.hsi.pixel_size, self.scene.hsi_unit
        return compare(fused.on_bands(live), cubic.on_bands(live), ratio, unit)

    @property
    def _blocks(self) -> list[Window]:
        return list(Window.whole(self.output.shape).blocks(_SIDE))

    def _truth(self, window: Window) -> Array:
        top, left = (a - int(b) for a, b in zip(self.output.corner, self.layer.origin, strict=True))
        return read_padded(divided(self.layer, self.scene.hsi_unit), window.move((top, left)))

    def _tallies(self, mosaic: Mosaic, bands: Array, spans: Array, block: Window) -> list[Tally]:
        scene, whole, corner = self.scene, Window.whole(self.output.shape), self.output.corner
        sparse = min(math.prod(whole.shape), math.prod(self.layer.shape)) > _LARGE
        # A sample of the windows needs no margin, which would reach into more of the file's blocks.
        margin = (0, 0) if sparse else (MARGIN, MARGIN)
        hsi = scene.hsi_patch(
            block.grow(margin).intersect(whole).move(corner), scene.nominal_response
        )
        parts = []
        for core in _strips(block):
            window = core.grow(margin).intersect(whole)
            truth, fused = self._truth(window), mosaic.fused(bands, window)
            if scene.hsi_unit != 1:
                fused /= np.float32(scene.hsi_unit)
            images = fused, hsi.around(window.move(corner)).upsampled(bands)
            centres = _sample(core).relative_to(window) if sparse else None
            truth = truth if len(truth) == len(bands) else truth[bands]
            parts.append(Tally.each(truth, images, core.relative_to(window), spans, centres))
        return _totals(parts)


def _strips(block: Window) -> list[Window]:
    height, (top, left) = _SIDE // _STRIPS, block.corner
    first = Window.whole((height, _SIDE)).move((top, left))
    return [first.move((down, 0)).intersect(block) for down in range(0, block.shape[0], height)]


def _sample(strip: Window) -> Window:
    """The middle of one strip in each block, at another height in the block beside it."""
    row, column = strip.rows.start * _STRIPS // _SIDE, strip.columns.start // _SIDE
    rows = 0 if (row + column) % _STRIPS else round(_SAMPLED_SHARE * _SIDE)
    return strip.middle(rows, _SIDE)


def _totals(parts: Sequence[Sequence[Tally]]) -> list[Tally]:
    return [reduce(operator.add, column) for column in zip(*parts, strict=True)]
