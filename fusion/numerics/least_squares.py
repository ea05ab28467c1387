"""Regularised least squares: under the likeliest of some priors, and in a moving window."""

from collections.abc import Iterable

import numpy as np

from fusion.numerics.operators import blur
from fusion.types import Array


def likeliest_ridge(
    gram: Array, rhs: Array, priors: Iterable[Array], noise_from: tuple[float, int] | None = None
) -> Array:
    """The posterior mean of x in y = A x + noise, under the prior of most marginal likelihood.

    `gram` is A'A, `rhs` is A'y, and each prior is a covariance of x in units of the noise's
    variance. That is one, unless `noise_from` gives y'y and the length of y to estimate it.
    """
    fits = []
    for prior in priors:
        system = prior @ gram + np.eye(len(gram))
        mean = np.linalg.solve(system, prior @ rhs)
        misfit = -rhs @ mean
        if noise_from:
            misfit = noise_from[1] * np.log(max(noise_from[0] + misfit, 1e-30))
        fits.append((misfit + np.linalg.slogdet(system)[1], mean))
    return np.asarray(min(fits, key=lambda fit: fit[0])[1])


def windowed_least_squares(products: Array, sigma: float, ridge: Array) -> Array:
    """Around each pixel, the slopes of some targets on some features, under a Gaussian window.

    `products` is (features, features + targets, rows, columns), `ridge` is added to the features'
    Gram matrix, and the slopes are (features, targets, rows, columns). The window peaks at one.
    """
    sums, count = blur(products, sigma) * (2 * np.pi * sigma**2), len(ridge)
    sums[:, :count] += ridge[..., None, None]
    return solve_each(sums)


def solve_each(systems: Array) -> Array:
    """Solve a small positive definite system in each pixel, by elimination in all of them at once.

    `systems` is [A, B] as (n, n + m, ...), and is overwritten. Only A's upper triangle is read.
    The result is X in A X = B, as (n, m, ...). LAPACK would take ten times as long, in calls.
    """
    size = len(systems)
    for pivot, row in enumerate(systems):
        factors = row[pivot + 1 :] / row[pivot]
        for later in range(pivot + 1, size):
            systems[later, later:] -= row[later] * factors[later - pivot - 1 :]
        row[pivot + 1 :] = factors
    for pivot in range(size - 1, 0, -1):
        systems[:pivot, size:] -= systems[:pivot, pivot, None] * systems[pivot, size:]
    return systems[:, size:]
