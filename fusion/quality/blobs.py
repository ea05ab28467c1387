"""Finding the spectra of blobs that stand above the noise of a whitened residual."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from scipy import special

from fusion.numerics.operators import flat, separable
from fusion.numerics.sampling import FWHM_PER_SIGMA, Sampling
from fusion.types import Array

SCALES = (0, 1, 2, 4)
"""The deviations of the smoothing, in HSI pixels."""
_STEPS = (1.25, 2, 4)
"""The spacing of the samples at each scale after the first."""
_PIXELS_AT_ONCE = 1024
_NEW_SPECTRUM = 1e-9
"""How often noise alone may pass for a signal of any spectrum."""
SLACK = 1.25
"""Noise varies with brightness, so its variance may be this much above the calibrated one."""
_RUN = 12
"""The bands of one absorption, about."""
_DIPS, _DIP_BY_CHANCE = (2, 4), 3e-7
"""The deviations of the dips that are looked for, in bands, and how often noise may match one."""
_FAINTEST, _MOST_FAINT = 0.45, 100
"""A blob that a dip would match scores about this much in a run. So many are tried at a scale."""


def blob_spectra(image: Array, levels: Array, order: Array) -> Array:
    """Orthonormal spectra, as (bands, count), that span every blob above the noise."""
    runs, dips, found = _runs(order), _dips(order), np.zeros((len(image), 0), np.float32)
    for blobs, level in zip(map(flat, pyramid(image)[::-1]), levels[::-1], strict=True):
        scores = _run_scores(runs, blobs).max(axis=0) / level
        faint = np.flatnonzero((scores > _FAINTEST) & (scores <= 1))
        faint = faint[np.argsort(-scores[faint])[:_MOST_FAINT]]
        unit = np.float32(np.sqrt(level))
        strong = blobs.compress(scores > 1, axis=1) / unit
        found = _with_spectra(found, strong, runs, partial(_run_scores, runs), whole=1.5)
        found = _with_spectra(found, blobs[:, faint] / unit, dips, lambda x: (dips @ x) ** 2)
    return found


def _with_spectra(
    found: Array, blobs: Array, tests: Array, score: Callable[[Array], Array], whole: float = np.inf
) -> Array:
    """Add spectra to `found` until what they leave of no blob scores above one in any test.

    A blob whose first score exceeds `whole` is taken in every band, and any other in its test's.
    """
    blobs = blobs - found @ (found.T @ blobs)
    while (scores := score(blobs)).max(initial=0) > 1 and found.shape[1] < len(blobs):
        test, best = np.unravel_index(scores.argmax(), scores.shape)
        seen = blobs if scores[0, best] > whole else blobs * (tests[test, :, None] > 0)
        # Others of its material average its noise away.
        likeness = seen.T @ seen[:, best]
        spectrum = seen @ (likeness * (np.abs(likeness) > 0.2 * likeness[best]))
        spectrum -= found @ (found.T @ spectrum)
        spectrum /= np.linalg.norm(spectrum)
        blobs = blobs.compress(scores.max(axis=0) > 1, axis=1)
        blobs -= np.outer(spectrum, spectrum @ blobs)
        found = np.column_stack([found, spectrum])
    return found


def _runs(order: Array) -> Array:
    """Weights on a blob's energy, as (tests, bands): all the bands first, then short runs."""
    ranks = np.argsort(order)
    starts = np.arange(0, max(len(order) - _RUN // 2, 1), _RUN // 2)[:, None]
    runs = np.vstack([np.ones(len(order)), (ranks >= starts) & (ranks < starts + _RUN)])
    limits = SLACK * special.chdtri(runs.sum(axis=1, keepdims=True), _NEW_SPECTRUM)
    return np.asarray(runs / limits, np.float32)


def _run_scores(runs: Array, blobs: Array) -> Array:
    scores = np.empty((len(runs), blobs.shape[1]), np.float32)
    for start in range(0, blobs.shape[1], _PIXELS_AT_ONCE):
        pixels = np.s_[:, start : start + _PIXELS_AT_ONCE]
        np.matmul(runs, blobs[pixels] ** 2, out=scores[pixels])
    return scores


def _dips(order: Array) -> Array:
    """Matched filters for absorptions that are too faint for a run, as (tests, bands)."""
    ranks = np.argsort(order)
    apart = np.vstack([(ranks - np.arange(0, len(order), w)[:, None]) / w for w in _DIPS])
    dips = np.exp(-(apart**2) / 2) * (np.abs(apart) <= 2)
    dips /= np.linalg.norm(dips, axis=1, keepdims=True)
    return np.asarray(dips / np.sqrt(SLACK * special.chdtri(1, _DIP_BY_CHANCE)), np.float32)


def pyramid(image: Array) -> list[Array]:
    """The image at each scale: smoothed, thinned, and such that white noise keeps its variance."""
    levels = [image.astype(np.float32, copy=False)]
    for p, q in zip(*map(_poolings, image.shape[1:]), strict=True):
        levels.append(separable(p, levels[-1], q))
    return levels


@lru_cache(32)
def _poolings(size: int) -> list[Array]:
    """Along one axis, the matrix from each scale to the next."""
    matrices, total, norms = [], np.eye(size), np.ones(size)
    for (finer, scale), (last, step) in zip(pairwise(SCALES), pairwise((1, *_STEPS)), strict=True):
        fwhm = FWHM_PER_SIGMA * math.sqrt(scale**2 - finer**2) / step
        samples = slice(0, math.ceil(size / step))
        matrix = Sampling(0, step / last, fwhm).matrix(samples, slice(0, len(total)))
        total = matrix @ total
        before, norms = norms, np.linalg.norm(total, axis=1)
        matrices.append((matrix * before / norms[:, None]).astype(np.float32))
    return matrices
