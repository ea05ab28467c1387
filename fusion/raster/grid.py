"""Where a raster's pixels lie on the ground."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from fusion.numerics.windows import Window
from fusion.types import Array, Document


class GridInfo(Document):
    """A raster's size and position."""

    crs: str | None
    """An authority code such as EPSG:32633, or WKT."""
    transform: tuple[float, float, float, float, float, float]
    """[a, b, c, d, e, f], with x = a * column + b * row + c and y = d * column + e * row + f."""
    rows: int
    columns: int
    bounds: tuple[float, float, float, float]
    """[left, bottom, right, top] in the CRS."""


@dataclass(frozen=True)
class Grid:
    """Pixel (i, j) covers the rows [i, i + 1) and the columns [j, j + 1)."""

    crs: CRS | None
    transform: Affine
    rows: int
    columns: int

    @staticmethod
    def of(dataset: DatasetReader) -> "Grid":
        """The grid that an open file states."""
        return Grid(dataset.crs or None, dataset.transform, *dataset.shape)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows come before columns, as in NumPy."""
        return self.rows, self.columns

    @property
    def georeferenced(self) -> bool:
        """GDAL gives the identity for a file that has no geotransform."""
        return not self.transform.is_identity

    @property
    def on_earth(self) -> bool:
        """Whether it has a CRS, other than an engineering one, which no other converts to."""
        return bool(self.crs and (self.crs.is_projected or self.crs.is_geographic))

    @property
    def rotated(self) -> bool:
        """Whether x changes down a column, or y along a row."""
        return bool(self.transform.b or self.transform.d)

    def window(self, window: Window) -> "Grid":
        """The part of this grid inside a window."""
        return self.resampled(window.corner, (1, 1), window.shape)

    def resampled(
        self, origin: tuple[float, float], ratio: tuple[float, float], shape: tuple[int, int]
    ) -> "Grid":
        """A grid with the same axes that starts at `origin`, with pixels `ratio` times as large."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = _apply(self.transform, origin[1], origin[0])
        transform = Affine(a * ratio[1], b * ratio[0], x, d * ratio[1], e * ratio[0], y)
        return Grid(self.crs, transform, *shape)

    def stretched(self, shape: tuple[int, int]) -> "Grid":
        """The same ground, cut into another number of pixels."""
        return self.resampled((0, 0), (self.rows / shape[0], self.columns / shape[1]), shape)

    def pixel_at(self, x: Array, y: Array) -> Array:
        """The (row, column) coordinates of points given in this grid's CRS."""
        return np.array(_apply(~self.transform, x, y)[::-1])

    def locate(self, points: Array, on: "Grid") -> Array:
        """This grid's (row, column) coordinates as those of another; NaN beyond its CRS."""
        x, y = _apply(self.transform, points[1].ravel(), points[0].ravel())
        if self.crs != on.crs:
            try:
                x, y = np.array(warp.transform(self.crs, on.crs, x, y))
            except CPLE_BaseError:
                return np.full(points.shape, np.nan)
        known = np.isfinite(x + y)
        located = on.pixel_at(np.where(known, x, np.nan), np.where(known, y, np.nan))
        return located.reshape(points.shape)

    def contains(self, points: Array) -> Array:
        """Which (row, column) coordinates lie on the grid."""
        rows, columns = points
        return np.asarray(
            (rows >= 0) & (rows < self.rows) & (columns >= 0) & (columns < self.columns)
        )

    def lattice(self, side: int) -> Array:
        """Evenly spread coordinates from corner to corner, as (2, side, side)."""
        axes = [np.linspace(0, size, side) for size in self.shape]
        return np.array(np.meshgrid(*axes, indexing="ij"))

    def matches(self, other: "Grid", within: float = 1e-3) -> bool:
        """Whether the two have the same pixels, but for rounding in their headers."""
        if (self.shape, self.crs) != (other.shape, other.crs):
            return False
        corners = self.lattice(2)
        return np.allclose(self.locate(corners, other), corners, rtol=0, atol=within)

    def describe(self) -> GridInfo:
        """Give the grid as a JSON document, with bounds that hold all four corners."""
        rows, columns = self.lattice(2)
        x, y = _apply(self.transform, columns, rows)
        return GridInfo(
            crs=self.crs.to_string() if self.crs else None,
            transform=self.transform[:6],
            rows=self.rows,
            columns=self.columns,
            bounds=(x.min(), y.min(), x.max(), y.max()),
        )


def window_around(points: Array) -> Window:
    """The least window that holds these (2, ...) coordinates, but for their rounding errors."""
    axes = points.reshape(2, -1).round(6)
    return Window(*(slice(int(np.floor(axis.min())), int(np.ceil(axis.max()))) for axis in axes))


def _apply(transform: Affine, x: Array | float, y: Array | float) -> tuple[Array, Array]:
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f
