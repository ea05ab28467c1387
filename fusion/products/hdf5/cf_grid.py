"""Where a netCDF variable lies, by the CF conventions."""

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from fusion.products.hdf5.cube import Cube, epsg
from fusion.products.hdf5.file import Hdf5File
from fusion.raster.cf import COLUMN_NAMES, LATITUDE_NAMES, LONGITUDE_NAMES, ROW_NAMES
from fusion.raster.grid import Grid

_LATITUDE = {"degrees_north", *LATITUDE_NAMES}
_LONGITUDE = {"degrees_east", *LONGITUDE_NAMES}
_MARKS = {
    "y": {"projection_y_coordinate", *ROW_NAMES, *_LATITUDE},
    "x": {"projection_x_coordinate", *COLUMN_NAMES, *_LONGITUDE},
}
_NO_VALUES = "This is a netCDF dimension but not a netCDF variable"


def axis_of(file: Hdf5File, dimension: str) -> str:
    """y or x by a dimension's name or attributes, and a dot for any other."""
    marks = _marks(file, dimension)
    return next((axis for axis, known in _MARKS.items() if marks & known), ".")


def grid_of(cube: Cube, y: str, x: str) -> Grid:
    """By its coordinates, else by each pixel's latitude and longitude, else not georeferenced."""
    file = cube.file
    mapping = file.text(cube.path, "grid_mapping").partition(":")[0] or "spatial_ref"
    beside = f"{cube.path.rpartition('/')[0]}/{mapping}".lstrip("/")
    mapping = beside if beside in file else mapping
    if any(file.text(axis, "NAME").startswith(_NO_VALUES) for axis in (y, x)):
        return _without_coordinates(cube, mapping, [y, x])
    crs = _crs(file, mapping) or (CRS.from_epsg(4326) if _marks(file, y) & _LATITUDE else None)
    (top, height), (left, width) = map(_edge_and_step, (file, file), (y, x), cube.shape)
    transform = Affine(width, 0, left, 0, height, top)
    if not crs and transform == Affine(1, 0, 0, 0, -1, cube.shape[0]):
        transform = Affine.identity()  # how a result with no position is written
    return cube.grid(crs, transform)


def _marks(file: Hdf5File, path: str) -> set[str]:
    stated = (file.text(path, key) for key in ("axis", "standard_name", "units"))
    return {mark.lower() for mark in (path.rpartition("/")[2], *stated)}


def _without_coordinates(cube: Cube, mapping: str, dimensions: list[str]) -> Grid:
    file = cube.file
    if stated := file.text(mapping, "GeoTransform"):
        return cube.grid(_crs(file, mapping), Affine.from_gdal(*map(float, stated.split())))
    planes = [path for path in file.datasets if file.dimensions(path) == dimensions]
    east, north = ([p for p in planes if _marks(file, p) & m] for m in (_LONGITUDE, _LATITUDE))
    return cube.swath(east[0], north[0]) if east and north else cube.grid(None, Affine.identity())


def _edge_and_step(file: Hdf5File, path: str, count: int) -> tuple[float, float]:
    centres = file.numbers(path, count=count)
    if count < 2 or not np.abs(centres).max() < 1e15:
        raise file.fault(f"has no two finite coordinates in {path}", "send a larger area")
    step = (centres[-1] - centres[0]) / (count - 1)
    rounding = 2 * float(np.spacing(np.abs(centres).max().astype(file.dataset(path).dtype)))
    if np.abs(centres - centres[0] - step * np.arange(count)).max() > abs(step) / 100 + rounding:
        raise file.fault(f"has uneven steps in {path}", "resample it onto a regular grid")
    metres = 1000 if file.text(path, "units") == "km" else 1
    return float(centres[0] - step / 2) * metres, float(step) * metres


def _crs(file: Hdf5File, mapping: str) -> CRS | None:
    if wkt := file.text(mapping, "crs_wkt") or file.text(mapping, "spatial_ref"):
        try:
            with rasterio.Env():  # or else GDAL prints its errors
                return CRS.from_wkt(wkt)
        except CRSError as error:
            raise file.fault(f"has no valid WKT in {mapping}", "correct its crs_wkt") from error
    if code := file.text(mapping, "epsg_code"):
        return epsg(file, code)
    if file.text(mapping, "grid_mapping_name") not in ("", "latitude_longitude"):
        remedy = "add the attribute crs_wkt to it"
        raise file.fault(f"gives its projection in {mapping} by parameters alone", remedy)
    return None
