"""Reading a large raster in parts: the pixels under some points, or strip after strip."""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio import windows
from rasterio.io import DatasetReader

from fusion.numerics.windows import Window
from fusion.products.product import Part
from fusion.raster.band_tags import read_bands
from fusion.raster.bands import Band
from fusion.raster.cog import BLOCK
from fusion.raster.environment import bare_grids_allowed
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.raster.image import open_image
from fusion.raster.inputs import Limits
from fusion.raster.origin import read_origin
from fusion.raster.placement import complete
from fusion.raster.upload import guarded, open_pixels
from fusion.sensors.spec import HsiSpec
from fusion.types import Array

_LARGEST_IN_MEMORY = 256 * 2**20
"""In bytes. A larger cube is mapped from a file."""
_VALUES_AT_ONCE = 2**23


@dataclass(frozen=True)
class FusedRaster:
    """A result. Unlike an upload's, its overviews can be trusted."""

    grid: Grid
    bands: Sequence[Band]
    dtype: str
    encoding: Encoding
    _dataset: DatasetReader

    @property
    def origin(self) -> Mapping[str, str]:
        """When its HSI was acquired, and how it was made."""
        return read_origin(self._dataset)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of bands, of rows and of columns."""
        return len(self.bands), *self.grid.shape

    def strips(self, stored: bool = False) -> Iterator[tuple[int, Window, Array]]:
        """Yield (band, window, values) in band-sequential order, physical unless `stored`."""
        whole = Window.whole(self.grid.shape)
        first = Window.whole((BLOCK, self.grid.columns))
        for band in range(len(self.bands)):
            encoding = self.encoding.of_bands([band])
            for top in range(0, self.grid.rows, BLOCK):
                window = first.move((top, 0)).intersect(whole)
                values = self._dataset.read([band + 1], window=windows.Window.from_slices(*window))
                yield band, window, (values if stored else encoding.decode(values))[0]

    def load(self, scratch: Path) -> Array:
        """The whole image. A large one is mapped from a nameless file on the disk of `scratch`."""
        if 4 * math.prod(self.shape) <= _LARGEST_IN_MEMORY:
            image = np.empty(self.shape, np.float32)
            for band, window, strip in self.strips():
                image[band, *window] = strip
            return image
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.writelines(strip.data for _, _, strip in self.strips())
            file.flush()
            return np.memmap(file, np.float32, "r+", shape=self.shape)

    def sample(self, points: Array, bands: Sequence[int]) -> Array:
        """`points` are (2, rows, columns) coordinates on `grid`. Gives (bands, rows, columns)."""
        return _sample(self._dataset, self.encoding, points, bands)


@contextmanager
def open_fused(address: str) -> Iterator[FusedRaster]:
    """From a path or a URL, of which only the blocks that are needed are fetched."""
    with guarded("the result"), open_geotiff(address) as dataset:
        grid = Grid.of(dataset)
        bands, _ = read_bands(dataset, dataset.count)
        encoding = Encoding(dataset.scales, dataset.offsets, dataset.nodata)
        yield FusedRaster(grid, bands, dataset.dtypes[0], encoding, dataset)


def open_geotiff(address: str) -> DatasetReader:
    """One of a result's files, from a path or a URL. Hold `guarded`."""
    with bare_grids_allowed():
        return rasterio.open(address, driver="GTiff")


class HsiOnGrid:
    """An HSI as a job read it, sampled by the coordinates of the job's result."""

    def __init__(self, paths: Sequence[Path], spec: HsiSpec, grid: Grid, limits: Limits) -> None:
        image = open_image(paths, "hsi", spec, limits)
        (stack,) = image.stacks
        self.bands: Sequence[Band] = image.bands
        self.georeferenced = stack.grid.georeferenced
        self._grid, self._own_grid = grid, complete(stack.source, grid, []).grid
        self._files = stack.files

    def sample(self, points: Array, bands: Sequence[int]) -> Array:
        """Take the nearest HSI pixel at each point, as `FusedRaster.sample` does."""
        points = self._grid.locate(points, self._own_grid)
        values = np.empty((len(bands), *points.shape[1:]), np.float32)
        indexes = np.array(bands)
        for part, encoding in self._files:
            if (held := (indexes >= 0) & (indexes < len(part.bands))).any():
                values[held] = _sample_part(part, encoding, points, indexes[held].tolist())
            indexes -= len(part.bands)
        return values


def _sample_part(part: Part, encoding: Encoding, points: Array, bands: Sequence[int]) -> Array:
    """A plain GeoTIFF is thinned by GDAL. Anything else is read in squares of bounded size."""
    if part.file and part.file.driver == "GTiff" and not part.masked:
        with open_pixels(part.file.path, part.name) as dataset, guarded(part.name):
            return _sample(dataset, encoding, points, bands)
    inside = part.grid.contains(points)
    pixels = points[:, inside].astype(int)
    found = np.empty((len(bands), pixels.shape[1]), np.float32)
    rows, columns = pixels // math.isqrt(_VALUES_AT_ONCE // len(part.bands))
    squares = rows * part.grid.columns + columns
    for square in np.unique(squares):
        own = pixels[:, squares == square]
        start, stop = own.min(axis=1), own.max(axis=1) + 1
        image = part.read(Window(*map(slice, start.tolist(), stop.tolist())), encoding)
        found[:, squares == square] = image[list(bands)][:, *(own - start[:, None])]
    values = np.full((len(bands), *inside.shape), np.nan, np.float32)
    values[:, inside] = found
    return values


def _sample(
    dataset: DatasetReader, encoding: Encoding, points: Array, bands: Sequence[int]
) -> Array:
    """One read of the window around the points, thinned to about as many pixels as points."""
    values = np.full((len(bands), *points.shape[1:]), np.nan, np.float32)
    inside = Grid(None, dataset.transform, *dataset.shape).contains(points)
    if not inside.any():
        return values
    pixels = points[:, inside].astype(int)
    start = pixels.min(axis=1, keepdims=True)
    size = pixels.max(axis=1, keepdims=True) + 1 - start
    thinned = np.minimum(size, max(inside.shape))
    stored = dataset.read(
        [band + 1 for band in bands],
        window=windows.Window(*start.ravel()[::-1], *size.ravel()[::-1]),
        out_shape=(len(bands), *thinned.ravel()),
    )
    rows, columns = (pixels - start) * thinned // size
    values[:, inside] = encoding.of_bands(bands).decode(stored)[:, rows, columns]
    return values
