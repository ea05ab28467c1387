"""Finding the spectra of blobs that stand above the noise of a whitened residual."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fusion.numerics.operators import Degradation, flat
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.numerics.windows import Window
from fusion.types import Array

SCALES = (0, 1, 2, 4)
"""The deviations of the smoothing, in HSI pixels."""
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
    for scale, level in zip(SCALES[::-1], levels[::-1], strict=True):
        blobs = flat(pooled(image, scale))
        scores = (runs @ blobs**2).max(axis=0) / level
        faint = np.flatnonzero((scores > _FAINTEST) & (scores <= 1))
        faint = faint[np.argsort(-scores[faint])[:_MOST_FAINT]]
        unit = np.float32(np.sqrt(level))
        strong = blobs.compress(scores > 1, axis=1) / unit
        found = _with_spectra(found, strong, runs, lambda blobs: runs @ blobs**2)
        found = _with_spectra(
            found, blobs[:, faint] / unit, dips, lambda blobs: (dips @ blobs) ** 2
        )
    return found


def _with_spectra(
    found: Array, blobs: Array, tests: Array, score: Callable[[Array], Array]
) -> Array:
    """Add spectra to `found` until what they leave of no blob scores above one in any test."""
    blobs = blobs - found @ (found.T @ blobs)
    while (scores := score(blobs)).max(initial=0) > 1 and found.shape[1] < len(blobs):
        test, best = np.unravel_index(scores.argmax(), scores.shape)
        # A strong blob is taken whole. Others of its material average its noise away.
        seen = (
            blobs
            if tests[0].all() and scores[0, best] > 1.5
            else blobs * (tests[test, :, None] > 0)
        )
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


def _dips(order: Array) -> Array:
    """Matched filters for absorptions that are too faint for a run, as (tests, bands)."""
    ranks = np.argsort(order)
    apart = np.vstack([(ranks - np.arange(0, len(order), w)[:, None]) / w for w in _DIPS])
    dips = np.exp(-(apart**2) / 2) * (np.abs(apart) <= 2)
    dips /= np.linalg.norm(dips, axis=1, keepdims=True)
    return np.asarray(dips / np.sqrt(SLACK * special.chdtri(1, _DIP_BY_CHANCE)), np.float32)


def pooled(image: Array, scale: int) -> Array:
    """Smoothed, thinned, and scaled so that white noise keeps a variance of one."""
    if not scale:
        return image
    fine, step = Window.whole(image.shape[1:]), max(scale, 1)
    spatial = SpatialResponse.gaussian((0, 0), (step, step), [FWHM_PER_SIGMA * scale / step] * 2)
    pool = Degradation.of(
        spatial, Window.whole(tuple(-(-side // step) for side in fine.shape)), fine
    )
    return Degradation(*(m / np.linalg.norm(m, axis=1, keepdims=True) for m in (pool.p, pool.q)))(
        image.astype(np.float32, copy=False)
    )
