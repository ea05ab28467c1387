"""Opening a file that a stranger sent: it reaches no other file and declares no absurd size."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving
from rasterio.errors import CRSError, RasterioError
from rasterio.io import DatasetReader

from fusion.errors import FusionError
from fusion.raster import tiff
from fusion.raster.environment import bare_grids_allowed, bounded_cache
from fusion.raster.inputs import Limits

CROP = "crop it to the area that you need"
SMALLER_BLOCKS = "rewrite it with gdal_translate -co TILED=YES -co INTERLEAVE=BAND"

_LONGEST_IN_SQUARES = 8
"""The longest side of a file, in sides of the largest square that is admitted."""
_FARTHEST = 1e15
"""In a CRS's units. Within it, no step from one grid to another overflows."""
_DRIVERS = ["GTiff", "JP2OpenJPEG"]
_DAMAGED = "is truncated or damaged; download or export it again"
_FOREIGN = (
    "is not a GeoTIFF or JPEG 2000 file or a known product, or is truncated; "
    "send ENVI data with its .hdr, and convert other formats with gdal_translate -of GTiff"
)


@contextmanager
def guarded(name: str, fault: str = _DAMAGED) -> Iterator[None]:
    """Bound GDAL's cache, keep it from side-car files, and hide its messages, which hold paths."""
    try:
        alone = rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO")
        with alone, bounded_cache():
            yield
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        raise FusionError("unreadable-raster", f"{name} {fault}") from error


def open_header(path: Path, name: str, limits: Limits) -> DatasetReader:
    """Open a GeoTIFF or JPEG 2000 file for its tags, and refuse it for whatever they reveal."""
    dataset = _open(path, name)
    with guarded(name):
        check_header(dataset, name, limits)
        if dataset.driver == "GTiff":
            _check_complete(dataset, name, path)
    return dataset


def check_header(dataset: DatasetReader, name: str, limits: Limits) -> None:
    """Refuse a dataset of any format for its type, its size or its geometry. Hold `guarded`."""
    _check_type(dataset, name)
    check_size(name, dataset.count, dataset.shape, limits)
    size = block_bytes(dataset)
    check_limit(name, size, "bytes in one block", limits.max_block_bytes, SMALLER_BLOCKS)
    _check_geometry(dataset, name)


def open_pixels(path: Path, name: str, direct: bool = False) -> DatasetReader:
    """Open it again without overviews, since a tag can name any file as their source.

    This view is no use for tags: it drops descriptions, and garbles a missing geotransform.
    A `direct` one reads uncompressed data past GDAL's cache, which pays for tiles but not strips.
    """
    with rasterio.Env(GTIFF_DIRECT_IO=direct):
        return _open(path, name, OVERVIEW_LEVEL="NONE")


def check_limit(name: str, amount: int, what: str, limit: int, remedy: str) -> None:
    """Refuse an amount over its limit as too-large, in a sentence that ends with the remedy."""
    if amount > limit:
        detail = f"{name} has {amount:,} {what} and the limit is {limit:,}; {remedy}"
        raise FusionError("too-large", detail)


def check_counts(name: str, bands: int, pixels: int, limits: Limits) -> None:
    """Refuse an image of any format for too many bands or pixels."""
    check_limit(name, bands, "bands", limits.max_bands, "send fewer bands")
    check_limit(name, pixels, "pixels", limits.max_pixels, CROP)


def check_size(name: str, bands: int, shape: tuple[int, int], limits: Limits) -> None:
    """Refuse it for those counts or for a long side: a thin strip has very many tiles."""
    check_counts(name, bands, math.prod(shape), limits)
    longest = _LONGEST_IN_SQUARES * math.isqrt(limits.max_pixels)
    check_limit(name, max(shape), "pixels along one side", longest, CROP)


def block_bytes(dataset: DatasetReader) -> int:
    """The least that GDAL decodes to read one pixel."""
    depth = 1 if dataset.interleaving is Interleaving.band else dataset.count
    return int(math.prod(dataset.block_shapes[0]) * depth * np.dtype(dataset.dtypes[0]).itemsize)


def _open(path: Path, name: str, **options: str) -> DatasetReader:
    with guarded(name, _FOREIGN), bare_grids_allowed():
        # rasterio.open takes only one driver.
        return DatasetReader(
            str(path.absolute()), driver=_DRIVERS, GEOREF_SOURCES="INTERNAL", **options
        )


def _check_type(dataset: DatasetReader, name: str) -> None:
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        detail = f"{name} holds complex numbers; send reflectance or radiance as real numbers"
        raise FusionError("unreadable-raster", detail)
    if len(set(dataset.dtypes)) != 1:
        detail = f"{name} has no bands, or bands of different types; export it with one data type"
        raise FusionError("unreadable-raster", detail)


def _check_complete(dataset: DatasetReader, name: str, path: Path) -> None:
    """A cut GeoTIFF usually opens. Its tags or a band's last block show it, or else a read."""
    with path.open("rb") as file:
        end = tiff.end_of_tags(file)
    rows, columns = dataset.block_shapes[0]
    last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
    for band in dataset.indexes:
        offset = dataset.get_tag_item(f"BLOCK_OFFSET_{last}", "TIFF", bidx=band)
        size = dataset.get_tag_item(f"BLOCK_SIZE_{last}", "TIFF", bidx=band)
        end = max(end, int(offset or 0) + int(size or 0))
    if end > path.stat().st_size:
        raise FusionError("unreadable-raster", f"{name} {_DAMAGED}")


def _check_geometry(dataset: DatasetReader, name: str) -> None:
    transform = dataset.transform
    if transform.is_identity and (dataset.tags(ns="RPC") or dataset.gcps[0]):
        detail = (
            f"{name} is located only by RPCs or ground control points; "
            "orthorectify it first, for example with gdalwarp"
        )
        raise FusionError("not-orthorectified", detail)
    if not np.abs(transform[:6]).max() < _FARTHEST or abs(transform.determinant) < _FARTHEST**-2:
        detail = (
            f"{name} has a geotransform whose pixels have no area or lie nowhere on Earth; "
            "correct it with gdal_edit"
        )
        raise FusionError("unreadable-raster", detail)
