"""Single values that neither the neighbouring bands nor the neighbouring pixels bear out."""

import numpy as np

from fusion.calibration.defects.levels import WILD, Levels
from fusion.numerics.operators import flat
from fusion.types import Array, Mask

_SIGNIFICANT = 6.0
"""Times the ninth decile of the steps between two bands, which is ten deviations of noise."""
_SHORTEST_LINE = 12


def usual_steps(scaled: Array) -> Array:
    """From (bands, pixels): the ninth decile of the step from each band to the next."""
    steps = np.sort(np.abs(np.diff(scaled, axis=0)), axis=1)
    places = (0.9 * (~np.isnan(steps)).sum(axis=1)).astype(int)
    deciles = steps[np.arange(len(steps)), places]
    return np.where(deciles > 0, deciles, np.inf).astype(np.float32)[:, None, None]


def spectral_spikes(scaled: Array, usual: Array) -> Mask:
    """Values far from both neighbouring bands, which agree, in one pixel or a line one wide.

    An absorption spans several bands or several pixels, so it is none. `scaled` is in the order of
    wavelength.
    """
    steps = np.diff(scaled, axis=0)
    np.abs(steps, out=steps)
    steps /= usual
    large = steps > _SIGNIFICANT
    marks = np.zeros(scaled.shape, bool)
    if not large.any():
        return marks
    both = np.concatenate([large[:1], large[:-1] & large[1:], large[-1:]])
    band, row, column = np.unravel_index(np.flatnonzero(both), both.shape)
    last = len(scaled) - 1
    before, after = np.where(band, band - 1, 2), np.where(band < last, band + 1, last - 2)

    def around(down: int, right: int) -> tuple[Array, Array, Array]:
        rows, columns = _mirrored(row + down, 1, scaled), _mirrored(column + right, 2, scaled)
        own, one, other = (scaled[index, rows, columns] for index in (band, before, after))
        return own, own - (one + other) / 2, np.abs(one - other)

    value, jump, disagreement = around(0, 0)

    def stands_out(down: int, right: int) -> Mask:
        own, their_jump, _ = around(down, right)
        return np.asarray(~(their_jump / jump > 0.3) & ~((value - own) / jump < 0.1))

    # A pixel of an unusual material is rough throughout its spectrum.
    pixels, which = np.unique(row * scaled.shape[2] + column, return_inverse=True)
    theirs = flat(steps).take(pixels, axis=1).clip(max=_SIGNIFICANT)
    roughness = np.nansum(theirs, axis=0) / (~np.isnan(theirs)).sum(axis=0).clip(1)
    height = np.abs(jump) / usual[band.clip(max=last - 1), 0, 0]
    lone = (np.abs(jump) > 3 * disagreement) & (height > _SIGNIFICANT * roughness[which])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        narrow = (stands_out(0, -1) & stands_out(0, 1)) | (stands_out(-1, 0) & stands_out(1, 0))
    marks[band, row, column] = lone & narrow
    return marks


def spikes_as_stored(scaled: Array, order: Array) -> Mask:
    """The same in the file's order: where two detectors overlap, their bands alternate."""
    back = np.argsort(order)
    stored = scaled[back]
    return np.asarray(spectral_spikes(stored, usual_steps(flat(stored)))[np.argsort(back)])


def hot_pixels(image: Array, levels: Levels, ends: Array) -> Mask:
    """Wild values with tame ones on both sides, which no lens could have formed."""
    marks = np.zeros(image.shape, bool)
    for band in np.flatnonzero((np.abs(levels.scaled(ends)) > WILD).any(axis=0)):
        far = np.abs(image[band] - levels.median[band]) / levels.span[band]
        wide = np.pad(np.nan_to_num(far), 1, mode="reflect")
        across = np.maximum(wide[1:-1, :-2], wide[1:-1, 2:])
        along = np.maximum(wide[:-2, 1:-1], wide[2:, 1:-1])
        marks[band] = (far > WILD) & (far > 10 * np.minimum(across, along))
    return marks


def dead_lines(image: Array) -> Mask:
    """Columns or rows that hold one value in a band whose other values seldom equal it."""
    marks = np.zeros(image.shape, bool)
    for lines, out in ((image, marks), (image.swapaxes(1, 2), marks.swapaxes(1, 2))):
        if lines.shape[1] < _SHORTEST_LINE:
            continue
        # A few rows rule out nearly every band.
        probe = np.ascontiguousarray(lines[:, :: lines.shape[1] // 6])
        for band in np.flatnonzero((np.fmin.reduce(probe, 1) == np.fmax.reduce(probe, 1)).any(1)):
            plane = lines[band]
            low, high = np.fmin.reduce(plane), np.fmax.reduce(plane)
            stuck = (low == high) & ((plane == low).sum(axis=0) >= _SHORTEST_LINE)
            varying = plane[:, high > low]
            if 0 < 2 * stuck.sum() < varying.shape[1]:
                values = [v for v in np.unique(low[stuck]) if (varying == v).mean() < 0.02]
                out[band] |= stuck & np.isin(plane, values)
    return marks


def _mirrored(index: Array, axis: int, image: Array) -> Array:
    last = image.shape[axis] - 1
    return np.asarray((last - np.abs(last - np.abs(index))).clip(0))
