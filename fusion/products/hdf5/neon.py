"""NEON's airborne reflectance, as a tile or a flight line."""

import math
import re

import numpy as np
from affine import Affine

from fusion.products.hdf5.cube import Cube, bands_of, epsg
from fusion.products.hdf5.file import Hdf5File
from fusion.products.metadata import iso_time
from fusion.products.product import Delivery, Product


def read(file: Hdf5File, delivery: Delivery) -> Product | None:
    """The site's name is the file's one group."""
    marks = (
        re.match(r"[^/]+/Reflectance(?=/(Metadata/|Reflectance_Data))", p) for p in file.datasets
    )
    if not (root := next((mark[0] for mark in marks if mark), None)):
        return None
    cube = Cube(file, f"{root}/Reflectance_Data", "yxb")
    spectral, system = f"{root}/Metadata/Spectral_Data", f"{root}/Metadata/Coordinate_System"
    centres = file.numbers(f"{spectral}/Wavelength", count=cube.count)
    good = np.ones(cube.count, bool)
    for absorption in ("Band_Window_1_Nanometers", "Band_Window_2_Nanometers"):
        if file.has(root, absorption):
            low, high = file.numbers(root, absorption, 2)
            good &= (centres < low) | (centres > high)
    if not (transform := parse_map_info(file.text(f"{system}/Map_Info"))):
        raise file.fault(f"has no corner and pixel size in {system}/Map_Info")
    grid = cube.grid(epsg(file, file.text(f"{system}/EPSG Code")), transform)
    if (divisor := file.number(cube.path, "Scale_Factor")) <= 0:
        raise file.fault("has a Scale_Factor that is not positive")
    bands = bands_of(centres, cube.listed(f"{spectral}/FWHM"), good)
    part = cube.part(grid, bands, cube.fill("Data_Ignore_Value"), 1 / divisor)
    day = re.search(r"_(20\d{6})_", file.file_name)  # only a flight line has one
    return Product("NEON", (part,), acquired=iso_time(day[1]) if day else None)


def parse_map_info(text: str) -> Affine | None:
    """ENVI's list: a projection, a pixel counted from 1, its position, and a pixel's size."""
    fields = [field.strip() for field in text.lower().strip("{} ").split(",")]
    turn = next((f.partition("=")[2] for f in fields if f.startswith("rotation")), "0")
    try:
        numbers = [float(field) for field in (*fields[1:7], turn)]
        column, row, x, y, width, height, degrees = numbers
    except ValueError:
        return None
    if not (all(map(math.isfinite, numbers)) and width > 0 and height > 0):
        return None
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    a, b, d, e = cos * width, sin * height, sin * width, -cos * height
    return Affine(
        a, b, x - a * (column - 1) - b * (row - 1), d, e, y - d * (column - 1) - e * (row - 1)
    )
