"""What is no measurement in one layer, learned from a sample and applied to any window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusion.calibration.defects.bands import flag_bands, junk_bands
from fusion.calibration.defects.fill import known_fill, learn_fills, level_fill
from fusion.calibration.defects.levels import Levels
from fusion.calibration.defects.spikes import (
    dead_lines,
    hot_pixels,
    spectral_spikes,
    spikes_as_stored,
    usual_steps,
)
from fusion.numerics.gaps import occupied_pixels
from fusion.numerics.operators import flat
from fusion.numerics.statistics import band_ends
from fusion.types import Array, Mask

_MANY_BANDS = 16
"""With more, neighbouring bands are close enough to vouch for each other."""
_MOST_VALUES = 600_000
_MOST_PIXELS = 40_000
_RUN = 16


@dataclass(frozen=True)
class Screen:
    """The defects of one layer. All but the two masks of bands cover the bands in `order`."""

    flag_bands: Mask
    junk_bands: Mask
    order: Array
    """The bands that are screened, by wavelength."""
    fills: Array
    levels: Levels
    steps: Array | None
    """The usual step between neighbouring bands, if there are many."""
    is_hsi: bool

    @classmethod
    def learn(cls, images: Sequence[Array], order: Array, is_hsi: bool) -> "Screen":
        """Learn from patches of the layer. `order` lists its good bands by wavelength."""
        flags, junk = np.zeros((2, len(images[0])), bool)
        images = [image[order] for image in images]
        found = flag_bands(_pixels(images))
        if found.any():
            flags[order[found]] = True
            images, order = [image[~found] for image in images], order[~found]
        fills = learn_fills(images)
        for spectrum in fills:
            images = [np.where(known_fill(image, spectrum), np.nan, image) for image in images]
        samples = _pixels(images)
        many = is_hsi and len(order) > _MANY_BANDS
        levels = Levels.learn(samples, strict=not many)
        if not many:
            return cls(flags, junk, order, fills, levels, None, is_hsi)
        scaled = levels.scaled(samples[..., None])[..., 0]
        scaled[levels.flagged(samples[..., None], band_ends(samples[..., None]))[..., 0]] = np.nan
        junk[order] = junk_bands(scaled)
        return cls(flags, junk, order, fills, levels, usual_steps(scaled), is_hsi)

    def apply(self, image: Array) -> Counter[str]:
        """Put NaN for each bad value of an image. Gives how many pixels had one, by cause."""
        found: Counter[str] = Counter()
        if not image.size:
            return found
        whole = np.array_equal(self.order, np.arange(len(image)))
        part = image if whole else image[self.order]

        def remove(cause: str, marks: Mask) -> None:
            if marks.any():
                found[cause] += int((marks.any(axis=0) if marks.ndim == 3 else marks).sum())
                np.copyto(part, np.nan, where=marks)

        for spectrum in self.fills:
            remove("undeclared-fill", known_fill(part, spectrum))
        remove("undeclared-fill", level_fill(part, self.levels))
        if self.is_hsi:
            remove("dead-detector", dead_lines(part))
        ends = band_ends(part)
        remove("flag-values", self.levels.flagged(part, ends))
        remove("hot-pixels", hot_pixels(part, self.levels, ends))
        if self.steps is not None:
            scaled = self.levels.scaled(part)
            marks = spectral_spikes(scaled, self.steps)
            if marks.any() and (np.diff(self.order) < 0).any():
                marks &= spikes_as_stored(scaled, self.order)
            remove("hot-pixels", marks)
        if whole:
            return found
        if found:
            image[self.order] = part
        if found["undeclared-fill"]:
            image[:, ~occupied_pixels(part)] = np.nan
        if not self.is_hsi:
            image[self.flag_bands] = np.nan
        return +found


def _pixels(images: Sequence[Array]) -> Array:
    """A bounded (bands, pixels) of those with data, in runs of neighbours."""
    places = [np.flatnonzero(occupied_pixels(image)) for image in images]
    edges = np.cumsum([len(part) for part in places])
    if not edges[-1]:
        return flat(images[0])[:, :1]
    stride = 1 + edges[-1] // min(_MOST_PIXELS, max(_MOST_VALUES // len(images[0]), 1000))
    kept = np.split(np.arange(edges[-1]) // _RUN % stride == 0, edges[:-1])
    parts = zip(images, places, kept, strict=True)
    return np.hstack([flat(image).take(place[some], axis=1) for image, place, some in parts])
