"""Uncoupled alternating least squares: minimise |T - [[A, B, C]]|^2, one factor at a time."""

from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
from scipy.linalg import get_lapack_funcs

from fusion.numerics.threads import one_thread_per_task
from fusion.tensor.factors import Contractions, Factors, Fit, gram, normalised, steadied
from fusion.types import Array


def als(
    tensor: Array, start: Factors, sweeps: int, tolerance: float = 0.0, relaxation: float = 1.0
) -> Fit:
    """Fit a CP model to a (bands, rows, columns) tensor T by alternating least squares.

        minimise |T - [[A, B, C]]|^2
        A <- T_(1) (C kr B) (B'B * C'C)^-1, and likewise B, then C

    T_(1) is T unfolded along its rows, kr is the Khatri-Rao product and * is elementwise. The fit
    stops after `sweeps`, or when a sweep lowers the cost by less than `tolerance` of itself. See
    Kolda and Bader (2009), "Tensor decompositions and applications".

    After the first sweep, each factor moves `relaxation` times as far as its update would take it.
    Any value below two still lowers the cost, and about 1.5 does so fastest.
    """
    return converge(_sweeps(tensor, start, relaxation), sweeps, tolerance)


def best_als(
    tensor: Array,
    rank: int,
    starts: int,
    rng: np.random.Generator,
    sweeps: int,
    tolerance: float,
    relaxation: float = 1.0,
) -> Fit:
    """Run `als` from several random starts, and keep the fit with the least cost."""
    fits = (
        als(tensor, random_factors(tensor, rank, rng), sweeps, tolerance, relaxation)
        for _ in range(starts)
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


def _sweeps(tensor: Array, start: Factors, relaxation: float) -> Iterator[tuple[Factors, float]]:
    products, total, factors = Contractions(tensor), energy(tensor), list(start)
    grams = list(map(gram, factors))
    for beyond in chain([0.0], repeat(relaxation - 1)):
        for mode, old in enumerate(factors):
            normal, rhs = grams[mode - 1] * grams[mode - 2], products.rhs(mode, Factors(*factors))
            best = least_squares(normal, rhs)
            factors[mode] = best + (past := beyond * (best - old))
            grams[mode] = gram(factors[mode])
        explained = (rhs * best - past @ normal * past).sum(dtype=np.float64)
        a, b, c = factors
        scales = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
        yield Factors(normalised(a), normalised(b), c * scales), total - float(explained)
