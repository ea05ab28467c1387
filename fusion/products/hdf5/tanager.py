"""Planet's Tanager, orthorectified: an HDF-EOS5 grid of reflectance or radiance."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from affine import Affine

from fusion.products.hdf5.cube import Cube, bands_of, epsg
from fusion.products.hdf5.file import Hdf5File
from fusion.products.metadata import iso_time
from fusion.products.product import Delivery, Flags, Product
from fusion.raster.grid import Grid

_ROOT = "HDFEOS/GRIDS/HYP"
_STRUCTURE = "HDFEOS INFORMATION/StructMetadata.0"
_CUBES = ("surface_reflectance", "toa_radiance")
_MASKS = ("beta_cloud_mask", "beta_cirrus_mask")


class Extent(NamedTuple):
    """A grid's outer edges, and its EPSG code if it lies in a UTM zone."""

    left: float
    top: float
    right: float
    bottom: float
    code: int | None


def read(file: Hdf5File, delivery: Delivery) -> Product | None:
    """Reflectance is preferred where a file has both."""
    if any(path.startswith("HDFEOS/SWATHS/HYP/") for path in file.datasets):
        raise file.fault("is a basic Tanager product", "download the scene's ortho product")
    fields = {p.rpartition("/")[2]: p for p in file.datasets if p.startswith(f"{_ROOT}/")}
    if not fields:
        return None
    if not (path := next((fields[name] for name in _CUBES if name in fields), None)):
        raise file.fault(f"lacks {' or '.join(_CUBES)} in {_ROOT}")
    cube = Cube(file, path, "byx")
    centres = file.numbers(path, "wavelengths", cube.count)
    bands = bands_of(centres, cube.listed(path, "fwhm"), cube.listed(path, "good_wavelengths"))
    bands = [replace(band, unit=file.text(path, "Unit")[:40] or None) for band in bands]
    grid = _grid(cube)
    masks = [
        _flags(name, grid, cube.beside(fields[name], "yx")) for name in _MASKS if name in fields
    ]
    start = re.match(r"(\d{8})_(\d{6})_", file.file_name)
    acquired = iso_time(f"{start[1]}T{start[2]}Z") if start else None
    part = cube.part(grid, bands, cube.fill("_FillValue"))
    return Product("Tanager", (part,), tuple(masks), acquired)


def parse_structure(text: str) -> Extent | None:
    """The grid HYP in HDF-EOS's lines of key=value."""
    lines = text.partition('GridName="HYP"')[2] or text
    pairs = (line.partition("=") for line in reversed(lines.splitlines()))
    values = {key.strip(): value.strip(" \t()\0") for key, _, value in pairs}
    try:
        left, top = map(float, values["UpperLeftPointMtrs"].split(","))
        right, bottom = map(float, values["LowerRightMtrs"].split(","))
        zone = int(values.get("ZoneCode", 0))
    except (KeyError, ValueError):
        return None
    if not all(map(math.isfinite, (left, top, right, bottom))):
        return None
    in_utm = values.get("Projection", "UTM").endswith("UTM") and 1 <= abs(zone) <= 60
    code = (32600 if zone > 0 else 32700) + abs(zone) if in_utm else None
    return Extent(left, top, right, bottom, code)


def _grid(cube: Cube) -> Grid:
    file, (rows, columns) = cube.file, cube.shape
    if not (extent := parse_structure(file.text(_STRUCTURE))):
        raise file.fault(f"has no corners in {_STRUCTURE}")
    left, top, right, bottom, code = extent
    transform = Affine((right - left) / columns, 0, left, 0, (bottom - top) / rows, top)
    return cube.grid(epsg(file, file.text(_ROOT, "epsg_code") or str(code)), transform)


def _flags(name: str, grid: Grid, layer: Cube) -> Flags:
    return Flags(name, grid, lambda window: layer.read(window)[0] == 1)
