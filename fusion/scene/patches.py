"""What each sensor saw of one window of the fine grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion.numerics.gaps import complete_pixels, fill_gaps, fill_nearest, has_gaps
from fusion.numerics.kriging import Kriging
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import Degradation, mix, separable
from fusion.numerics.sampling import Sampling, SpatialResponse
from fusion.numerics.statistics import band_ends
from fusion.numerics.windows import Window
from fusion.raster.placement import Resampling
from fusion.types import Array, Mask

CUBIC_REACH = 2
"""The pixels beyond a window that interpolating it needs."""
LEAST_COVERAGE = 0.9
"""The share of a coarse pixel's blur that must lie on valid pixels for the two to be compared."""


@dataclass(frozen=True)
class SensorPatch:
    """One sensor's pixels around a window of the fine grid."""

    image: Array
    spatial: SpatialResponse
    own: Window
    """Where the image lies among the sensor's pixels."""
    fine: Window

    @property
    def ratio(self) -> tuple[float, float]:
        """The size of a pixel, in fine ones."""
        return self.spatial.ratio

    @cached_property
    def degradation(self) -> Degradation:
        """D, from the window of the fine grid to these pixels."""
        return Degradation.of(self.spatial, self.own, self.fine)

    @cached_property
    def kriging(self) -> Kriging:
        """The way back from these pixels to the fine grid."""
        return Kriging(self.degradation, self.ratio)

    @cached_property
    def ends(self) -> Array:
        """Each band's least and greatest value, as (2, bands); NaN if it has none."""
        return band_ends(self.image)[..., 0, 0]

    def observe(self, cube: LowRankCube) -> Array:
        """A fine cube on these pixels. D is linear, so it acts on the few terms."""
        return mix(cube.spectra, self.degradation(cube.coefficients))

    def cut(self, own: Window) -> "SensorPatch":
        """The pixels that lie in a window of the sensor's own grid."""
        own = self.own.intersect(own)
        return replace(self, image=self.image[:, *own.relative_to(self.own)], own=own)

    def around(self, fine: Window, margin: int = CUBIC_REACH) -> "SensorPatch":
        """The pixels that are centred in a window of the fine grid, and so many around them."""
        own = self.spatial.centred_in(fine).grow((margin, margin))
        return replace(self.cut(own), fine=fine)

    def inner(self, grid_shape: tuple[int, int]) -> "SensorPatch":
        """Without the pixels that see ground beyond the window, unless the grid ends there."""
        spans = (
            axis.centred_in(
                span.start + (2 * axis.sigma if span.start else 0),
                span.stop - (2 * axis.sigma if span.stop < size else 0),
            )
            for axis, span, size in zip(self.spatial, self.fine, grid_shape, strict=True)
        )
        return self.cut(Window(*spans))

    def nearest(self, values: Array) -> Array:
        """Values on this patch's pixels, repeated over the fine ones; zero beyond the patch."""
        padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2)
        for index, axis, own, fine in zip((-2, -1), self.spatial, self.own, self.fine, strict=True):
            padded = padded.take(axis.covering(fine) - own.start + 1, axis=index, mode="clip")
        return padded

    def cubic(self, image: Array) -> Array:
        """An image on this patch's pixels, interpolated to the fine ones."""
        rows, columns = map(Sampling.cubic, self.spatial, self.own, self.fine)
        return separable(rows, image, columns)

    def upsampled(self, bands: Array | slice = slice(None)) -> Array:
        """Plain cubic upsampling of some bands: NaN where their own pixel has no data."""
        image = self.image[bands]
        if not image.size:
            return np.full((len(image), *self.fine.shape), np.nan, np.float32)
        covered = self.nearest(~np.isnan(image if has_gaps(image) else image[0]))
        upsampled = self.cubic(fill_gaps(image))
        return upsampled if covered.all() else np.where(covered, upsampled, np.nan)

    def seen_by(self, spatial: SpatialResponse, own: Window) -> Array:
        """This image on a coarser sensor's pixels; NaN in those that see much of a hole."""
        degrade = Degradation.of(spatial.seen_from(self.spatial), own, self.own)
        valid = complete_pixels(self.image)
        degraded = degrade(fill_nearest(self.image, valid))
        if not valid.all():
            degraded[:, degrade(valid.astype(np.float32)) < LEAST_COVERAGE] = np.nan
        return degraded


@dataclass(frozen=True)
class PairPatch:
    """Both images around one window of the fine grid."""

    padded_hsi: SensorPatch
    """The HSI, with a margin beyond the window."""
    msi: tuple[SensorPatch, ...]
    """The bands on the fine grid first, then each coarser group."""
    grid_shape: tuple[int, int]
    resampling: Resampling | None = None
    """How the HSI was warped, if it was."""

    @cached_property
    def hsi(self) -> SensorPatch:
        """The HSI pixels that the window explains."""
        return self.padded_hsi.inner(self.grid_shape)

    @cached_property
    def degraded_msi(self) -> Array:
        """Every MSI band on the pixels of `hsi`."""
        return np.concatenate(
            [sensor.seen_by(self.hsi.spatial, self.hsi.own) for sensor in self.msi]
        )

    def through(self, spatial: SpatialResponse) -> "PairPatch":
        """The same pixels, with another blur or shift of the HSI."""
        return replace(self, padded_hsi=replace(self.padded_hsi, spatial=spatial))

    def within(self, window: Window) -> "PairPatch":
        """The same patch, cut to a smaller window of the fine grid."""
        sensors = (sensor.around(window, margin=0) for sensor in self.msi)
        return replace(self, padded_hsi=replace(self.padded_hsi, fine=window), msi=tuple(sensors))

    def with_msi_bands(self, keep: Sequence[Mask]) -> "PairPatch":
        """Only the marked bands of each group."""
        sensors = zip(self.msi, keep, strict=True)
        msi = (
            replace(sensor, image=sensor.image[bands]) for sensor, bands in sensors if bands.any()
        )
        return replace(self, msi=tuple(msi))
