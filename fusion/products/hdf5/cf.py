"""A cube in a CF netCDF-4 file, with its axes in any order."""

from dataclasses import replace

import numpy as np

from fusion.errors import FusionError
from fusion.numerics.windows import Window
from fusion.products.hdf5.cf_grid import axis_of, grid_of
from fusion.products.hdf5.cube import Cube, bands_of
from fusion.products.hdf5.file import Hdf5File
from fusion.products.product import Delivery, Product
from fusion.raster.band_tags import band_name
from fusion.raster.bands import Band
from fusion.raster.cf import GOOD_BAND_NAMES, WAVELENGTH_NAMES
from fusion.raster.origin import ACQUIRED, parse_acquired
from fusion.raster.swath import Swath
from fusion.types import Array

_CENTRES = (*WAVELENGTH_NAMES, "central_wavelength")
_LENGTHS = ("nm", "nanometer", "nanometre", "um", "µm", "micrometer", "micrometre", "micron")
_DATES = (ACQUIRED, "acquisition_date", "time_coverage_start")


def read(file: Hdf5File, delivery: Delivery) -> Product | None:
    """Rows that run north are turned over, so that a result on this grid has north up."""
    cubes = {path: axes for path in file.datasets if (axes := _axes(file, path))}
    if not cubes:
        return None
    path = _chosen(file, list(cubes), delivery.variable)
    axes = cubes[path]
    cube, dimensions = Cube(file, path, axes), dict(zip(axes, file.dimensions(path), strict=True))
    grid = grid_of(cube, dimensions["y"], dimensions["x"])
    rows = grid.rows

    def turned(window: Window) -> Array:
        span = slice(rows - window.rows.stop, rows - window.rows.start)
        return cube.read(Window(span, window.columns))[:, ::-1].copy()

    northward = not isinstance(grid, Swath) and grid.georeferenced and grid.transform.e > 0
    bands = _bands(cube, dimensions["b"])
    part = cube.part(
        grid.resampled((rows, 0), (-1, 1), grid.shape) if northward else grid,
        bands,
        cube.fill("_FillValue", "missing_value"),
        file.number(path, "scale_factor", 1.0),
        file.number(path, "add_offset", 0.0),
        turned if northward else None,
    )
    dates = {key: file.text(path, key) or file.text("/", key) for key in _DATES}
    product = Product("CF netCDF", (part,), acquired=parse_acquired(dates))
    known = any(band.wavelength_nm for band in bands)
    return product if known else replace(product, wavelength_source=None)


def _axes(file: Hdf5File, path: str) -> str | None:
    """A cube has rows, columns and one more axis. Any others, such as a time, have one step."""
    shape = file.dataset(path).shape or ()
    if len(shape) < 3 or len(dimensions := file.dimensions(path)) != len(shape):
        return None
    axes = [axis_of(file, dimension) for dimension in dimensions]
    others = sorted((i for i, axis in enumerate(axes) if axis == "."), key=shape.__getitem__)
    if (axes.count("y"), axes.count("x")) != (1, 1) or any(shape[i] > 1 for i in others[:-1]):
        return None
    axes[others[-1]] = "b"
    return "".join(axes)


def _chosen(file: Hdf5File, paths: list[str], variable: str | None) -> str:
    named = [path for path in paths if variable in (None, path, path.rpartition("/")[2])]
    if len(named) == 1:
        return named[0]
    problem = "several cubes" if named else f"no cube named {variable}"
    choices = ", ".join(path[:80] for path in paths[:20])
    detail = (
        f"{file.name} has {problem}; set the image's `variable` in the spec to one of: {choices}"
    )
    raise FusionError("invalid-request", detail)


def _bands(cube: Cube, dimension: str) -> list[Band]:
    file = cube.file
    along = {
        path.rpartition("/")[2].lower(): path
        for path in file.datasets
        if file.dataset(path).shape == (cube.count,)
        and (path == dimension or file.dimensions(path) == [dimension])
    }
    marked = [p for p in along.values() if file.text(p, "standard_name").endswith("wavelength")]
    marked += [along[name] for name in _CENTRES if name in along]
    if file.text(dimension, "units").lower().removesuffix("s") in _LENGTHS:
        marked.append(dimension)
    centres, unit = np.zeros(cube.count), ""
    if marked:
        centres, unit = file.numbers(marked[0], count=cube.count), file.text(marked[0], "units")
    if unit == "m":
        centres, unit = centres * 1e9, "nm"
    widths = cube.listed(along.get("fwhm", ""))
    if widths is not None and file.text(along["fwhm"], "units") == "m":
        widths = widths * 1e9
    flags = next((along[n] for n in GOOD_BAND_NAMES if n in along), "")
    names = file.texts(along.get("band_name", "")) or [""] * cube.count
    units = file.texts(along.get("band_unit", "")) or [file.text(cube.path, "units")] * cube.count
    bands = bands_of(centres, widths, cube.listed(flags), unit)
    return [
        replace(band, name=band_name(name), unit=" ".join(own[:200].split()) or None)
        for band, name, own in zip(bands, names, units, strict=True)
    ]
