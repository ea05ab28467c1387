"""A Gaussian mixture of clean vectors, learned by EM from noisy ones (Teodoro et al., 2015).

Samples are (variables, observations), with white noise of unit variance.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from fusion.numerics.statistics import k_means, principal_axes
from fusion.types import Array

Count = int | Literal["auto"]
"""A number of components, or "auto" to choose it by the Bayesian information criterion."""

_LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
"""The numbers of components that "auto" tries, in this order."""
_ROUNDS = 6
"""The number of EM iterations."""
_CHUNK = 2**18
"""Values handled at once, so that they stay in the cache."""
_NEGLIGIBLE = 0.02
"""A sample whose membership of a component is below this is left out of its M step."""


@dataclass(frozen=True)
class Mixture:
    """The density of clean vectors, sum_k weights[k] N(means[k], C_k)."""

    weights: Array
    means: Array
    """Each component's mean, as (components, variables)."""
    axes: Array
    """Each covariance's eigenvectors in columns, as (components, variables, variables)."""
    variances: Array
    """Each covariance's eigenvalues without the noise, as (components, variables)."""

    @property
    def covariances(self) -> Array:
        """Each C_k, without the noise, as (components, variables, variables)."""
        return self._compose(self.variances)

    def filters(self, noise_variance: float = 1.0) -> Array:
        """Return each component's Wiener filter, C (C + noise_variance I)^-1."""
        return self._compose(self.variances / (self.variances + noise_variance))

    def marginal(self, size: int) -> "Mixture":
        """Return the density of the first variables alone."""
        if size >= self.means.shape[1]:
            return self
        variances, axes = principal_axes(self.covariances[:, :size, :size])
        return Mixture(self.weights, self.means[:, :size], axes, variances)

    def log_joint(self, samples: Array) -> Array:
        """Return log(weight * density) up to a constant, as (components, observations)."""
        size, coefficients = len(samples), self._quadratic
        joint = np.empty((len(coefficients), samples.shape[1]), np.float32)
        step = max(_CHUNK // coefficients.shape[1], 256)
        monomials = np.ones((coefficients.shape[1], step), np.float32)
        for start in range(0, samples.shape[1], step):
            part = monomials[:, : min(step, samples.shape[1] - start)]
            values, row = part[1 : 1 + size], 1 + size
            values[:] = samples[:, start : start + step]
            for first in range(size):
                np.multiply(
                    values[first], values[first:], out=part[row : (row := row + size - first)]
                )
            np.matmul(coefficients, part, out=joint[:, start : start + step])
        return joint

    def likeliest(self, samples: Array) -> Array:
        """Return each sample's most probable component."""
        joint = self.log_joint(samples)
        # `argmax` down the columns would take three times as long.
        numbers = np.arange(len(joint), dtype=np.uint8)[:, None]
        return np.asarray(((joint == joint.max(axis=0)) * numbers).max(axis=0))

    def posterior(self, samples: Array) -> Array:
        """Return each component's probability for noisy samples, as (components, observations)."""
        joint = self.log_joint(samples)
        joint -= joint.max(axis=0)
        odds = np.exp(joint.clip(-30, 0, out=joint), out=joint)
        return np.asarray(np.divide(odds, odds.sum(axis=0), out=odds))

    @cached_property
    def _quadratic(self) -> Array:
        """Each component's log joint, on the upper triangle of [1, x] [1, x]'."""
        whitening = (self.axes / np.sqrt(self.variances + 1)[:, None]).transpose(0, 2, 1)
        affine = np.concatenate([-whitening @ self.means[..., None], whitening], axis=2)
        forms = -0.5 * affine.transpose(0, 2, 1) @ affine
        forms[:, 0, 0] += np.log(self.weights) - 0.5 * np.log1p(self.variances).sum(axis=1)
        rows, columns = np.triu_indices(forms.shape[1])
        return np.asarray(forms[:, rows, columns] * np.where(rows == columns, 1, 2), np.float32)

    def _compose(self, eigenvalues: Array) -> Array:
        return np.asarray((self.axes * eigenvalues[:, None]) @ self.axes.transpose(0, 2, 1))


def fit_mixture(
    samples: Array, components: Count, rng: np.random.Generator, telling: int | None = None
) -> Mixture:
    """Fit at most `components` Gaussians, or fewer if the samples cannot support them.

        maximise sum_n log sum_k weights[k] N(samples[:, n]; means[k], C_k + I)

    EM starts from k-means. Its E step is `Mixture.posterior`. Its M step takes each component's
    weighted mean and covariance, and shrinks the noise out of the eigenvalues. `samples` is
    (variables, observations). If only the first `telling` variables decide memberships, EM runs
    on those, and one last M step covers all.
    """
    if components == "auto":
        return _select(samples, rng, telling)
    components = min(components, samples.shape[1] // (2 * len(samples) + 10))
    if components <= 1:
        return _maximise(samples, np.ones((1, samples.shape[1]), np.float32))
    # Half-whitened, the first clusters differ in more than brightness.
    leading = samples[:telling]
    _, members = k_means(leading / np.sqrt(leading.std(axis=1, keepdims=True) + 1), components, rng)
    for _ in range(_ROUNDS):
        members = _maximise(leading, members).posterior(leading)
    return _maximise(samples, members)


def _select(samples: Array, rng: np.random.Generator, telling: int | None) -> Mixture:
    """The mixture with the least Bayesian information criterion, each covariance at its rank."""
    size, count = samples.shape
    fits: list[tuple[float, Mixture]] = []
    for components in _LADDER:
        mixture = fit_mixture(samples, components, rng, telling)
        ranks = (mixture.variances > 0).sum(axis=1)
        parameters = (1 + size + ranks * (size - (ranks - 1) / 2)).sum()
        likelihood = special.logsumexp(mixture.log_joint(samples), axis=0).sum(dtype=np.float64)
        fits.append((parameters * math.log(count) - 2 * likelihood, mixture))
        best = min(range(len(fits)), key=lambda index: fits[index][0])
        if len(fits) - best > 2:
            break
    return fits[best][1]


def _maximise(samples: Array, memberships: Array) -> Mixture:
    rows = np.ascontiguousarray(samples.T)
    totals = memberships.sum(axis=1)

    def fit_one(membership: Array) -> tuple[Array, ...]:
        members = np.flatnonzero(membership >= min(_NEGLIGIBLE, membership.max()))
        weights, centred = membership[members], rows[members]
        mean = weights @ centred / weights.sum()
        centred -= mean
        centred *= np.sqrt(weights / weights.sum())[:, None]
        return weights.sum(dtype=np.float64), mean, *principal_axes(centred.T @ centred)

    fits = map(fit_one, memberships[totals >= min(5, totals.max())])
    sizes, means, eigenvalues, axes = map(np.array, zip(*fits, strict=True))
    variances = _without_noise(eigenvalues, len(samples) / sizes[:, None])
    return Mixture(sizes / math.fsum(sizes), means, axes, variances)


def _without_noise(eigenvalues: Array, aspect: Array) -> Array:
    """Eigenvalue thresholding, with the shrinkage that the spiked covariance model gives.

    `aspect` is variables over observations. Overlapping patches count as half as many.
    """
    aspect = 2 * aspect
    excess = eigenvalues - 1 - aspect
    spike = (excess + np.sqrt((excess**2 - 4 * aspect).clip(0))) / 2
    above = eigenvalues > (1 + np.sqrt(aspect)) ** 2
    return np.where(above, (spike**2 - aspect) / (np.abs(spike) + aspect), 0).clip(0)
