"""How an image is stored: its TIFF tags, and the bytes of each block."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from rasterio.io import MemoryFile

from fusion.raster import tiff
from fusion.raster.bands import Band, write_bands
from fusion.raster.environment import bare_grids_allowed
from fusion.raster.grid import Grid
from fusion.raster.output import OutputSpec
from fusion.raster.sink import page_aligned
from fusion.types import Array

_INT16_NODATA = -32768
_INT16_PEAK = 32767
_ANYWHERE = Affine.scale(2, -2)
"""For a file of which only the tiles are kept: without a position, rasterio would warn."""


class Tiles(NamedTuple):
    """One for each band, end to end: many small writes would each wait for the GIL."""

    data: bytes | memoryview
    sizes: Array


class Encoder:
    """Encodes square blocks of `side` pixels, each band as one tile. Any thread can use it."""

    def __init__(
        self,
        bands: Sequence[Band],
        output: OutputSpec,
        side: int,
        value_range: tuple[Array, Array] | None,
    ) -> None:
        self.side = side
        self._bands = bands
        self._compressed = output.compression != "none"
        self._dtype = np.dtype(output.dtype).newbyteorder("<")
        self._scaling = None
        if output.dtype == "int16":
            if value_range is None:
                raise ValueError("int16 output needs a value_range")
            self._scaling = _scale_and_offset(*value_range)
        self._nodata = _INT16_NODATA if self._scaling else np.nan
        self._profile: dict[str, Any] = {
            "driver": "GTiff",
            "height": side,
            "width": side,
            "count": len(bands),
            "dtype": output.dtype,
            "photometric": "minisblack",
            "interleave": "band",
            "tiled": True,
            "blockxsize": side,
            "blockysize": side,
            "bigtiff": "yes",
            "endianness": "little",
        }
        if self._compressed:
            # Higher levels take several times as long on noisy data, and save almost nothing.
            level = "zstd_level" if output.compression == "zstd" else "zlevel"
            predictor = 2 if self._scaling else 3
            self._profile |= {"compress": output.compression, "predictor": predictor, level: 1}

    @property
    def block_bytes(self) -> int:
        """The size of a block before compression."""
        return len(self._bands) * self.side**2 * self._dtype.itemsize

    def tags(self, grid: Grid, origin: Mapping[str, str] | None = None) -> tiff.Directory:
        """The tags that GDAL gives an empty file of one block at the corner of this grid."""
        position = {"crs": grid.crs, "transform": grid.transform if grid.georeferenced else None}
        with MemoryFile() as memory, bare_grids_allowed():
            with memory.open(
                **self._profile, **position, nodata=self._nodata, sparse_ok=True
            ) as file:
                write_bands(file, self._bands)
                file.update_tags(**(origin or {}))
                if self._scaling:
                    file.scales, file.offsets = (values.tolist() for values in self._scaling)
            return tiff.read_directory(memory.read())

    def encode(self, image: Array) -> Tiles:
        """Turn a block into stored bytes, which may share the block's memory."""
        block = self._quantise(image, *self._scaling) if self._scaling else image
        block = np.ascontiguousarray(block, self._dtype)
        if self._compressed:
            return self._compress(block)
        return Tiles(block.data.cast("B"), np.full(len(block), block[0].nbytes))

    def _quantise(self, image: Array, scale: Array, offset: Array) -> Array:
        stored = page_aligned(image.shape, self._dtype)
        for index, band in enumerate(image):  # one band at a time stays in the cache
            steps = np.rint((band - offset[index]) / scale[index]).clip(-_INT16_PEAK, _INT16_PEAK)
            stored[index] = np.fmax(steps, _INT16_NODATA)
        return stored

    def _compress(self, block: Array) -> Tiles:
        with MemoryFile() as memory:
            with memory.open(**self._profile, transform=_ANYWHERE) as file:
                file.write(block)
            data = memory.read()
        directory = tiff.read_directory(data)
        offsets, sizes = (directory[tag].values for tag in (tiff.TILE_OFFSETS, tiff.TILE_SIZES))
        parts = (memoryview(data)[at : at + size] for at, size in zip(offsets, sizes, strict=True))
        return Tiles(b"".join(parts), sizes)


def _scale_and_offset(low: Array, high: Array) -> tuple[Array, Array]:
    """Spread each band's range over int16. A constant or empty band gets a scale of 1."""
    low, high = (np.where(np.isfinite(end), end, 0).astype(np.float64) for end in (low, high))
    scale = np.where(high > low, (high - low) / (2 * _INT16_PEAK), 1)
    return scale.astype(np.float32), ((low + high) / 2).astype(np.float32)
