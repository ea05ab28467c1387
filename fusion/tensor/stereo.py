"""Coupled alternating least squares: STEREO (Kanatsoulis, Fu, Sidiropoulos and Ma, 2018).

    minimise |HSI - [[P A, Q B, C]]|^2 + weight |MSI - [[A, B, R C]]|^2

With the weight var(HSI noise) / var(MSI noise), this is maximum likelihood
(Prévost et al., 2019). Each factor's update is a Sylvester equation, O'O X G + X H = F.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fusion.numerics.threads import one_thread_per_task
from fusion.tensor.als import best_als, converge, energy, with_spectra
from fusion.tensor.factors import Contractions, Factors, Fit, gram, normalised, steadied
from fusion.types import Array, Mask


class Coupling(NamedTuple):
    """The operators that tie both images to the fused cube, each as (degraded size, full size).

    `p` and `q` blur and sample the rows and the columns, and `r` is the spectral response.
    """

    p: Array
    q: Array
    r: Array


def stereo(
    hsi: Array,
    msi: Array,
    coupling: Coupling,
    weight: float,
    start: Factors,
    sweeps: int,
    tolerance: float = 0.0,
    valid: tuple[Mask, Mask] | None = None,
) -> Fit:
    """Minimise the coupled cost from `start`, by updating A, B and C in turn.

    A's update solves the following, where * is elementwise. B's and C's are alike.

        P'P A (B'Q'QB * C'C) + weight A (B'B * C'R'RC) = F

    F is the sum of the two images' right sides. Both images are (bands, rows, columns). `valid`
    marks the pixels of each that count, and the others are filled from the model at every sweep. It
    stops as `als` does.
    """
    # NumPy and SciPy each bring a BLAS, whose threads would fight over the cores.
    with one_thread_per_task():
        return converge(_sweeps(hsi, msi, coupling, weight, start, valid), sweeps, tolerance)


def paper_estimator(
    hsi: Array,
    msi: Array,
    coupling: Coupling,
    weight: float,
    rank: int,
    starts: int,
    rng: np.random.Generator,
    sweeps: int,
    tolerance: float,
    valid: tuple[Mask, Mask] | None = None,
) -> Fit:
    """Run STEREO from the best of several uncoupled fits of the MSI (Prévost et al., 2019)."""
    start = coupled_start(
        hsi, coupling, best_als(msi, rank, starts, rng, sweeps, tolerance).factors
    )
    return stereo(hsi, msi, coupling, weight, start, sweeps, tolerance, valid)


def coupled_start(hsi: Array, coupling: Coupling, msi_factors: Factors) -> Factors:
    """Keep the MSI's spatial factors, and solve for the spectra that fit the HSI best."""
    a, b, c = msi_factors
    return Factors(a, b, with_spectra(hsi, Factors(coupling.p @ a, coupling.q @ b, c)).c)


class _Sylvester:
    """Solves O'O X G + X H = F for one operator O, whose Gram matrix is diagonalised once."""

    def __init__(self, operator: Array) -> None:
        values, self._vectors = np.linalg.eigh(gram(operator.astype(np.float64)))
        self._values = values.clip(0)[:, None]

    def __call__(self, g: Array, h: Array, f: Array) -> Array:
        # Whitening by the sum works where either term alone is singular.
        scale = self._values.max()
        lower = np.linalg.cholesky(steadied(scale * g + h, f))
        root = linalg.lapack.dtrtri(lower.T)[0]
        whitened = linalg.lapack.dsygst(g.T, lower.T)[0].astype(f.dtype)
        shares, axes = linalg.eigh(whitened, lower=False, driver="evd", check_finite=False)
        both = root.astype(f.dtype) @ axes
        divisor = (1 + (self._values - scale) * shares).clip(10 * np.finfo(f.dtype).eps)
        vectors, divisor = self._vectors.astype(f.dtype), divisor.astype(f.dtype)
        return np.asarray(vectors @ (vectors.T @ f @ both / divisor) @ both.T)


def _sweeps(
    hsi: Array,
    msi: Array,
    coupling: Coupling,
    weight: float,
    start: Factors,
    valid: tuple[Mask, Mask] | None,
) -> Iterator[tuple[Factors, float]]:
    p, q, r = coupling
    solve_a, solve_b, solve_c = map(_Sylvester, coupling)
    a, b, c = start
    pa, qb, rc = p @ a, q @ b, r @ c
    holes = valid is not None and not (valid[0].all() and valid[1].all())
    coarse, fine, total = Contractions(hsi), Contractions(msi), energy(hsi) + weight * energy(msi)
    while True:
        if valid and holes:
            hsi = np.where(valid[0], hsi, Factors(pa, qb, c).tensor())
            msi = np.where(valid[1], msi, Factors(a, b, rc).tensor())
            coarse, fine = Contractions(hsi), Contractions(msi)
            total = energy(hsi) + weight * energy(msi)
        rhs = p.T @ coarse.rhs(0, (pa, qb, c)) + weight * fine.rhs(0, (a, b, rc))
        a = normalised(solve_a(_normal(qb, c), weight * _normal(b, rc), rhs))
        pa = p @ a
        rhs = q.T @ coarse.rhs(1, (pa, qb, c)) + weight * fine.rhs(1, (a, b, rc))
        b = normalised(solve_b(_normal(pa, c), weight * _normal(a, rc), rhs))
        qb = q @ b
        rhs = coarse.rhs(2, (pa, qb, c)) + weight * r.T @ fine.rhs(2, (a, b, rc))
        c = solve_c(weight * _normal(a, b), _normal(pa, qb), rhs)
        rc = r @ c
        yield Factors(a, b, c), total - float((rhs * c).sum(dtype=np.float64))


def _normal(first: Array, second: Array) -> Array:
    """The Gram matrix of a Khatri-Rao product, in double precision so that it stays positive."""
    return np.asarray(gram(first.astype(np.float64)) * gram(second.astype(np.float64)))
