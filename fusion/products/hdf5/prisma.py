"""PRISMA L2D: two cubes as one in ascending order, and the panchromatic band."""

from dataclasses import replace

import numpy as np
from affine import Affine

from fusion.numerics.windows import Window
from fusion.products.hdf5.cube import Cube, bands_of, epsg
from fusion.products.hdf5.file import Hdf5File
from fusion.products.metadata import iso_time
from fusion.products.product import Delivery, Flags, Part, Product
from fusion.raster.bands import Band
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.types import Array

_CUBES = "HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields"
_PAN = "HDFEOS/SWATHS/PRS_L2D_PCO/Data Fields"
_ERRORS = "PIXEL_L2_ERR_MATRIX"
_DETECTORS = ("Vnir", "Swir")
_PIXEL = 30.0


def read(file: Hdf5File, delivery: Delivery) -> Product | None:
    """The lower levels, which are not on a map, are refused."""
    if not any(path.startswith("HDFEOS/SWATHS/PRS_") for path in file.datasets):
        return None
    if not any(path.startswith("HDFEOS/SWATHS/PRS_L2D") for path in file.datasets):
        raise file.fault("is a PRISMA product of level L1, L2B or L2C", "order the scene as L2D")
    vnir = Cube(file, f"{_CUBES}/VNIR_Cube", "ybx")
    cubes = [vnir, vnir.beside(f"{_CUBES}/SWIR_Cube", "ybx")]
    counts = [cube.count for cube in cubes]
    centres, widths = (
        np.hstack(
            [file.numbers("/", f"{key}_{d}", n) for d, n in zip(_DETECTORS, counts, strict=True)]
        )
        for key in ("List_Cw", "List_Fwhm")
    )
    order = np.argsort(centres, kind="stable")
    order = order[centres[order] > 0]
    if not order.size:
        raise file.fault("has no wavelength in List_Cw_Vnir or List_Cw_Swir")
    scale, offset = np.repeat([_scaling(file, d) for d in _DETECTORS], counts, axis=0)[order].T

    def ascending(pair: list[Cube], window: Window) -> Array:
        return np.asarray(np.concatenate([cube.read(window) for cube in pair])[order])

    grid = _grid(vnir)
    part = Part(
        name=file.name,
        grid=grid,
        bands=tuple(bands_of(centres[order], widths[order], unit="nm")),
        encoding=Encoding(tuple(scale.tolist()), tuple(offset.tolist()), None),
        dtype=vnir.dtype,
        stored=lambda window: ascending(cubes, window),
        missing=lambda _, stored: np.asarray(~stored.any(axis=0)),
    )
    masks = []
    paths = [f"{_CUBES}/{detector.upper()}_{_ERRORS}" for detector in _DETECTORS]
    if any(path in file for path in paths):
        errors = [vnir.beside(path, "ybx") for path in paths]
        if [cube.count for cube in errors] != counts:
            raise file.fault(f"has other bands in a {_ERRORS} than in its cube")
        masks.append(Flags(_ERRORS, grid, lambda window: ascending(errors, window) != 0))
    acquired = iso_time(file.text("/", "Product_StartTime"))
    pan = replace(_pan(file, grid), acquired=acquired) if f"{_PAN}/Cube" in file else None
    return Product("PRISMA L2D", (part,), tuple(masks), acquired, pan=pan)


def _grid(cube: Cube) -> Grid:
    file = cube.file
    x, y = (file.number("/", f"Product_ULcorner_{axis}") for axis in ("easting", "northing"))
    transform = Affine(_PIXEL, 0, x - _PIXEL / 2, 0, -_PIXEL, y + _PIXEL / 2)
    return cube.grid(epsg(file, str(file.number("/", "Epsg_Code"))), transform)


def _scaling(file: Hdf5File, detector: str) -> tuple[float, float]:
    low, high = (file.number("/", f"L2Scale{detector}{end}") for end in ("Min", "Max"))
    return (high - low) / 65535, low


def _pan(file: Hdf5File, ground: Grid) -> Product:
    cube = Cube(file, f"{_PAN}/Cube", "yx")
    grid = ground.stretched(cube.shape)
    part = cube.part(grid, [Band(name="pan")], 0, *_scaling(file, "Pan"))
    masks = []
    if f"{_PAN}/{_ERRORS}" in file:
        errors = cube.beside(f"{_PAN}/{_ERRORS}", "yx")
        masks.append(Flags(_ERRORS, grid, lambda window: errors.read(window)[0] != 0))
    return Product("PRISMA L2D panchromatic", (part,), tuple(masks), wavelength_source=None)
