"""A pair's sources, with whatever was enlarged beforehand brought back to its native pixels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fusion.errors import Notice
from fusion.numerics.windows import Window
from fusion.raster.enlarged.detect import find_enlargement
from fusion.raster.enlarged.lattice import Enlargement
from fusion.raster.enlarged.native import native_source
from fusion.raster.enlarged.strips import Sampler
from fusion.raster.image import Image
from fusion.raster.placement import Source, place
from fusion.raster.stack import Stack
from fusion.raster.warp import Reader
from fusion.types import Array

_RUN = 3
"""The HSI is sampled in two runs of so many bands."""
_LARGER = 1.1
"""Pixels count as larger than others from this ratio on."""

Groups = dict[Enlargement, list[int]]
"""Positions in a stack, under the enlargement that those bands share."""


def restore_msi(
    image: Image, sources: Sequence[Source], notices: list[Notice]
) -> tuple[list[Source], float]:
    """One source for each native grid, the finest first, and the native size of its pixels.

    The sharpest bands stay on the finest file's grid even if enlarged: it is the output's.
    """
    stacks = {stack.band_indexes: stack for stack in image.stacks}
    restored, sharpest = [], 1.0
    for source in sources:
        groups, native, flat = _group_bands(stacks[source.band_indexes])
        kept = native + flat
        if source is sources[0] and groups and not native:
            sharpest = min(found.pixel_size for found in groups)
            for found in [each for each in groups if each.pixel_size < _LARGER * sharpest]:
                kept += groups.pop(found)
        if kept:
            restored.append(_select(source, sorted(kept)) if groups else source)
        for found, positions in groups.items():
            bands = _select(source, positions)
            numbers = ", ".join(str(index + 1) for index in bands.band_indexes)
            subject = f"MSI bands {numbers} were" if positions[1:] else f"MSI band {numbers} was"
            notices.append(_notice(subject, found, "msi.coarse_fwhm_pixels"))
            restored.append(native_source(bands, found))
    fine, *coarse = restored
    return [fine, *sorted(coarse, key=lambda s: round(place(s, fine.grid).pixel_size, 6))], sharpest


def restore_hsi(
    image: Image, source: Source, pixel_size: float, sharpest: float, notices: list[Notice]
) -> Source:
    """The HSI on its native grid. Its `pixel_size` and the MSI's `sharpest` are in fine pixels."""
    (stack,) = image.stacks
    good = [index for index, band in enumerate(image.bands) if band.good]
    if not good or not (stack.quick_to_sample or pixel_size < _LARGER):
        return source
    # Neighbours in wavelength differ by little but noise, which tells some kernels apart.
    bands = sorted({band for n in (1, 3) for band in good[len(good) * n // 4 :][:_RUN]})
    with stack.sampling(bands) as read:
        found = find_enlargement(read, stack.grid.shape, len(bands))
    # A lattice that the MSI has too belongs to the ground, as on a test chart.
    if not found or found.pixel_size * pixel_size < _LARGER * sharpest:
        return source
    notices.append(_notice("the HSI was", found, "hsi.psf"))
    return native_source(source, found)


def _group_bands(stack: Stack) -> tuple[Groups, list[int], list[int]]:
    """The stack's enlarged bands, its native ones, and those too flat or empty to tell."""
    positions, shape = range(len(stack.band_indexes)), stack.grid.shape
    if not stack.quick_to_sample:
        return {}, list(positions), []
    groups: Groups = {}
    native, flat = [], []
    with stack.sampling(positions) as read:
        for position in positions:
            band = partial(_read_bands, read, [position])
            if found := find_enlargement(band, shape, 1):
                found = next((old for old in groups if old.matches(found, shape)), found)
                groups.setdefault(found, []).append(position)
            elif Sampler(band, shape, 1).first():
                native.append(position)
            else:
                flat.append(position)
    return groups, native, flat


def _select(source: Source, positions: list[int]) -> Source:
    indexes = tuple(source.band_indexes[position] for position in positions)
    return replace(source, band_indexes=indexes, read=partial(_read_bands, source.read, positions))


def _read_bands(read: Reader, positions: list[int], window: Window) -> Array:
    return np.take(read(window), positions, axis=0)


def _notice(subject: str, found: Enlargement, field: str) -> Notice:
    message = (
        f"{subject} enlarged beforehand, {found.rows.ratio:.4g} times down and "
        f"{found.columns.ratio:.4g} times across ({found.kernel.name}); the native pixels were "
        f"recovered and used, and a width in {field} counts those"
    )
    return Notice(code="enlarged", message=message)
