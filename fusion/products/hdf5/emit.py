"""EMIT L2A: reflectance as a swath, and the flags of its MASK file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion.numerics.windows import Window
from fusion.products.hdf5.cube import Cube, bands_of
from fusion.products.hdf5.file import Hdf5File
from fusion.products.metadata import iso_time
from fusion.products.product import Delivery, Flags, Product
from fusion.raster.inputs import Limits
from fusion.types import Mask

_BANDS = "sensor_band_parameters"
_POSITIONS = ("location/lon", "location/lat")
_FILL = -9999
_NOT_RETRIEVED = np.float32(-0.01)
"""What the bands of deep water absorption hold."""


def read(file: Hdf5File, delivery: Delivery) -> Product | None:
    """A MASK file is a product of flags alone, and an uncertainty file one of nothing."""
    if not (file.text("/", "instrument") == "EMIT" or file.file_name.startswith("EMIT_L2A")):
        return None
    if "reflectance_uncertainty" in file:
        return Product("EMIT L2A", ())
    if "mask" in file and "reflectance" not in file:
        return Product("EMIT L2A", (), (_flags(file),))
    if not any(path.startswith((_BANDS, "location")) for path in file.datasets):
        return None  # exported by another program, which kept the name or the attributes
    cube = Cube(file, "reflectance", "yxb")
    centres = file.numbers(f"{_BANDS}/wavelengths", count=cube.count)
    widths, good = cube.listed(f"{_BANDS}/fwhm"), cube.listed(f"{_BANDS}/good_wavelengths")
    part = cube.part(cube.swath(*_POSITIONS), bands_of(centres, widths, good), _FILL)
    part = replace(part, missing=lambda _, stored: stored == _NOT_RETRIEVED)
    acquired = iso_time(file.text("/", "time_coverage_start"))
    return Product("EMIT L2A", (part,), acquired=acquired)


def open_mask(path: Path, name: str, limits: Limits) -> Flags:
    """A MASK file that was sent alone, as a mask."""
    file = Hdf5File(path, name, limits)
    if "mask" not in file:
        raise file.fault("is HDF5, but no MASK file of EMIT", "send the mask as a GeoTIFF")
    with file.guarded():
        return _flags(file)


def _flags(file: Hdf5File) -> Flags:
    """Every flag but water, which is ground like any other. AOD and vapour are amounts."""
    cube = Cube(file, "mask", "yxb")
    names = [name.lower() for name in file.texts(f"{_BANDS}/mask_bands")]
    if len(names) != cube.count:
        raise file.fault(f"does not name each layer of its mask in {_BANDS}/mask_bands")
    flag, water, aggregate = (
        np.array([word in name for name in names]) for word in ("flag", "water", "aggregate")
    )

    def flagged(window: Window) -> Mask:
        raised = cube.read(window) > 0
        on_land = raised[flag & aggregate].any(axis=0) & ~raised[flag & water].any(axis=0)
        return np.asarray(raised[flag & ~water & ~aggregate].any(axis=0) | on_land)

    return Flags("MASK", cube.swath(*_POSITIONS), flagged)
