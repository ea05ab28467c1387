"""Uncoupled alternating least squares: minimise |T - [[A, B, C]]|^2, one factor at a time."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.linalg import get_lapack_funcs

from fusion.numerics.threads import one_thread_per_task
from fusion.tensor.factors import Contractions, Factors, Fit, gram, normalised, steadied
from fusion.types import Array


def als(tensor: Array, start: Factors, sweeps: int, tolerance: float = 0.0) -> Fit:
    """Fit a CP model to a (bands, rows, columns) tensor T by alternating least squares.

        minimise |T - [[A, B, C]]|^2
        A <- T_(1) (C kr B) (B'B * C'C)^-1, and likewise B, then C

    T_(1) is T unfolded along its rows, kr is the Khatri-Rao product and * is elementwise. The fit
    stops after `sweeps`, or when a sweep lowers the cost by less than `tolerance` of itself. See
    Kolda and Bader (2009), "Tensor decompositions and applications".
    """
    return converge(_sweeps(tensor, start), sweeps, tolerance)


def best_als(
    tensor: Array, rank: int, starts: int, rng: np.random.Generator, sweeps: int, tolerance: float
) -> Fit:
    """Run `als` from several random starts, and keep the fit with the least cost."""
    fits = (
        als(tensor, random_factors(tensor, rank, rng), sweeps, tolerance) for _ in range(starts)
    )
    return min(fits, key=lambda fit: fit.cost)


def random_factors(tensor: Array, rank: int, rng: np.random.Generator) -> Factors:
    """Draw standard Gaussian factors of a tensor's sizes and precision."""
    bands, rows, columns = tensor.shape
    sizes = rows, columns, bands
    return Factors(*(rng.standard_normal((size, rank)).astype(tensor.dtype) for size in sizes))


def with_spectra(tensor: Array, spatial: Factors) -> Factors:
    """Keep these a and b, and solve for the c that fits a tensor best."""
    a, b, _ = spatial
    return Factors(a, b, least_squares(gram(a) * gram(b), Contractions(tensor).rhs(2, spatial)))


def converge(steps: Iterator[tuple[Factors, float]], sweeps: int, tolerance: float) -> Fit:
    """Follow an iteration that yields its factors and cost after each sweep."""
    factors, cost = next(steps)
    fit = Fit(factors, cost, 1, 1.0)
    for factors, cost in islice(steps, sweeps - 1):
        fit = Fit(factors, cost, fit.sweeps + 1, abs(fit.cost - cost) / (abs(fit.cost) + 1e-300))
        if fit.change < tolerance:
            break
    return fit


def least_squares(normal: Array, right: Array) -> Array:
    """Solve the normal equations X normal = right, even if they are singular."""
    # NumPy would solve in double precision. Its BLAS and SciPy's must not both run threads.
    (solve,) = get_lapack_funcs(["gesv"], [right])
    with one_thread_per_task():
        return np.asarray(solve(steadied(normal, right).T, right.T, overwrite_a=True)[2].T)


def energy(tensor: Array) -> float:
    """Return the sum of a tensor's squares, with its rows' sums added in double precision."""
    return float(np.vecdot(tensor, tensor).sum(dtype=np.float64))


def _sweeps(tensor: Array, start: Factors) -> Iterator[tuple[Factors, float]]:
    products, total, (a, b, c) = Contractions(tensor), energy(tensor), start
    while True:
        spectral = gram(c)
        a = normalised(least_squares(gram(b) * spectral, products.rhs(0, (a, b, c))))
        vertical = gram(a)
        b = normalised(least_squares(vertical * spectral, products.rhs(1, (a, b, c))))
        rhs = products.rhs(2, (a, b, c))
        c = least_squares(vertical * gram(b), rhs)
        yield Factors(a, b, c), total - float((rhs * c).sum(dtype=np.float64))
