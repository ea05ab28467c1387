"""A many-band image held as a few spectra and their coefficient images."""

from dataclasses import dataclass

import numpy as np

from fusion.numerics.operators import mix
from fusion.numerics.windows import Window
from fusion.types import Array


@dataclass(frozen=True)
class LowRankCube:
    """The image sum_t spectra[:, t] coefficients[t]. Adding two cubes joins their terms."""

    spectra: Array
    """Each term's spectrum in physical units, as (bands, terms)."""
    coefficients: Array
    """Each term's image, as (terms, rows, columns)."""

    @classmethod
    def of(cls, image: Array) -> "LowRankCube":
        """Wrap an image, with each band as a term of its own."""
        return cls(np.eye(len(image), dtype=np.float32), image)

    def image(self) -> Array:
        """Multiply the terms out, as (bands, rows, columns)."""
        return mix(self.spectra, self.coefficients)

    def cut(self, window: Window) -> "LowRankCube":
        """Keep the pixels of a window."""
        return LowRankCube(self.spectra, np.ascontiguousarray(self.coefficients[:, *window]))

    def __add__(self, other: "LowRankCube") -> "LowRankCube":
        if not len(other.coefficients):
            return self
        return LowRankCube(
            np.hstack([self.spectra, other.spectra]),
            np.concatenate([self.coefficients, other.coefficients]),
        )

    def on_bands(self, indexes: Array, count: int) -> "LowRankCube":
        """Place this cube's bands at `indexes` among `count` bands, the others being zero."""
        spectra = np.zeros((count, self.spectra.shape[1]), np.float32)
        spectra[indexes] = self.spectra
        return LowRankCube(spectra, self.coefficients)
