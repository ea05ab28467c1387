"""The forward model: a fine image behind the HSI's blur, read wherever its pixels really look.

The degradation D is evaluated on a lattice a few times finer than the HSI's, and a cubic spline
interpolates between its points. At an HSI pixel's nominal centre this is exactly D.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import ndimage, sparse

from fusion.numerics.operators import down, flat, separable
from fusion.numerics.sampling import Sampling, SpatialResponse
from fusion.numerics.windows import Window
from fusion.types import Array

_OVERSAMPLING = 3
"""Lattice points for each HSI pixel, which leaves next to nothing to alias."""
_SPLINE = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], np.float32) / 6
"""The cubic B-spline's four taps, as polynomials of the position between two points."""
_TAPS = [
    _SPLINE @ np.linalg.matrix_power(np.diag(np.arange(1, 4, dtype=np.float32), -1), n)
    for n in range(3)
]
"""The same, and its first two derivatives."""


class BlurredImage:
    """Positions are (2, rows, columns), in HSI pixels, with pixel i centred on i."""

    def __init__(self, image: Array, responses: Sequence[SpatialResponse], fine: Window) -> None:
        """Several responses must be nearly alike. The bands behind each follow one another."""
        area = responses[0].centred_in(fine).grow((3, 3))
        self._corner = area.corner
        self._steps = [min(math.ceil(ratio), _OVERSAMPLING) for ratio in responses[0].ratio]
        # The level is kept apart, so that rounding does not scale with it.
        level = image.mean(axis=(1, 2), keepdims=True)
        centred, self._level = image - level, np.tile(level, (len(responses), 1, 1))
        rows, columns = (
            {axis: _to_splines(axis, coarse, span, step) for axis in set(axes)}
            for axes, coarse, span, step in zip(
                zip(*responses, strict=True), area, fine, self._steps, strict=True
            )
        )
        splines = np.concatenate([separable(rows[a], centred, columns[b]) for a, b in responses])
        self._shape, self._splines = splines.shape[1:], np.ascontiguousarray(flat(splines).T)

    def __call__(self, positions: Array) -> Array:
        """The bands at these positions."""
        return np.asarray(self.derivatives(positions, (0, 0))[0] + self._level)

    def derivatives(self, positions: Array, *orders: tuple[int, int]) -> Array:
        """(orders, bands, rows, columns): each derivative along the rows and the columns."""
        firsts, taps = [], []
        for at, start, step, size in zip(
            flat(positions), self._corner, self._steps, self._shape, strict=True
        ):
            at = ((at - start) * step).clip(1, size - 2.001)
            firsts.append((whole := at.astype(np.int32)) - 1)
            t = (at - whole).astype(np.float32)
            powers = np.array([np.ones_like(t), t, t * t, t * t * t])
            taps.append([step**n * _TAPS[n] @ powers for n in range(1 + max(map(max, orders)))])
        square = (np.arange(4)[:, None] * self._shape[1] + np.arange(4)).astype(np.int32).ravel()
        points = ((firsts[0] * self._shape[1] + firsts[1])[:, None] + square).ravel()
        starts, images = np.arange(0, len(points) + 1, 16, dtype=np.int32), []
        for vertical, horizontal in orders:
            weights = (taps[0][vertical][:, None] * taps[1][horizontal]).reshape(16, -1).T.ravel()
            matrix = sparse.csr_array((weights, points, starts), (len(t), len(self._splines)))
            images.append((matrix @ self._splines).T)
        return np.array(images).reshape(len(orders), -1, *positions.shape[1:])


def _to_splines(axis: Sampling, coarse: slice, fine: slice, step: int) -> Array:
    """Along one axis, the matrix from fine pixels to the spline's coefficients on the lattice."""
    origin = axis.origin + axis.ratio * (1 - 1 / step) / 2
    lattice = replace(axis, origin=origin, ratio=axis.ratio / step, fwhm=axis.fwhm * step)
    matrix = lattice.matrix(slice(coarse.start * step, coarse.stop * step), fine)
    matrix = down(_prefilter(len(matrix)), matrix)
    matrix[np.abs(matrix) < 1e-6] = 0
    return matrix


@lru_cache(16)
def _prefilter(size: int) -> Array:
    matrix = ndimage.spline_filter1d(np.eye(size), 3, 0)
    return np.where(np.abs(matrix) > 1e-7, matrix, 0).astype(np.float32)
