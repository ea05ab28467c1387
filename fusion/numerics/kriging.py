"""Spreading a coarse residual over the fine grid.

The residual r of each component is a Gaussian field with covariance tau * K, where K is separable,
and along each axis a sum of two exponentials. The sensor sees y = D r + noise of unit variance, so

    E[r | y] = K D' (D K D' + I / tau)^-1 y.

D K D' is the Kronecker product of two small matrices, and diagonal in their eigenvectors.
"""

from functools import lru_cache

import numpy as np

from fusion.numerics.operators import Degradation, separable
from fusion.types import Array, Mask

_NEAR, _FAR, _FAR_SHARE = 1.5, 12.0, 0.2
"""The distances over which the residual's two parts fall to 1 / e, in coarse pixels, and the far
one's variance over the near one's. Without the far part, a faint, wide patch would be shrunk."""
_MOST_ITERATIONS = 30
"""The most steps of conjugate gradients, which only an image with holes needs."""
_TOLERANCE = 1e-3
"""Conjugate gradients stop once the residual has fallen to this share of the first."""


def exponential_kernel(size: int, length: float) -> Array:
    """Return K[i, j] = exp(-|i - j| / length) along one axis, as (size, size)."""
    steps = np.arange(size, dtype=np.float32)
    # The floor keeps subnormal numbers, which are slow, out of the products.
    return np.asarray(np.exp(-(np.abs(steps[:, None] - steps) / length).clip(max=30)))


def residual_kernel(size: int, ratio: float) -> Array:
    """Return K along an axis on which a coarse pixel is `ratio` fine ones wide."""
    near, far = (exponential_kernel(size, length * ratio) for length in (_NEAR, _FAR))
    return near + _FAR_SHARE * far


class Kriging:
    """Computes E[r | y] for one degradation D, from a single diagonalisation of D K D'.

    `ratio` is a coarse pixel's height and width in fine ones. Images are (components, rows,
    columns), and `tau` has one variance for each component.
    """

    def __init__(self, degradation: Degradation, ratio: tuple[float, float]) -> None:
        pairs = zip((degradation.p, degradation.q), ratio, strict=True)
        axes = (
            _diagonalised(matrix.tobytes(), matrix.shape, matrix.dtype, pixel)
            for matrix, pixel in pairs
        )
        eigenvalues, self._rotations, self._spreads = zip(*axes, strict=True)
        self.spectrum: Array = np.outer(*eigenvalues)
        """The eigenvalues of D K D'."""

    def rotate(self, image: Array) -> Array:
        """Take a coarse image to the eigenbasis of D K D'."""
        return separable(self._rotations[0], image, self._rotations[1])

    def filter(self, image: Array, gains: Array) -> Array:
        """Scale each eigen-component of a coarse image by its gain, and rotate back."""
        return separable(self._rotations[0].T, self.rotate(image) * gains, self._rotations[1].T)

    def spread(self, residual: Array, tau: Array, valid: Mask) -> Array:
        """Return E[r | y] on the fine grid, given y at the valid pixels alone."""
        return self.expand(self.weights(residual, tau, valid))

    def weights(self, residual: Array, tau: Array, valid: Mask) -> Array:
        """Return (D K D' + I / tau)^-1 y, in the eigenbasis."""
        system = self.spectrum + (1 / tau).astype(np.float32)[:, None, None]
        if valid.all():
            return np.asarray(self.rotate(residual) / system)
        return self.rotate(self._solve_masked(residual, system, valid))

    def expand(self, weights: Array) -> Array:
        """Apply K D' to weights in the eigenbasis."""
        return separable(self._spreads[0], weights, self._spreads[1])

    def _solve_masked(self, right: Array, system: Array, valid: Mask) -> Array:
        """Conjugate gradients on the valid pixels, preconditioned by the solve without holes."""
        left = right * valid
        solution, direction = np.zeros_like(left), np.zeros_like(left)
        previous = goal = None
        for _ in range(_MOST_ITERATIONS):
            guess = self.filter(left, 1 / system) * valid
            size = _dot(left, guess)
            goal = size * _TOLERANCE**2 if goal is None else goal
            if (size <= goal).all():
                break
            direction = guess if previous is None else guess + size / previous * direction
            effect = self.filter(direction, system) * valid
            step = size / (_dot(direction, effect) + 1e-30)
            solution += step * direction
            left -= step * effect
            previous = size + 1e-30
        return solution


@lru_cache(16)  # most tiles share them
def _diagonalised(
    data: bytes, shape: tuple[int, int], dtype: np.dtype, pixel: float
) -> tuple[Array, Array, Array]:
    """For one axis's P: the eigenvalues and vectors of P K P', and K P' on those vectors."""
    operator = np.frombuffer(data, dtype).reshape(shape)
    spread = residual_kernel(shape[1], pixel) @ operator.T
    values, vectors = np.linalg.eigh(operator @ spread)
    return values.clip(1e-6), vectors.T, spread @ vectors


def _dot(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("bij,bij->b", first, second)[:, None, None])
