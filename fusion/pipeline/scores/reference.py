"""The result against a reference, over every pixel that both have."""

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

_SIDE = 192


def against_reference(mosaic: Mosaic, scene: Scene, reference: Layer, live: Mask) -> Comparison:
    """Score the result and cubic upsampling in the live bands, block by block."""
    reference, unit = divided(reference, scene.hsi_unit), np.float32(scene.hsi_unit)
    shape, corner = mosaic.output.shape, mosaic.output.corner
    bands, cores = np.flatnonzero(live), list(Window.whole(shape).blocks(_SIDE))

    def truth(window: Window) -> Array:
        top, left = (a - int(b) for a, b in zip(corner, reference.origin, strict=True))
        return read_padded(reference, window.move((top, left)))[bands]

    def extremes(core: Window) -> list[Array]:
        image = truth(core)
        return [extreme.reduce(image, axis=(1, 2)) for extreme in (np.fmin, np.fmax)]

    def tallies(core: Window) -> list[Tally]:
        window = core.grow((MARGIN, MARGIN)).intersect(Window.whole(shape))
        cubic = scene.hsi_patch(window.move(corner), scene.nominal_response).upsampled(bands)
        images, true = (mosaic.fused(bands, window) / unit, cubic), truth(window)
        return [Tally.of(true, image, core.relative_to(window), spans) for image in images]

    lows, highs = zip(*parallel_map(extremes, cores), strict=True)
    spans = np.fmax.reduce(highs) - np.fmin.reduce(lows)
    fused, cubic = (
        reduce(operator.add, t) for t in zip(*parallel_map(tallies, cores), strict=True)
    )
    return compare(fused.on_bands(live), cubic.on_bands(live), scene.hsi.pixel_size, scene.hsi_unit)
