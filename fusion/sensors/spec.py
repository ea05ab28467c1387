"""What a client can state about the two sensors. Band numbers start at 1."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from fusion.types import Array, Document

Width = Annotated[float, Field(ge=0.1, le=8)]
"""A blur's full width at half maximum, in the blurred sensor's own pixels."""
Modulation = Annotated[float, Field(ge=1e-4, le=0.99)]
"""A modulation transfer, short of the 0 and 1 that no Gaussian has."""
Physical = Annotated[float, Field(ge=-1e30, le=1e30)]
"""A value that an image of float32 can hold."""
Gain = Annotated[float, Field(ge=1e-30, le=1e30)]
Variance = Annotated[float, Field(ge=1e-60, le=1e60)]
Weight = Annotated[float, Field(ge=-1e9, le=1e9)]
"""A tap of a kernel, or a value of a response."""
Nanometres = Annotated[float, Field(ge=0, le=1e9)]
PositiveNanometres = Annotated[float, Field(ge=1e-6, le=1e9)]
Shift = Annotated[float, Field(ge=-1e6, le=1e6)]
Url = Annotated[str, Field(min_length=1, max_length=8192)]

_LEAST_SUM = 1e-9
_MOST_CANCELLED = 1e3
"""How many times their sum the sizes of a kernel's taps may add up to."""


class Psf(Document):
    """A sensor's blur, in exactly one of three forms. A pair is [rows, columns]."""

    fwhm_hsi_pixels: Width | tuple[Width, Width] | None = None
    """Full width at half maximum of a Gaussian."""
    mtf_at_nyquist: Modulation | tuple[Modulation, Modulation] | None = None
    """The Gaussian's modulation transfer at half the HSI's sampling rate."""
    kernel: Annotated[list[Weight], Field(min_length=1, max_length=255)] | None = None
    """Taps of a separable blur in MSI pixels, centred on the HSI pixel."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of fwhm_hsi_pixels, mtf_at_nyquist and kernel")
        if self.kernel and sum(self.kernel) < max(
            _LEAST_SUM, sum(map(abs, self.kernel)) / _MOST_CANCELLED
        ):
            raise ValueError("the kernel's taps must have a positive sum, well clear of zero")
        return self


class Curve(Document):
    """One band's relative spectral response."""

    wavelength_nm: list[PositiveNanometres]
    response: list[Weight]


class Response(Document):
    """The MSI's spectral response, in exactly one of four forms."""

    sensor: str | None = None
    """A preset's name; goes with `bands`."""
    bands: list[str] | None = None
    """The preset's band names, in the order of the MSI's bands."""
    matrix: list[list[Weight]] | None = None
    """MSI bands by HSI bands."""
    curves: list[Curve] | None = None
    """One curve for each MSI band."""
    center_nm: list[PositiveNanometres] | None = None
    """Each MSI band's centre; goes with `fwhm_nm`."""
    fwhm_nm: list[PositiveNanometres] | None = None
    """Each MSI band's full width at half maximum."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = [{"sensor", "bands"}, {"matrix"}, {"curves"}, {"center_nm", "fwhm_nm"}]
        if set(self.model_dump(exclude_none=True)) not in forms:
            raise ValueError(
                "give exactly one of: sensor with bands; matrix; curves; center_nm with fwhm_nm"
            )
        return self


class ImageSpec(Document):
    """What holds for either image. A single number stands for every band."""

    rasters: list[str] | None = None
    """Ids of uploaded rasters, in place of file parts."""
    urls: list[Url] | None = None
    """`s3://`, `http(s)://` or `file://` addresses for a service to read, in place of parts."""
    mask_urls: list[Url] | None = None
    """The addresses of the image's masks."""
    bands: Annotated[list[PositiveInt | str], Field(min_length=1)] | None = None
    """The bands to use, by number or by name. Every other field counts only these."""
    variable: str | None = None
    """The cube to read, in a netCDF file that has several."""
    product_mask: bool = True
    """Whether to leave out what the product's own quality layers flag."""
    scale: Physical | list[Physical] | None = None
    """Physical value = stored value * scale + offset."""
    offset: Physical | list[Physical] | None = None
    nodata: float | None = None
    """The stored value that means no data."""
    noise_variance: Variance | list[Variance] | None = None
    """In physical units, squared."""


class HsiSpec(ImageSpec):
    """The hyperspectral image."""

    wavelengths_nm: list[Nanometres] | None = None
    """Band centres; zero marks a band without one."""
    fwhm_nm: Nanometres | list[Nanometres] | None = None
    bad_bands: list[PositiveInt] | None = None
    """Bands that take no part in the fit."""
    psf: Psf | None = None
    shift_msi_pixels: tuple[Shift, Shift] | None = None
    """How far down and right the content lies from where its georeferencing puts it."""


class MsiSpec(ImageSpec):
    """The multispectral image. Its values are gain * (response of the scene) + bias."""

    response: Response | None = None
    gain: Gain | list[Gain] | None = None
    bias: Physical | list[Physical] | None = None
    coarse_fwhm_pixels: Width | None = None
    """The blur of bands that are coarser than the output, in their own pixels."""


def per_band(stated: float | list[float] | None, indexes: Array) -> Array | None:
    """Pick these bands' values from a spec's list or single number, or None if it has neither."""
    if stated is None:
        return None
    return np.array(stated)[indexes] if isinstance(stated, list) else np.full(len(indexes), stated)
