"""A dataset as bands on a grid, read by window whatever the order of its axes."""

import math
from collections.abc import Callable, Sequence

import h5py
import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from fusion.numerics.windows import Window
from fusion.products.hdf5.file import Hdf5File
from fusion.products.product import Part
from fusion.raster.band_tags import parse_band
from fusion.raster.bands import Band
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.raster.swath import Swath, swath_of
from fusion.raster.upload import CROP, check_limit, check_size
from fusion.types import Array

_FARTHEST = 1e15
_SWATH_PIXELS = 4_000_000
"""Their positions are held in memory. An EMIT scene has 1.6 million, and a long one twice that."""


class Cube:
    """`axes` has a letter for each axis: b for bands, y for rows, x for columns, . for neither."""

    def __init__(self, file: Hdf5File, path: str, axes: str) -> None:
        self.file, self.path, self._axes = file, path, axes
        self._data = file.raster(path, len(axes))
        sizes = dict(zip(axes, self._data.shape, strict=True))
        self.count: int = sizes.get("b", 1)
        self.shape: tuple[int, int] = sizes["y"], sizes["x"]
        self.dtype: str = self._data.dtype.name
        check_size(file.name, self.count, self.shape, file.limits)
        storage = self._data.id.get_create_plist()
        filters = (storage.get_filter(index)[0] for index in range(storage.get_nfilters()))
        if not all(map(h5py.h5z.filter_avail, filters)):
            remedy = "rewrite it with h5repack -f GZIP=4"
            raise file.fault(f"compresses {path} with a filter that is not installed", remedy)

    def read(self, window: Window) -> Array:
        """A new array of stored values, as (bands, rows, columns)."""
        spans = {"b": slice(None), "y": window.rows, "x": window.columns, ".": 0}
        with self.file.guarded():
            values = self._data[tuple(spans[axis] for axis in self._axes)]
        kept = self._axes.replace(".", "")
        ordered = values.transpose([kept.index(axis) for axis in "byx" if axis in kept])
        return np.ascontiguousarray(ordered, self.dtype).reshape(self.count, *window.shape)

    def beside(self, path: str, axes: str) -> "Cube":
        """Another dataset of the file, which must have the same rows and columns."""
        other = Cube(self.file, path, axes)
        if other.shape != self.shape:
            raise self.file.fault(f"has other rows or columns in {path} than in {self.path}")
        return other

    def grid(self, crs: CRS | None, transform: Affine) -> Grid:
        """Its pixels at a stated position, which must be a possible one."""
        if not np.abs(transform[:6]).max() < _FARTHEST or abs(transform.determinant) < 1e-30:
            raise self.file.fault("states pixels that have no area or lie nowhere on Earth")
        return Grid(crs, transform, *self.shape)

    def swath(self, longitude: str, latitude: str) -> Swath:
        """Its pixels at the positions that two other datasets give."""
        check_limit(self.file.name, math.prod(self.shape), "swath pixels", _SWATH_PIXELS, CROP)
        whole = Window.whole(self.shape)
        east, north = (
            self.beside(path, "yx").read(whole)[0] * self.file.number(path, "scale_factor", 1.0)
            + self.file.number(path, "add_offset", 0.0)
            for path in (longitude, latitude)
        )
        return swath_of(east.astype(float), north.astype(float), self.file.name)

    def part(
        self,
        grid: Grid,
        bands: Sequence[Band],
        nodata: float | None,
        scale: float = 1,
        offset: float = 0,
        read: Callable[[Window], Array] | None = None,
    ) -> Part:
        """All its bands, with one scale and one offset."""
        encoding = Encoding.uniform(self.count, scale, offset, nodata)
        return Part(self.file.name, grid, tuple(bands), encoding, self.dtype, read or self.read)

    def fill(self, *attributes: str) -> float | None:
        """The value of the first of these attributes that it has, unless that is NaN."""
        stated = (
            self.file.numbers(self.path, a) for a in attributes if self.file.has(self.path, a)
        )
        return next((float(values[0]) for values in stated if not np.isnan(values[0])), None)

    def listed(self, path: str, attribute: str | None = None) -> Array | None:
        """One number for each band, if the file has that list."""
        present = self.file.has(path, attribute)
        return self.file.numbers(path, attribute, self.count) if present else None


def bands_of(
    centres: Array, widths: Array | None = None, good: Array | None = None, unit: str = ""
) -> list[Band]:
    """From lists of equal length. Without a unit, a centre under 100 is in micrometres."""
    lists = {"wavelength": centres, "fwhm": widths, "bbl": good}
    stated = {key: values for key, values in lists.items() if values is not None}
    return [
        parse_band(
            {key: str(float(values[index])) for key, values in stated.items()}
            | {"wavelength_units": unit.lower()}
        )
        for index in range(len(centres))
    ]


def epsg(file: Hdf5File, code: str) -> CRS:
    """The CRS of a code such as 32633 or EPSG:32633."""
    try:
        with rasterio.Env():  # or else GDAL prints its errors
            return CRS.from_epsg(int(float(code.upper().removeprefix("EPSG:"))))
    except (CRSError, ValueError, OverflowError) as error:
        raise file.fault("states no known EPSG code") from error
