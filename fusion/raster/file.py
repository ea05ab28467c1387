"""One raster file: its header, and its pixels in physical units."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio import windows
from rasterio.enums import ColorInterp, MaskFlags

from fusion.numerics.windows import Window
from fusion.raster.band_tags import read_bands
from fusion.raster.grid import Grid
from fusion.raster.inputs import Limits
from fusion.raster.origin import read_acquired
from fusion.raster.upload import block_bytes, guarded, open_header, open_pixels
from fusion.types import Array, Mask

_CUSTOMARY_FILLS = (-9999, -32768)
_LARGEST = 1e30
"""Beyond this lie infinity, and the ends of float32 that some writers fill with."""
_ALPHA_SAMPLES = 4
_ALPHA_SAMPLE_SIDE = 64
_QUICK_BLOCK_BYTES = 32 * 2**20
SAMPLING = threading.Lock()
"""A server opens many files at once, and each sample may decode a block of the largest size."""


@dataclass(frozen=True)
class Encoding:
    """Physical value = stored value * scale + offset, with one scale and offset for each band."""

    scale: tuple[float, ...]
    offset: tuple[float, ...]
    nodata: float | None

    @classmethod
    def uniform(
        cls, count: int, scale: float = 1.0, offset: float = 0.0, nodata: float | None = None
    ) -> "Encoding":
        """One scale and one offset for so many bands. By default, values are physical as stored."""
        return cls((scale,) * count, (offset,) * count, nodata)

    def of_bands(self, bands: Sequence[int]) -> "Encoding":
        """The encoding of these bands alone, which are counted from zero."""
        scale, offset = (tuple(each[band] for band in bands) for each in (self.scale, self.offset))
        return Encoding(scale, offset, self.nodata)

    def decode(self, stored: Array) -> Array:
        """The image that the stored values stand for. It may take over their memory."""
        with np.errstate(over="ignore", invalid="ignore"):
            missing = self._missing(stored)
            image = stored.astype(np.float32, copy=False)
            if any(scale != 1 for scale in self.scale):
                image *= np.array(self.scale, np.float32)[:, None, None]
            if any(self.offset):
                image += np.array(self.offset, np.float32)[:, None, None]
        if missing is not None:
            np.copyto(image, np.nan, where=missing)
        if (
            max(np.fmax.reduce(image, None, initial=0), -np.fmin.reduce(image, None, initial=0))
            > _LARGEST
        ):
            np.copyto(image, np.nan, where=np.abs(image) > _LARGEST)
        return image

    def _missing(self, stored: Array) -> Mask | None:
        if self.nodata is not None:
            return np.asarray(stored == self.nodata)
        # Conversions often drop the nodata tag, and no sensor measures these values.
        suspect = stored.size and np.fmin.reduce(stored, axis=None) <= max(_CUSTOMARY_FILLS)
        return np.isin(stored, _CUSTOMARY_FILLS) if suspect else None


class RasterFile:
    """An open file that any thread can read. It closes with its last reference."""

    def __init__(self, path: Path, name: str, limits: Limits) -> None:
        self.name, self.path = name, path
        # One handle for all threads, so that they share the blocks that GDAL has decoded.
        self._lock = threading.Lock()
        with open_header(path, name, limits) as dataset, guarded(name):
            self._pixels = open_pixels(path, name, direct=dataset.profile["tiled"])
            self.grid = Grid.of(dataset)
            self.driver: str = dataset.driver
            self.dtype: str = dataset.dtypes[0]
            block = block_bytes(dataset)
            # An open file of several bands keeps its last block, outside GDAL's bounded cache.
            self.held_bytes = block if dataset.count > 1 else 0
            self.quick_to_sample = block <= _QUICK_BLOCK_BYTES and self.driver == "GTiff"
            flags = dataset.mask_flag_enums[0]
            self._has_mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
            tagged_alpha = dataset.count > 1 and dataset.colorinterp[-1] is ColorInterp.alpha
            self._has_alpha = tagged_alpha and self._last_band_is_binary()
            count = dataset.count - self._has_alpha
            self.bands, self.wavelength_source = read_bands(dataset, count)
            self.acquired = read_acquired(dataset)
            nodata = None if dataset.nodata is None or np.isnan(dataset.nodata) else dataset.nodata
            self.encoding = Encoding(dataset.scales[:count], dataset.offsets[:count], nodata)

    @property
    def masked(self) -> bool:
        """Whether a mask band or an alpha band marks pixels as empty."""
        return self._has_mask_band or self._has_alpha

    def read_stored(self, window: Window) -> tuple[Array, Mask | None]:
        """The values as the file holds them, and the pixels that its mask or alpha marks empty."""
        area = windows.Window.from_slices(*window)
        with self._lock, guarded(self.name):
            stored = self._pixels.read(window=area)
            empty = self._pixels.read_masks(1, window=area) == 0 if self._has_mask_band else None
        if self._has_alpha:
            stored, clear = stored[:-1], stored[-1] == 0
            empty = clear if empty is None else empty | clear
        return stored, empty

    @contextmanager
    def sampling(
        self, bands: Sequence[int], encoding: Encoding
    ) -> Iterator[Callable[[Window], Array]]:
        """Read a few bands, unmasked, and free their blocks afterwards. Hold `SAMPLING`.

        `encoding` is that of these bands alone.
        """
        indexes = [band + 1 for band in bands]

        def read(window: Window) -> Array:
            with guarded(self.name):
                stored = dataset.read(indexes, window=windows.Window.from_slices(*window))
            return encoding.decode(stored)

        with open_pixels(self.path, self.name, direct=True) as dataset:
            yield read

    def _last_band_is_binary(self) -> bool:
        """Writers tag a fourth band as alpha though it is NIR. True alpha is clear or opaque."""
        tops, lefts = (
            {size * step // _ALPHA_SAMPLES for step in range(_ALPHA_SAMPLES)}
            for size in self.grid.shape
        )
        side = _ALPHA_SAMPLE_SIDE
        areas = [windows.Window(left, top, side, side) for top in tops for left in lefts]
        with SAMPLING, open_pixels(self.path, self.name) as dataset:
            sample = np.concatenate([dataset.read(dataset.count, window=a).ravel() for a in areas])
        opaque = np.isin(sample, (255, 32767, 65535))
        return bool(opaque.sum() > 0.9 * np.count_nonzero(sample))
