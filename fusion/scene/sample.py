"""The bounded part of a scene that everything is learned from."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.errors import FusionError
from fusion.numerics.gaps import occupied_pixels
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.threads import parallel_map
from fusion.numerics.windows import Window
from fusion.scene.patches import PairPatch
from fusion.scene.scene import Scene
from fusion.types import Array

_HSI_PIXELS = 12_000
_FINE_PIXELS = 250_000
_SIDE = 30
"""The side of one patch, in HSI pixels."""
_WIDEST = 400
"""The longest side of one patch, in fine pixels."""
_LEAST_PIXELS = 4
_LEAST_BATCH = 2
"""The fewest patches read together. It decides the sample, so it does not follow the cores."""
_MOST_BUDGETS = 3
"""A scene with several clusters gets a sample for each, up to this many."""


def draw_sample(
    scene: Scene,
    output: Window,
    spatial: SpatialResponse,
    margin: int,
    budgets: int = 1,
    keep_zeros: bool = False,
) -> list[PairPatch]:
    """All of a small scene, or else patches with data that are spread evenly over the output."""
    region = _region(scene, output)
    budget = min(budgets, _MOST_BUDGETS) * min(_HSI_PIXELS, _FINE_PIXELS / scene.hsi.pixel_size**2)
    shape = region.shape
    if math.prod(shape) <= budget * scene.hsi.pixel_size**2 and max(shape) <= 2 * _WIDEST:
        windows = [region]
    else:
        windows = _spread_out(region, scene.in_fine_pixels(_SIDE))

    def read(window: Window) -> PairPatch:
        sensor = scene.hsi_patch(window, spatial, margin)
        if not keep_zeros:  # a spectrum of zeros teaches nothing, even where it is no fill
            sensor.image[:, ~(np.abs(sensor.image) > 0).any(axis=0)] = np.nan
        return scene.patch(sensor)

    patches: list[PairPatch] = []
    found = 0.0
    while windows and found < 0.8 * budget and len(patches) < 4 * budget / _SIDE**2 + 8:
        count = max(_LEAST_BATCH, math.ceil((budget - found) / _SIDE**2))
        batch, windows = windows[:count], windows[count:]
        for patch in parallel_map(read, batch):
            if (pixels := _shared_pixels(patch)) >= _LEAST_PIXELS:
                patches.append(patch)
                found += pixels
    if not patches:
        raise FusionError(
            "no-valid-data",
            f"fewer than {_LEAST_PIXELS} HSI pixels have data in every image; "
            "check the overlap, the nodata values and the masks (non-zero means leave out)",
        )
    return patches


def primed(scene: Scene, patches: Sequence[PairPatch]) -> Scene:
    """The scene, with the next read of each of these patches of the HSI served from them."""
    known = {(s.own.corner, s.own.shape): s.image for s in (p.padded_hsi for p in patches)}

    def read(window: Window) -> Array:
        image = known.pop((window.corner, window.shape), None)
        return scene.hsi.read(window) if image is None else image

    return replace(scene, hsi=replace(scene.hsi, read=read))


def _region(scene: Scene, output: Window) -> Window:
    """A small output still learns from the ground around it."""
    wanted = scene.in_fine_pixels(math.sqrt(_HSI_PIXELS))
    rows, columns = (max(0, (a - b) // 2) for a, b in zip(wanted, output.shape, strict=True))
    overlap = scene.hsi.footprint(Window.whole(scene.shape)) or output
    return overlap.intersect(output.grow((rows, columns)))


def _spread_out(region: Window, side: tuple[int, int]) -> list[Window]:
    """The region cut into cells, each in turn the farthest from all before it."""
    rows, columns = (
        np.linspace(span.start, span.stop, 1 + max(1, size // min(step, _WIDEST))).astype(int)
        for span, size, step in zip(region, region.shape, side, strict=True)
    )
    cells = np.argwhere(np.ones((len(rows) - 1, len(columns) - 1)))
    # Counting the edge as half taken keeps the first choices from all being corners.
    distance = 2.0 * np.minimum(cells + 0.5, cells[-1] + 0.5 - cells).min(axis=1)
    windows = []
    for _ in cells:
        i, j = cell = cells[distance.argmax()]
        distance = np.minimum(distance, np.hypot(*(cells - cell).T))
        windows.append(
            Window(slice(*rows[i : i + 2].tolist()), slice(*columns[j : j + 2].tolist()))
        )
    return windows


def _shared_pixels(patch: PairPatch) -> float:
    """About how many HSI pixels have data in both images."""
    if patch.hsi.own.is_empty:
        return 0
    present = patch.hsi.nearest(occupied_pixels(patch.hsi.image))
    for sensor in patch.msi[:1]:
        present &= occupied_pixels(sensor.image)
    return float(present.sum() / math.prod(patch.hsi.ratio))
