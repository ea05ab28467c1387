"""The usual range of each band, and the repeated values that lie apart from it."""

from dataclasses import dataclass

import numpy as np

from fusion.types import Array, Mask

WILD = 5.0
"""A value this many ranges from its band's median is suspect. Glints and fires reach it too."""
_ABSURD = 1000.0
_LEAST_REPEATS = 8
"""Gridding by nearest neighbour repeats a value up to four times."""


@dataclass(frozen=True)
class Levels:
    """Each array ends in two axes of length one, so that it broadcasts over an image."""

    median: Array
    span: Array
    """From the first to the last percentile; infinite for a band that shows none."""
    flags: Array
    """(2, bands): the least and the greatest value if it is a flag, and otherwise NaN."""

    @classmethod
    def learn(cls, samples: Array, strict: bool) -> "Levels":
        """From (bands, pixels). If `strict`, a flag must be wild, and not just lie apart."""
        rows = np.array([_band_levels(band, strict) for band in samples], np.float32)
        columns = rows.T[..., None, None]
        return cls(columns[0], columns[1], columns[2:])

    def scaled(self, image: Array) -> Array:
        """An image in ranges from the median."""
        centred = image - self.median
        return np.asarray(np.divide(centred, self.span, out=centred))

    def flagged(self, image: Array, extremes: Array) -> Mask:
        """The known flags, and those that only this image shows. Give its `band_ends`."""
        marks = np.zeros(image.shape, bool)
        for ends, flags in zip(extremes, self.flags, strict=True):
            far = np.abs(self.scaled(ends))
            for band in np.flatnonzero(~np.isnan(flags)):
                marks[band] |= image[band] == flags[band]
            for band in np.flatnonzero(far > WILD):
                distance = np.abs(image[band] - self.median[band]) / self.span[band]
                same = image[band] == ends[band]
                # Clipped highlights repeat too, but other values lead up to them.
                if same.sum() > 1 and not (distance[~same] > far[band, 0] / 2).any():
                    marks[band] |= same
                marks[band] |= distance > _ABSURD
        return marks


def _band_levels(band: Array, strict: bool) -> tuple[float, float, float, float]:
    values = np.sort(band[~np.isnan(band)]).astype(np.float64)
    inner = values[(values > values[0]) & (values < values[-1])] if len(values) else values
    if len(inner) < _LEAST_REPEATS:
        return 0.0, np.inf, np.nan, np.nan
    places = np.array([0.01, 0.1, 0.5, 0.9, 0.99]) * len(inner)
    first, low, median, high, last = inner[places.astype(int)]
    steps = np.diff(inner)
    if last == first or np.count_nonzero(steps) < _LEAST_REPEATS:
        return median, np.inf, np.nan, np.nan

    def flag(end: float, nearest: float, decile: float) -> float:
        gap = abs(end - nearest)
        apart = gap > max(abs(nearest - decile), 4 * steps[steps > 0].min())
        wild = abs(end - median) > WILD * (last - first)
        repeated = np.count_nonzero(values == end) >= _LEAST_REPEATS
        return end if repeated and apart and (wild or not strict) else np.nan

    return median, last - first, flag(values[0], inner[0], low), flag(values[-1], inner[-1], high)
