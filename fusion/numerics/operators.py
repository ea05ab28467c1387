"""The spatial degradation Y = Z x1 P x2 Q: a separable blur, sampled at coarse pixel centres."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from fusion.numerics.sampling import Sampling, SpatialResponse
from fusion.numerics.windows import Window
from fusion.types import Array

_FEW_VALUES, _LONGEST = 8192, 1024
"""Matrices pay only for more values than that, and are too large for a longer side."""
_BLOCK = 16
"""How many rows of a banded matrix are multiplied at once."""
_CACHED_PIXELS = 4096
"""How many pixels are mixed at once, so that they stay in the cache."""


@dataclass(frozen=True)
class Degradation:
    """The operator D: image -> P image Q', band by band.

    `p` is (coarse rows, fine rows), and `q` is (coarse columns, fine columns).
    """

    p: Array
    q: Array

    @classmethod
    def of(cls, spatial: SpatialResponse, coarse: Window, fine: Window) -> "Degradation":
        """Build the operator from a window of the fine grid to one of a sensor's pixels."""
        return cls(*map(Sampling.matrix, spatial, coarse, fine))

    def __call__(self, image: Array) -> Array:
        """Blur and sample an image whose last two axes are the fine grid's."""
        return separable(self.p, image, self.q)

    def adjoint(self, image: Array) -> Array:
        """Apply D' to a coarse image: P' image Q, band by band."""
        return separable(self.p.T, image, self.q.T)


def separable(left: Array, image: Array, right: Array) -> Array:
    """Return left @ band @ right' for every band. The cheaper `down` takes the larger image."""
    if len(left) < image.shape[-2]:
        return across(down(left, image), right)
    return down(left, across(image, right))


def down(matrix: Array, image: Array) -> Array:
    """Return matrix @ band for every band, skipping a banded matrix's zeros."""
    shape = (*image.shape[:-2], len(matrix), image.shape[-1])
    result = np.empty(shape, np.result_type(matrix, image))
    for rows, columns in _bands_of(matrix):
        np.matmul(matrix[rows, columns], image[..., columns, :], out=result[..., rows, :])
    return result


def across(image: Array, matrix: Array) -> Array:
    """Return band @ matrix' for every band, skipping a banded matrix's zeros."""
    lines = image.reshape(math.prod(image.shape[:-1]), image.shape[-1])
    result = np.empty((len(lines), len(matrix)), np.result_type(matrix, image))
    for rows, columns in _bands_of(matrix):
        np.matmul(lines[:, columns], matrix[rows, columns].T, out=result[:, rows])
    return result.reshape(*image.shape[:-1], len(matrix))


def _bands_of(matrix: Array) -> Iterator[tuple[slice, slice]]:
    """Blocks that hold all that is not zero, so that a blur costs little more than its taps."""
    if len(matrix) <= 2 * _BLOCK or matrix[0, -1]:
        yield slice(None), slice(None)
        return
    starts = range(0, len(matrix), _BLOCK)
    used = np.logical_or.reduceat(matrix != 0, starts)
    firsts, stops = used.argmax(axis=1), matrix.shape[1] - used[:, ::-1].argmax(axis=1)
    for start, first, stop in zip(starts, firsts.tolist(), stops.tolist(), strict=True):
        yield slice(start, start + _BLOCK), slice(first, stop)


def mix(matrix: Array, image: Array) -> Array:
    """Combine the bands of `image` by each row of `matrix`, in the image's precision."""
    mixed: Array = matrix.astype(image.dtype, copy=False) @ flat(image)
    return mixed.reshape(len(matrix), *image.shape[1:])


def add_mixed(target: Array, matrix: Array, image: Array) -> None:
    """Add mix(matrix, image) to `target` in place, in pieces that stay in the cache."""
    rows = max(_CACHED_PIXELS // image.shape[2], 1)
    for top in range(0, image.shape[1], rows):
        target[:, top : top + rows] += mix(matrix, image[:, top : top + rows])


def blur(image: Array, sigma: float, step: int = 1) -> Array:
    """Smooth the last two axes with a Gaussian of `sigma` pixels, mirrored at the edges.

    Only every `step`-th row and column is given.
    """
    if not sigma:
        return image[..., ::step, ::step].copy()
    if image.size >= _FEW_VALUES and max(image.shape[-2:]) <= _LONGEST:
        rows, columns = (_gaussian(size, sigma)[::step] for size in image.shape[-2:])
        with np.errstate(invalid="ignore"):
            smooth = separable(rows, image, columns)
        # As matrices, BLAS is several times faster than a filter, but a NaN fills its whole block.
        if np.isfinite(smooth[..., ::_BLOCK, ::_BLOCK]).all():
            return smooth
    smooth = ndimage.gaussian_filter(image, sigma, axes=(-2, -1), truncate=3)
    return np.asarray(smooth[..., ::step, ::step])


@lru_cache(32)
def _gaussian(size: int, sigma: float) -> Array:
    return np.asarray(
        ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, 0, truncate=3)
    )


def flat(image: Array) -> Array:
    """Reshape an image to (bands, pixels), even if it has no bands."""
    return image.reshape(len(image), math.prod(image.shape[1:]))
