"""What was read from a raster or a product, for the user to check."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fusion.numerics.windows import Window
from fusion.raster.bands import WavelengthSource
from fusion.raster.file import SAMPLING
from fusion.raster.footprint import footprint
from fusion.raster.grid import GridInfo
from fusion.raster.image import open_image
from fusion.raster.inputs import Limits
from fusion.raster.masks import masked_share
from fusion.raster.stack import Stack
from fusion.sensors.spec import ImageSpec
from fusion.types import Document, Mask

_LARGEST_SAMPLED_BLOCK = 32 * 2**20


class RasterInfo(Document):
    """A raster or a product as it describes itself. A job's spec can override that."""

    driver: str
    """GDAL's name for the format, or else the product's."""
    dtype: str
    bands: int
    grid: GridInfo
    georeferenced: bool
    scale: list[float | None]
    offset: list[float | None]
    nodata: float | None
    """The stored value that means no data. NaN and infinity always do."""
    masked: bool
    """Whether a mask band or an alpha band marks pixels as empty."""
    wavelengths_nm: list[float | None]
    fwhm_nm: list[float | None]
    wavelength_source: WavelengthSource | None
    bad_bands: list[int]
    """The bands that are tagged as bad, numbered from 1."""
    product: str | None = None
    """What was recognised. A plain raster has none."""
    sensor: str | None = None
    """The response preset that a multispectral product names."""
    band_names: tuple[str | None, ...] = ()
    acquired: str | None = None
    """The date or time of acquisition, in ISO 8601."""
    footprint: dict[str, Any] | None = None
    """The grid's outline as a GeoJSON geometry, if it lies on Earth."""
    bbox: list[float] | None = None
    """[west, south, east, north] in degrees."""
    masks: tuple[str, ...] = ()
    """The product's own quality layers."""
    masked_share: float | None = None
    """Of pixels that are flagged or empty, from a few windows. None if blocks are very large."""


def describe_raster(paths: Path | Sequence[Path], limits: Limits) -> RasterInfo:
    """Open one image under the same guards as a job, so it is refused as a job would refuse it."""
    image = open_image([paths] if isinstance(paths, Path) else paths, "input", ImageSpec(), limits)
    finest = max(image.stacks, key=lambda stack: math.prod(stack.grid.shape))
    part, encoding = finest.files[0]
    scales, offsets = {}, {}
    for stack in image.stacks:
        own = (pair for _, e in stack.files for pair in zip(e.scale, e.offset, strict=True))
        for index, (scale, offset) in zip(stack.band_indexes, own, strict=True):
            scales[index], offsets[index] = _finite(scale), _finite(offset)
    outline, bbox = footprint(finest.grid) or (None, None)
    return RasterInfo(
        driver=part.file.driver if part.file else image.product.name if image.product else "mosaic",
        dtype=part.dtype,
        bands=len(image.bands),
        grid=finest.grid.describe(),
        georeferenced=finest.grid.georeferenced,
        scale=[scales[index] for index in sorted(scales)],
        offset=[offsets[index] for index in sorted(offsets)],
        nodata=_finite(encoding.nodata),
        masked=part.masked,
        wavelengths_nm=[band.wavelength_nm for band in image.bands],
        fwhm_nm=[band.fwhm_nm for band in image.bands],
        wavelength_source=image.wavelength_source,
        bad_bands=[number for number, band in enumerate(image.bands, start=1) if not band.good],
        product=image.product.name if image.product else None,
        sensor=image.response.sensor if image.response else None,
        band_names=tuple(band.name for band in image.bands),
        acquired=image.acquired,
        footprint=outline,
        bbox=bbox,
        masks=tuple(image.product.masks if image.product else ()),
        masked_share=_empty_share(finest),
    )


def _empty_share(stack: Stack) -> float | None:
    """The first file stands for those that share its grid."""
    part, encoding = stack.files[0]
    if part.file and part.file.held_bytes > _LARGEST_SAMPLED_BLOCK:
        return None

    def empty(window: Window) -> Mask:
        return np.asarray(np.isnan(part.read(window, encoding)))

    with SAMPLING:
        return round(masked_share([empty], Window.whole(stack.grid.shape)), 4)


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
