"""ENVI's flat data file, which GDAL decodes by window."""

import gzip
import threading
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio import windows
from rasterio.io import DatasetReader

from fusion.numerics.windows import Window
from fusion.products.envi.header import Header
from fusion.products.metadata import faulty, number
from fusion.products.product import Part
from fusion.raster.bands import Band
from fusion.raster.environment import bare_grids_allowed
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.raster.inputs import Limits
from fusion.raster.upload import check_counts, check_header, guarded
from fusion.types import Array

_NEEDED = ("samples", "lines", "bands", "data type")
_LAYOUT = (
    *_NEEDED,
    "header offset",
    "interleave",
    "byte order",
    "file compression",
    "major frame offsets",
    "map info",
    "projection info",
    "coordinate system string",
    "geo points",
    "rpc info",
)
"""All that GDAL is shown of a header. It would stop reading at a long list of wavelengths."""
_MISMATCH = "is truncated, or does not match its header; download or export both again"


def open_data(path: Path, header: Header, name: str, limits: Limits) -> Part:
    """Its grid and stored values. The bands are left for the header to describe."""
    sizes = {key: number(header.get(key), f"{key} in its header", name, True) for key in _NEEDED}
    pixels = int(sizes["samples"] * sizes["lines"])
    check_counts(name, int(sizes["bands"]), pixels, limits)
    if header.get("interleave", "bsq").lower() not in ("bsq", "bil", "bip"):
        raise faulty(name, "has no valid interleave in its header", "state bsq, bil or bip")
    _check_length(path, header, name, pixels * int(sizes["bands"]))
    dataset, lock = _open_alone(path, header, name, limits), threading.Lock()

    def stored(window: Window) -> Array:
        with lock, guarded(name, _MISMATCH):
            return np.asarray(dataset.read(window=windows.Window.from_slices(*window)))

    bands, encoding = (Band(),) * dataset.count, Encoding.uniform(dataset.count)
    return Part(name, Grid.of(dataset), bands, encoding, dataset.dtypes[0], stored)


def _open_alone(path: Path, header: Header, name: str, limits: Limits) -> DatasetReader:
    """The driver looks beside the data for more files, so it gets a folder with only these two."""
    with TemporaryDirectory() as folder, guarded(name, _MISMATCH), bare_grids_allowed():
        (link := Path(folder, "cube")).symlink_to(path.absolute())
        fields = "".join(f"{key} = {header[key]}\n" for key in _LAYOUT if key in header)
        link.with_suffix(".hdr").write_text(f"ENVI\n{fields}", "utf-8")
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="NO", CPL_VSIL_GZIP_WRITE_PROPERTIES="NO"):
            dataset = DatasetReader(str(link), driver=["ENVI"])
            check_header(dataset, name, limits)
    return dataset


def _check_length(path: Path, header: Header, name: str, values: int) -> None:
    """GDAL would read zeros past the end of the file."""
    width = {"1": 1, "2": 2, "3": 4, "4": 4, "5": 8, "12": 2, "13": 4, "14": 8, "15": 8}
    if header["data type"] not in width:
        raise faulty(name, "has a complex or unknown data type", "export it as real numbers")
    start = number(header.get("header offset", "0"), "header offset in its header", name)
    needed, size = int(start) + values * width[header["data type"]], path.stat().st_size
    packed = header.get("file compression", "0") != "0"
    if start < 0 or not (_unpacks_to(path, needed) if packed else size >= needed):
        raise faulty(name, f"lacks some of the {needed:,} bytes that its header describes")


def _unpacks_to(path: Path, needed: int) -> bool:
    try:
        with path.open("rb") as file:
            # A gzip file ends in its unpacked length, modulo 2^32, unless it has several members.
            file.seek(-4, 2)
            if int.from_bytes(file.read(), "little") == needed % 2**32:
                return True
        with gzip.open(path) as unpacked:
            return unpacked.seek(needed) == needed
    except (OSError, EOFError, OverflowError, zlib.error):
        return False
