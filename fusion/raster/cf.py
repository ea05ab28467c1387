"""A cube's coordinates by the CF conventions, for netCDF files and xarray alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusion.raster.bands import Band, shared_unit
from fusion.raster.grid import Grid
from fusion.types import Array

VARIABLE = "fused"
DIMENSIONS = ("wavelength", "y", "x")
GRID_MAPPING = "spatial_ref"

# What inputs call their dimensions and coordinates, in lower case. A tuple is in order of priority.
LATITUDE_NAMES = {"lat", "latitude"}
LONGITUDE_NAMES = {"lon", "longitude"}
ROW_NAMES = {"y", "northing", "row", "rows", "line", "lines", *LATITUDE_NAMES}
COLUMN_NAMES = {"x", "easting", "column", "columns", "sample", "samples", *LONGITUDE_NAMES}
WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wl", "center_wavelength")
GOOD_BAND_NAMES = ("good_band", "good_wavelengths", "bbl")


class Coordinate(NamedTuple):
    """A variable that labels a cube, in the order that xarray takes its parts."""

    dimensions: tuple[str, ...]
    values: Array
    attributes: dict[str, Any]


def coordinates(grid: Grid, bands: Sequence[Band]) -> dict[str, Coordinate]:
    """Those that are known. A rotated grid has no x and y, only its geotransform."""
    known = _spectral(bands)
    if grid.georeferenced:
        mapping = {"GeoTransform": " ".join(map(str, grid.transform.to_gdal()))}
        if grid.crs:
            mapping["crs_wkt"] = mapping["spatial_ref"] = grid.crs.to_wkt()
        known[GRID_MAPPING] = Coordinate((), np.zeros((), np.int32), mapping)
        if not grid.rotated:
            known |= _spatial(grid)
    return known


def attributes(bands: Sequence[Band], origin: Mapping[str, str]) -> dict[str, str]:
    """The cube's own: its unit, when it was acquired, and how it was made."""
    return {**origin, "units": unit} if (unit := shared_unit(bands)) else dict(origin)


def _spectral(bands: Sequence[Band]) -> dict[str, Coordinate]:
    along = DIMENSIONS[:1]
    flags = {"flag_values": np.array([0, 1], np.int8), "flag_meanings": "bad good"}
    known = {"good_band": Coordinate(along, np.array([b.good for b in bands], np.int8), flags)}
    for name, values, naming in (
        ("wavelength", [b.wavelength_nm for b in bands], {"standard_name": "radiation_wavelength"}),
        ("fwhm", [b.fwhm_nm for b in bands], {"long_name": "full width at half maximum"}),
    ):
        if any(values):
            known[name] = Coordinate(along, np.array(values, float), naming | {"units": "nm"})
    if any(band.name for band in bands):
        known["band_name"] = Coordinate(along, np.array([b.name or "" for b in bands]), {})
    if any(band.unit for band in bands) and not shared_unit(bands):
        known["band_unit"] = Coordinate(along, np.array([b.unit or "" for b in bands]), {})
    return known


def _spatial(grid: Grid) -> dict[str, Coordinate]:
    width, _, left, _, height, top = grid.transform[:6]
    known = {}
    for name, centres, geographic, direction in (
        ("y", top + height * (np.arange(grid.rows) + 0.5), "latitude", "north"),
        ("x", left + width * (np.arange(grid.columns) + 0.5), "longitude", "east"),
    ):
        attributes = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate"}
        if grid.crs and grid.crs.is_geographic:
            attributes |= {"standard_name": geographic, "units": f"degrees_{direction}"}
        elif grid.crs:
            metres = grid.crs.units_factor[1]
            attributes["units"] = "m" if metres == 1 else f"{metres} m"
        known[name] = Coordinate((name,), centres, attributes)
    return known
