"""Small estimators that several stages share. Samples are (variables, observations)."""

import numpy as np
from scipy.linalg import lapack

from fusion.types import Array

_CACHED = 2**18
"""Values handled at once, so that they stay in the cache."""


def covariance(samples: Array) -> Array:
    """The covariance of the variables, in double precision."""
    mean = samples.mean(axis=1, keepdims=True, dtype=np.float64)
    parts = (part - mean for part in np.array_split(samples, 1 + samples.size // _CACHED, axis=1))
    return np.asarray(sum(part @ part.T for part in parts) / samples.shape[1])


def principal_axes(symmetric: Array) -> tuple[Array, Array]:
    """The eigenvalues from the largest down, none below zero, and their vectors as columns."""
    values, vectors = np.linalg.eigh(symmetric.astype(np.float64))
    return values[..., ::-1].clip(0), np.ascontiguousarray(vectors[..., ::-1])


def fit_linear(design: Array, targets: Array, weights: Array) -> Array:
    """The matrix M for which M design is nearest to the targets, by weighted least squares."""
    weighted = design * weights
    gram = weighted @ design.T
    gram[np.diag_indices_from(gram)] *= 1 + 1e-9
    return np.linalg.solve(gram + 1e-20 * np.eye(len(gram)), weighted @ targets.T).T


def with_constant(samples: Array) -> Array:
    """The samples in double precision, below a row of ones."""
    return np.concatenate([np.ones((1, samples.shape[1])), samples])


def subsample(samples: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` observations, drawn at random and kept in their order."""
    return np.take(samples, np.sort(rng.permutation(samples.shape[1])[:count]), axis=1)


def k_means(samples: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A few rounds of Lloyd's algorithm: the centres, and one-hot (centres, observations)."""
    centres = subsample(samples, count, rng)
    for _ in range(4):
        nearest = (samples.T @ centres - 0.5 * (centres**2).sum(axis=0)).argmax(axis=1)
        members = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
        centres = samples @ members.T / members.sum(axis=1)
    return centres, members


def inverse_root(symmetric: Array) -> Array:
    """The matrix that whitens variables of this covariance, whatever their units."""
    scale = np.sqrt(np.diag(symmetric)) + 1e-30
    values, axes = principal_axes(symmetric / np.outer(scale, scale))
    return np.asarray((axes / np.sqrt(values + 1e-9)).T / scale)


def inverse_cholesky(positive: Array) -> Array:
    """The upper triangular R for which R R' is the inverse, in a third of the inverse's time."""
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(positive).T)[0])


def band_ends(image: Array) -> Array:
    """Each band's least and greatest value, as (2, bands, 1, 1)."""
    return np.array(
        [
            end.reduce(image, axis=(1, 2), keepdims=True, initial=np.nan)
            for end in (np.fmin, np.fmax)
        ]
    )
