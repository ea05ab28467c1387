"""The two images of a job, and what each sensor saw of a window of the fine grid."""

import math
from dataclasses import dataclass

import numpy as np

from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from fusion.raster.bands import Band
from fusion.raster.image import Image
from fusion.raster.placement import Layer
from fusion.scene.patches import CUBIC_REACH, PairPatch, SensorPatch
from fusion.sensors.spec import HsiSpec, MsiSpec
from fusion.types import Array


@dataclass(frozen=True)
class Scene:
    """A job's images on the fine grid, and what the spec says of their sensors."""

    shape: tuple[int, int]
    """The size of the fine grid."""
    hsi: Layer
    msi: tuple[Layer, ...]
    hsi_bands: tuple[Band, ...]
    msi_band_count: int
    """The bands as sent, with any that no layer holds."""
    hsi_spec: HsiSpec
    msi_spec: MsiSpec
    training: Image | None = None
    hsi_unit: float = 1.0
    """The physical value that the HSI's layer, and its part of the spec, count as one."""
    msi_unit: float = 1.0
    exact: bool = False
    """Whether the result must give the HSI back, noise and all."""

    @property
    def nominal_response(self) -> SpatialResponse:
        """The HSI as its georeferencing has it, with a blur one pixel wide."""
        return _response(self.hsi, 1.0)

    def hsi_patch(self, window: Window, spatial: SpatialResponse, margin: int = 0) -> SensorPatch:
        """Read the HSI around a window, with `margin` more of its pixels on every side."""
        reach = margin + CUBIC_REACH
        own = Window.whole(self.hsi.shape).intersect(
            spatial.centred_in(window).grow((reach, reach))
        )
        return SensorPatch(read_padded(self.hsi, own), spatial, own, window)

    def patch(self, padded_hsi: SensorPatch) -> PairPatch:
        """Read the MSI under a patch of the HSI."""
        sensors = []
        for index, layer in enumerate(self.msi):
            spatial = _response(layer, (self.msi_spec.coarse_fwhm_pixels or 1.0) if index else 0.0)
            own = spatial.centred_in(padded_hsi.fine)
            sensors.append(SensorPatch(read_padded(layer, own), spatial, own, padded_hsi.fine))
        return PairPatch(padded_hsi, tuple(sensors), self.shape, self.hsi.resampling)

    def in_fine_pixels(self, hsi_pixels: float) -> tuple[int, int]:
        """So many HSI pixels as rows and columns of the fine grid, rounded up."""
        rows, columns = (math.ceil(hsi_pixels * ratio) for ratio in self.hsi.ratio)
        return rows, columns


def read_padded(layer: Layer, window: Window) -> Array:
    """Any window of a layer, with NaN beyond its edges."""
    inside = window.intersect(Window.whole(layer.shape))
    if inside == window and not window.is_empty:
        return layer.read(window)
    image = np.full((len(layer.band_indexes), *window.shape), np.nan, np.float32)
    if not inside.is_empty:
        image[:, *inside.relative_to(window)] = layer.read(inside)
    return image


def _response(layer: Layer, fwhm: float) -> SpatialResponse:
    return SpatialResponse.gaussian(layer.origin, layer.ratio, (fwhm, fwhm))
