"""The one description that every reader gives of its product."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fusion.numerics.windows import Window
from fusion.raster.bands import Band, WavelengthSource
from fusion.raster.file import Encoding, RasterFile
from fusion.raster.grid import Grid
from fusion.raster.inputs import Limits
from fusion.sensors.spec import Response
from fusion.types import Array, Document, Mask


@dataclass(frozen=True)
class Part:
    """Bands that share a grid. No pixel is read until a window is asked for."""

    name: str
    """What messages call it."""
    grid: Grid
    """A swath's is a subclass, which locates each pixel by its own position."""
    bands: tuple[Band, ...]
    encoding: Encoding
    dtype: str
    stored: Callable[[Window], Array]
    """A new array of stored values, as (bands, rows, columns). Any thread may call it."""
    missing: Callable[[Window, Array], Mask] | None = None
    """Given a window and its stored values, which of them hold no measurement, besides nodata."""
    file: RasterFile | None = None
    """The file behind it, if `stored` gives exactly its bands."""
    chosen_from: tuple[RasterFile, Sequence[int]] | None = None
    """The file behind it and which of its bands these are, if they are only some."""
    holds: object = None
    """Whatever must last as long as it is read, such as a folder of unpacked files."""

    @classmethod
    def of(cls, file: RasterFile) -> "Part":
        """Describe a file by its own header. `dataclasses.replace` adds what else is known."""
        return cls(
            name=file.name,
            grid=file.grid,
            bands=tuple(file.bands),
            encoding=file.encoding,
            dtype=file.dtype,
            stored=lambda window: file.read_stored(window)[0],
            file=file,
        )

    @property
    def masked(self) -> bool:
        """Whether anything but its nodata value marks values as empty."""
        return bool(self.missing or (self.file and self.file.masked))

    @property
    def quick_to_sample(self) -> bool:
        """Whether a small window costs milliseconds."""
        file, _ = self._file_bands
        return bool(file and file.quick_to_sample)

    @property
    def _file_bands(self) -> tuple[RasterFile | None, Sequence[int]]:
        return self.chosen_from or (self.file, range(len(self.bands)))

    def read(self, window: Window, encoding: Encoding) -> Array:
        """Give physical values, with NaN wherever there is no measurement."""
        stored, gaps = self._with_gaps(window)
        image = encoding.decode(stored)
        for gap in gaps:
            np.copyto(image, np.nan, where=gap)
        return image

    def of_bands(self, bands: list[int]) -> "Part":
        """These bands alone, which are counted from zero."""
        if bands == list(range(len(self.bands))):
            return self

        def stored(window: Window) -> Array:
            values, gaps = self._with_gaps(window)
            chosen = values[bands].astype(np.result_type(values, np.float32), copy=False)
            for gap in gaps:
                chosen[np.broadcast_to(gap, values.shape)[bands]] = np.nan
            return chosen

        file, in_file = self._file_bands
        return replace(
            self,
            bands=tuple(self.bands[band] for band in bands),
            encoding=self.encoding.of_bands(bands),
            stored=stored,
            missing=None,
            file=None,
            chosen_from=(file, [in_file[band] for band in bands]) if file else None,
        )

    def _with_gaps(self, window: Window) -> tuple[Array, list[Mask]]:
        stored, empty = self.file.read_stored(window) if self.file else (self.stored(window), None)
        missing = self.missing(window, stored) if self.missing else None
        return stored, [gap for gap in (empty, missing) if gap is not None]

    @contextmanager
    def sampling(
        self, bands: Sequence[int], encoding: Encoding
    ) -> Iterator[Callable[[Window], Array]]:
        """Read a few bands, counted from zero, in small windows. Hold `SAMPLING`."""
        file, in_file = self._file_bands
        if file:
            with file.sampling([in_file[band] for band in bands], encoding.of_bands(bands)) as read:
                yield read
        else:
            yield lambda window: self.read(window, encoding)[list(bands)]


@dataclass(frozen=True)
class Flags:
    """A quality layer, on any grid. The spec can turn a product's own off."""

    name: str
    """What the report calls it, such as "SCL"."""
    grid: Grid
    read: Callable[[Window], Mask]
    """True to leave out, as (rows, columns), or as (bands, rows, columns) with one layer for each
    band of the product, which flags single values."""


@dataclass(frozen=True)
class Product:
    """Everything that a download states about itself."""

    name: str | None
    """Such as "EnMAP L2A". A plain raster file has none."""
    parts: tuple[Part, ...]
    """Their bands, in this order, are the product's."""
    masks: tuple[Flags, ...] = ()
    acquired: str | None = None
    """The date or time of acquisition, in ISO 8601."""
    response: Response | None = None
    """A multispectral product's sensor, with one entry for each band of `parts`."""
    pan: "Product | None" = None
    """Its own panchromatic image, which is the MSI when none is sent."""
    spare: tuple[str, ...] = ()
    """The names of bands that are used only if the spec chooses them."""
    wavelength_source: WavelengthSource | None = "product"


class ProductInfo(Document):
    """Which product was recognised, and what was taken from it."""

    name: str
    acquired: str | None
    """The date or time of acquisition, in ISO 8601."""
    taken: list[str]
    """The fields of the spec that the product filled in."""
    masks: list[str]
    """Its own quality layers that were applied."""


@dataclass(frozen=True)
class Delivery:
    """What a reader is given."""

    files: tuple[Path, ...]
    """Unpacked, under their own names."""
    name: str
    """What messages call it, such as "the hsi"."""
    limits: Limits
    variable: str | None = None
    """The netCDF variable that the spec names."""


ProductReader = Callable[[Delivery], Product | None]
"""Gives None for another product's files, and raises FusionError if its own are faulty."""
