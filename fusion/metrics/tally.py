"""The sums behind every figure. The tallies of a scene's tiles add up to that of the scene."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fusion.metrics.similarity import MARGIN, similarity_sums
from fusion.numerics.operators import flat
from fusion.numerics.windows import Window
from fusion.types import Array, Mask

_CHUNK = 2**18
"""Values handled at once, so that the temporaries stay in the cache."""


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
    ) -> "Tally":
        """Tally the pixels in `core`, leaving out each value that is NaN in either image.

        SSIM and UIQI windows also use up to MARGIN pixels around the core. `value_range` scales
        SSIM's constants: each band's span, by default that of this truth.
        """
        return cls.each(truth, [estimate], core, value_range)[0]

    @classmethod
    def each(
        cls,
        truth: Array,
        estimates: Sequence[Array],
        core: tuple[slice, slice] | None = None,
        value_range: Array | None = None,
        centres: Window | None = None,
    ) -> list["Tally"]:
        """Tally several estimates at once. SSIM and UIQI may keep to fewer `centres`."""
        for estimate in estimates:
            if truth.shape != estimate.shape:
                raise ValueError(f"the truth is {truth.shape} and the estimate is {estimate.shape}")
        core = Window(*core) if core else Window.whole(truth.shape[1:])
        sums = [_Sums(len(truth), math.prod(core.shape)) for _ in estimates]
        for bands in _chunks(len(truth), core, _CHUNK):
            x, whole = flat(truth[bands, *core]).astype(np.float32, copy=False), None
            for total, estimate in zip(sums, estimates, strict=True):
                d = flat(np.subtract(estimate[bands, *core], truth[bands, *core], dtype=np.float32))
                if np.isfinite(sum_d := _sums(d)).all():
                    total.add(bands, whole := whole or _Truth(x), d, sum_d)
                else:
                    d[missing := ~np.isfinite(d)] = 0
                    total.add(bands, _Truth(x, missing), d, _sums(d))
        return [
            cls(
                total.moments,
                _similarity(truth, estimate, centres or core, total, value_range),
                total.peak,
                _angles(*total.spectral),
            )
            for total, estimate in zip(sums, estimates, strict=True)
        ]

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
            np.fmax(self.peak, other.peak),
            self.angles + other.angles,
        )


class _Truth:
    """Some bands of the truth as (bands, pixels), with zero for each missing value."""

    def __init__(self, x: Array, missing: Mask | None = None) -> None:
        known = x if missing is None else np.where(missing, np.float32(np.nan), x)
        self.peak = np.fmax.reduce(known, axis=1, initial=-np.inf)
        self.low = np.fmin.reduce(known, axis=1, initial=np.inf)
        self.x, self.count = x, np.full(len(x), x.shape[1])
        if missing is not None:
            self.x, self.count = np.where(missing, 0, x), self.count - missing.sum(axis=1)
        self.lengths = np.einsum("bp,bp->p", self.x, self.x)
        # Squares are summed about the mean, or float32 would lose a small variance.
        self.level = (_sums(self.x) / np.maximum(self.count, 1)).astype(np.float32)
        self.centred = self.x - self.level[:, None]
        if missing is not None:
            self.centred[missing] = 0
        level, rest = self.level.astype(np.float64), _sums(self.centred)
        squares = np.vecdot(self.centred, self.centred) + level * (2 * rest + self.count * level)
        self.moments = self.count, rest + self.count * level, squares


class _Sums:
    """One estimate's sums over each band, and over each pixel's spectrum."""

    def __init__(self, bands: int, pixels: int) -> None:
        self.moments, self.spectral = np.zeros((6, bands)), np.zeros((3, pixels))
        self.peak, self.low, self.level = np.zeros((3, bands))

    def add(self, bands: slice, x: _Truth, d: Array, sum_d: Array) -> None:
        xd = np.vecdot(x.centred, d) + x.level * sum_d
        self.moments[:, bands] = *x.moments, sum_d, np.vecdot(d, d), xd
        self.peak[bands], self.low[bands], self.level[bands] = x.peak, x.low, x.level
        self.spectral[0] += x.lengths
        self.spectral[1] += np.einsum("bp,bp->p", d, d)
        self.spectral[2] += np.einsum("bp,bp->p", x.x, d)


def _similarity(
    truth: Array, estimate: Array, centres: Window, sums: _Sums, value_range: Array | None
) -> Array:
    similarity = np.zeros((4, len(truth)))
    if centres.is_empty:
        return similarity
    spans = sums.peak - sums.low if value_range is None else value_range
    spans, levels = np.where(np.isfinite(spans), spans, 0), sums.level.astype(np.float32)
    near = centres.grow((MARGIN, MARGIN)).intersect(Window.whole(truth.shape[1:]))
    for bands in _chunks(len(truth), near, _CHUNK // 4):
        part, holes = truth[bands, *near], None
        x = np.subtract(part, levels[bands, None, None], dtype=np.float32, order="C")
        d = np.subtract(estimate[bands, *near], part, dtype=np.float32, order="C")
        if not np.isfinite(_sums(flat(d))).all():
            holes = ~np.isfinite(d)
            x[holes] = d[holes] = 0
        similarity[:, bands] = similarity_sums(
            x, d, levels[bands], holes, centres.relative_to(near), spans[bands]
        )
    return similarity


def _chunks(bands: int, window: Window, values: int) -> Iterator[slice]:
    step = max(1, values // max(1, math.prod(window.shape)))
    return (slice(start, start + step) for start in range(0, bands, step))


def _sums(lines: Array) -> Array:
    return np.asarray(np.einsum("bp->b", lines), np.float64)


def _angles(xx: Array, dd: Array, xd: Array) -> Array:
    """From the error rather than from a cosine, which cannot resolve a small angle."""
    nonzero = (xx > 0) & (xx + 2 * xd + dd > 0)
    angles = np.arctan2(np.sqrt(np.maximum(xx * dd - xd**2, 0)), xx + xd)[nonzero]
    return np.array([angles.sum(), angles.size])
