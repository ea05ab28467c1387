"""Fill: one spectrum, repeated where noise should differ, at the edge of what was measured."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fusion.calibration.defects.levels import WILD, Levels
from fusion.numerics.gaps import occupied_pixels
from fusion.numerics.operators import flat
from fusion.types import Array, Mask

_MOST_FILLS = 4
_LEAST_REPEATS = 8
_MOST_PIXELS = 4000
_RIM = 8
"""By how many pixels the footprints of a sensor's bands may differ."""


def learn_fills(images: Sequence[Array]) -> Array:
    """The fill spectra of a sample, as (fills, bands)."""
    repeats = np.hstack([image[:, :, 1:][:, _repeats_left(image)] for image in images])
    fills: list[Array] = []
    for _ in range(_MOST_FILLS):
        if repeats.shape[1] < _LEAST_REPEATS:
            break
        _, first, counts = np.unique(
            np.nansum(repeats, axis=0, dtype=np.float64), return_index=True, return_counts=True
        )
        if counts.max() < _LEAST_REPEATS:
            break
        spectrum = repeats[:, first[counts.argmax()]]
        repeats = repeats[:, ~_holds(repeats[:, None], spectrum)[0]]
        if _is_fill(images, spectrum, repeats.shape[1]):
            fills.append(spectrum)
            images = [np.where(_holds(image, spectrum), np.nan, image) for image in images]
    return np.array(fills, np.float32).reshape(-1, len(images[0]))


def known_fill(image: Array, spectrum: Array) -> Mask:
    """The pixels that hold a fill, and the rim around them in which only some bands do."""
    whole = _holds(image, spectrum)
    if not whole.any():
        return np.zeros(image.shape, bool)
    rim = ndimage.maximum_filter(whole, 2 * _RIM + 1)
    return np.asarray(whole | (rim & (image == spectrum[:, None, None])))


def level_fill(image: Array, levels: Levels) -> Mask:
    """Pixels of fill that the sample never met: one value in all bands, which none comes near."""
    if len(image) < 3:
        return np.zeros(image.shape[1:], bool)
    marks = (image[0] == image[-1]) & (image[0] == image[len(image) // 2])
    if marks.any():
        spectra = image[:, marks]
        level = ~(np.abs(spectra - spectra[0]) > 0).any(axis=0)
        if not level.any():
            return np.zeros(marks.shape, bool)
        scaled = levels.scaled(spectra[..., None])[..., 0]
        others = np.fmin.reduce(image + np.where(marks, np.float32(np.inf), 0), axis=(1, 2))
        below = (spectra < others[:, None] - 0.02 * levels.span[:, 0]) & (scaled < 0)
        wild = (np.abs(scaled) > WILD).mean(axis=0) > 0.5
        marks[marks] = level & ((wild & (level.sum() > 1)) | (below.mean(axis=0) > 1 / 3))
    return np.asarray(marks)


def _repeats_left(image: Array) -> Mask:
    """The pixels that equal their left neighbour. Few pass in one band, so that comes first."""
    band = image[np.isnan(image[:, ::4, ::4]).sum(axis=(1, 2)).argmin()]
    same = band[:, 1:] == band[:, :-1]
    same[same] = ~(np.abs(image[:, :, 1:][:, same] - image[:, :, :-1][:, same]) > 0).any(axis=0)
    return np.asarray(same)


def _holds(image: Array, spectrum: Array) -> Mask:
    band = int(np.isnan(spectrum).argmin())
    same = image[band] == spectrum[band]
    same[same] = ~(np.abs(image[:, same] - spectrum[:, None]) > 0).any(axis=0)
    return np.asarray(same)


def _is_fill(images: Sequence[Array], spectrum: Array, other_repeats: int) -> bool:
    """Clipped highlights and black shadows repeat too, but the scene leads up to them."""
    marks = [_holds(image, spectrum) for image in images]
    rest = [occupied_pixels(image) & ~mark for image, mark in zip(images, marks, strict=True)]
    others = np.hstack([flat(x)[:, m.ravel()] for x, m in zip(images, rest, strict=True)])
    if others.shape[1] <= max(1.25 * other_repeats, _LEAST_REPEATS):  # no noise to go by
        return False
    some = others[:, :: 1 + others.shape[1] // _MOST_PIXELS]
    below, above = ((side(some, spectrum[:, None])).mean(axis=1) for side in (np.less, np.greater))
    level = len(spectrum) > 2 and np.nanmin(spectrum) == np.nanmax(spectrum)
    if (np.minimum(below, above) < 0.01).mean() < (0.25 if level else 0.5):
        return False

    scale = np.nan_to_num(np.abs(some - spectrum[:, None])).mean(axis=1, dtype=np.float64) + 1e-30

    def distances(pixels: Array) -> Array:
        apart = np.abs(pixels - spectrum[:, None]) / scale[:, None]
        return np.asarray(np.nanmean(apart, axis=0))

    nearest, near, usual = np.quantile(distances(others), [0, 0.02, 0.5])
    if nearest > near - nearest and nearest > 0.05 * usual:
        return True
    # A collar may have the value of real shadows, but it is wide and it ends abruptly.
    inside = sum(int(ndimage.binary_erosion(mark).sum()) for mark in marks)
    border = np.hstack(
        [
            image[:, ndimage.binary_dilation(mark) & valid]
            for image, mark, valid in zip(images, marks, rest, strict=True)
        ]
    )
    wide = inside > 0.5 * sum(int(mark.sum()) for mark in marks)
    return bool(wide and border.size and np.median(distances(border)) > 0.7 * usual)
