"""The sums behind every figure. The tallies of a scene's tiles add up to that of the scene."""

import math
from dataclasses import dataclass

import numpy as np

from fusion.metrics.similarity import MARGIN, similarity_sums
from fusion.numerics.operators import flat
from fusion.numerics.windows import Window
from fusion.types import Array, Mask

_CHUNK = 2**17
"""Values handled at once, so that the temporaries stay in the cache."""
_SHARE = 10
"""A sparse tally has its windows on a strip that covers one row in so many."""


@dataclass(frozen=True)
class Tally:
    """Sums over the truth x and the error d = estimate - x."""

    moments: Array
    """For each band: the count, and the sums of x, x^2, d, d^2 and x d."""
    similarity: Array
    """For each band: the sum of SSIM and its count of windows, then the same for UIQI."""
    peak: Array
    """Each band's greatest x."""
    angles: Array
    """The sum of the spectral angles in radians, and their count."""

    @classmethod
    def of(
        cls,
        truth: Array,
        estimate: Array,
        core: tuple[slice, slice] | None = None,
        value_range: Array | None = None,
        sparse: bool = False,
    ) -> "Tally":
        """Tally the pixels in `core`, leaving out each value that is NaN in either image.

        SSIM and UIQI windows also use up to MARGIN pixels around the core. `value_range` scales
        SSIM's constants: each band's span, by default that of this truth. If `sparse`, only
        the tenth of the windows that lie across the middle are scored, and they count ten times.
        """
        if truth.shape != estimate.shape:
            raise ValueError(f"the truth is {truth.shape} and the estimate is {estimate.shape}")
        bands, rows, columns = truth.shape
        core = Window(*core) if core else Window.whole((rows, columns))
        moments, similarity, peak = np.zeros((6, bands)), np.zeros((4, bands)), np.zeros(bands)
        spectral = np.zeros((3, truth[0][core].size))
        levels, spans = np.zeros((2, bands), np.float32)
        step = max(1, _CHUNK // max(1, spectral.shape[1]))
        for start in range(0, bands, step):
            part = slice(start, start + step)
            x, d, missing = _errors(truth[part, *core], estimate[part, *core])
            x, d, count = flat(x), flat(d), np.full(len(x), x[0].size)
            if missing is not None:
                x[missing := flat(missing)] = np.nan
                count -= missing.sum(axis=1)
            peak[part] = np.fmax.reduce(x, axis=1, initial=-np.inf)
            low = np.fmin.reduce(x, axis=1, initial=np.inf)
            span = peak[part] - low if value_range is None else value_range[part]
            if missing is not None:
                x[missing] = d[missing] = 0
            for total, (a, b) in zip(spectral, ((x, x), (d, d), (x, d)), strict=True):
                total += np.einsum("bp,bp->p", a, b)

            # Squares are summed about the mean, or float32 would lose a small variance.
            level = (_sums(x) / np.maximum(count, 1)).astype(np.float32)
            x -= level[:, None]
            if missing is not None:
                x[missing] = 0
            moments[:, part] = _moments(x, d, count, level)
            levels[part], spans[part] = level, np.where(np.isfinite(span), span, 0)

        centres = core.middle(-(-core.shape[0] // _SHARE), core.shape[1]) if sparse else core
        near = centres.grow((MARGIN, MARGIN)).intersect(Window.whole((rows, columns)))
        step = max(1, _CHUNK // 2 // max(1, math.prod(near.shape)))
        for part in (slice(start, start + step) for start in range(0, bands, step)):
            x, d, holes = _errors(truth[part, *near], estimate[part, *near])
            x -= levels[part, None, None]
            if holes is not None:
                x[holes] = d[holes] = 0
            similarity[:, part] = similarity_sums(
                x, d, levels[part], holes, centres.relative_to(near), spans[part]
            )
        similarity *= core.shape[0] / max(centres.shape[0], 1)
        return cls(moments, similarity, peak, _angles(*spectral))

    def on_bands(self, places: Mask) -> "Tally":
        """The same tally among more bands, of which the unmarked ones have no values."""
        moments, similarity = np.zeros((6, len(places))), np.zeros((4, len(places)))
        peak = np.full(len(places), -np.inf)
        moments[:, places], similarity[:, places] = self.moments, self.similarity
        peak[places] = self.peak
        return Tally(moments, similarity, peak, self.angles)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.moments + other.moments,
            self.similarity + other.similarity,
            np.maximum(self.peak, other.peak),
            self.angles + other.angles,
        )


def _errors(truth: Array, estimate: Array) -> tuple[Array, Array, Mask | None]:
    """Copies of x and d, and where either image has no data, if anywhere."""
    x = np.array(truth, np.float32, order="C")
    d = np.subtract(estimate, x, dtype=np.float32, order="C")
    whole = np.isfinite([d.min(initial=0), d.max(initial=0)]).all()
    return x, d, None if whole else ~np.isfinite(d)


def _sums(lines: Array) -> Array:
    return np.asarray(np.einsum("bp->b", lines), np.float64)


def _moments(x: Array, d: Array, count: Array, level: Array) -> Array:
    """The moments of x + level."""
    level = level.astype(np.float64)
    sum_x, sum_d = _sums(x), _sums(d)
    xx, dd, xd = np.array([np.vecdot(x, x), np.vecdot(d, d), np.vecdot(x, d)], np.float64)
    xx += level * (2 * sum_x + count * level)
    return np.array([count, sum_x + count * level, xx, sum_d, dd, xd + level * sum_d])


def _angles(xx: Array, dd: Array, xd: Array) -> Array:
    """From the error rather than from a cosine, which cannot resolve a small angle."""
    nonzero = (xx > 0) & (xx + 2 * xd + dd > 0)
    angles = np.arctan2(np.sqrt(np.maximum(xx * dd - xd**2, 0)), xx + xd)[nonzero]
    return np.array([angles.sum(), angles.size])
