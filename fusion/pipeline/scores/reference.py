"""The result against a reference, over every pixel that both have."""

import math
import operator
from functools import reduce

import numpy as np

from fusion.metrics import MARGIN, Comparison, Tally, compare
from fusion.numerics.threads import parallel_map
from fusion.numerics.windows import Window
from fusion.pipeline.mosaic import Mosaic
from fusion.raster.placement import Layer
from fusion.scene.scene import Scene, read_padded
from fusion.scene.units import divided
from fusion.types import Array, Mask

_SIDE = 128
_LARGE = 800 * 800
"""With more pixels, SSIM and UIQI come from a tenth of the windows, evenly spread."""


def against_reference(mosaic: Mosaic, scene: Scene, reference: Layer, live: Mask) -> Comparison:
    """Score the result and cubic upsampling in the live bands, block by block."""
    reference, unit = divided(reference, scene.hsi_unit), np.float32(scene.hsi_unit)
    shape, corner = mosaic.output.shape, mosaic.output.corner
    bands, cores = np.flatnonzero(live), list(Window.whole(shape).blocks(_SIDE))
    sparse = math.prod(shape) > _LARGE

    def truth(window: Window) -> Array:
        top, left = (a - int(b) for a, b in zip(corner, reference.origin, strict=True))
        image = read_padded(reference, window.move((top, left)))
        return image if live.all() else image[bands]

    def extremes(core: Window) -> list[Array]:
        image = truth(core)
        return [extreme.reduce(image, axis=(1, 2)) for extreme in (np.fmin, np.fmax)]

    def tallies(core: Window) -> list[Tally]:
        # A sample of the windows needs no margin, which would reach into more of the file's blocks.
        window = core.grow((0, 0) if sparse else (MARGIN, MARGIN)).intersect(Window.whole(shape))
        cubic = scene.hsi_patch(window.move(corner), scene.nominal_response).upsampled(bands)
        fused, true, inside = mosaic.fused(bands, window), truth(window), core.relative_to(window)
        images = (fused if unit == 1 else fused / unit, cubic)
        return [Tally.of(true, x, inside, spans, sparse) for x in images]

    lows, highs = zip(*parallel_map(extremes, cores), strict=True)
    spans = np.fmax.reduce(highs) - np.fmin.reduce(lows)
    fused, cubic = (
        reduce(operator.add, t) for t in zip(*parallel_map(tallies, cores), strict=True)
    )
    return compare(fused.on_bands(live), cubic.on_bands(live), scene.hsi.pixel_size, scene.hsi_unit)
