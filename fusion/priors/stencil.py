"""A patch denoiser with frozen weights, as one fixed stencil for each pixel.

    W = I - sum_i P_i' N_i P_i / n

P_i takes the i-th patch inside the image, n is a patch's size, and N_i = I - F_i is what the
patch's filter removes. If every N_i is symmetric with eigenvalues in [0, 1] and removes no
constant, then W is symmetric and non-expansive, and keeps constants at the border too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fusion.types import Array

SIDE = 3
"""A patch's side, in pixels."""
CENTRING = np.eye(SIDE**2) - 1 / SIDE**2
"""The projection that takes a flattened patch's mean away."""


@dataclass(frozen=True)
class Stencil:
    """The denoiser W, as a banded (pixels, pixels) matrix that serves every band."""

    matrix: sparse.dia_array

    @classmethod
    def of(cls, removals: Array, weights: Array) -> "Stencil":
        """Assemble W from N_i = sum_t weights[t, i] removals[t].

        `removals` is (terms, n, n), and `weights` is (terms, patch rows, patch columns).
        """
        terms, rows, columns = weights.shape
        # As one long line of the image, with no patch at its last columns.
        width, reach = columns + SIDE - 1, SIDE - 1
        size = (rows + reach) * width
        line = np.pad(weights, [(0, 0), (0, 0), (0, reach)]).reshape(terms, -1)[:, :-reach]
        places = [i * width + j for i, j in np.ndindex(SIDE, SIDE)]
        offsets = sorted({b - a for a in places for b in places})
        diagonals = np.zeros((len(offsets), size), np.float32)
        diagonals[offsets.index(0)] = 1
        shares = (removals / SIDE**2).astype(np.float32)
        # W is symmetric, so the upper diagonals are summed and the lower ones are copies.
        for pixel, first in enumerate(places):
            for entries, second in zip(
                shares[:, pixel, pixel:].T @ line, places[pixel:], strict=True
            ):
                diagonals[offsets.index(second - first), second : second + len(entries)] -= entries
        for place, offset in enumerate(offsets[: len(offsets) // 2]):
            diagonals[place, :offset] = diagonals[-1 - place, -offset:]
        return cls(sparse.dia_array((diagonals, offsets), shape=(size, size)))

    def __call__(self, image: Array) -> Array:
        """Apply W to each band of a (bands, rows, columns) image."""
        result = np.empty_like(image)
        for band, out in zip(image, result, strict=True):
            out[:] = (self.matrix @ band.ravel()).reshape(band.shape)
        return result
