"""The pixels where the two images agree, though a cloud may cover half of them."""

import numpy as np
from scipy import ndimage

from fusion.numerics.robust import inlier_weights, least_trimmed_squares, robust_fit
from fusion.numerics.statistics import fit_linear, with_constant
from fusion.types import Array, Mask

LIGHT = 0.5
"""The share of a pixel's brightness that light and season may change, which is corrected."""
_MAJORITY = 0.4
_TRIMMED_TERMS = 7
_PIXELS_PER_TERM = 3
_ENOUGH_PIXELS = 4000
_UNEXPLAINED = 0.2
"""The most that may be left of a land cover's variance."""


def agreement_weights(design: Array, targets: Array) -> Array:
    """Inlier weights for the linear relation that most observations follow.

    Trimming, with a few terms, finds a large cloud, but may take a second land cover for one. The
    difference is that with all terms, the HSI explains how that cover varies within itself.
    """
    scaled = targets / (targets.std(axis=1, keepdims=True) + 1e-30)
    weights = _trimmed(design[:_TRIMMED_TERMS], scaled)
    if (rejected := weights < 0.5).sum() < _PIXELS_PER_TERM * len(design):
        return weights
    some = np.s_[..., :: 1 + len(weights) // _ENOUGH_PIXELS]
    fit, _ = robust_fit(design[some].copy(), scaled[some], np.ones_like(weights[some]))
    residuals = scaled - fit @ design
    broad = _grown(residuals, np.ones_like(weights))
    variation = scaled[:, rejected] - np.median(scaled[:, rejected], axis=1, keepdims=True)
    left, whole = (np.median((x**2).sum(axis=0)) for x in (residuals[:, rejected], variation))
    return np.maximum(weights, broad) if left < _UNEXPLAINED * whole else weights


def _trimmed(design: Array, targets: Array) -> Array:
    """Least trimmed squares, started without the bright or the dark: clouds are extreme."""
    step = 1 + targets.shape[1] // 2000
    x, y = design[:, ::step], targets[:, ::step]
    starts = y.sum(axis=0), -y.sum(axis=0), x[1], -x[1]
    residuals = targets - least_trimmed_squares(x, y, starts, _MAJORITY) @ design
    sizes = (residuals**2).sum(axis=0)
    return _grown(residuals, sizes <= np.quantile(sizes, _MAJORITY))


def _grown(residuals: Array, weights: Array) -> Array:
    """Inlier weights whose scale has moved from that of these weights to that of all inliers."""
    for _ in range(3):
        weights = inlier_weights(residuals, weights)
    return np.asarray(weights)


def clear_pixels(hsi: Array, msi: Array, usable: Mask) -> Mask:
    """The usable pixels outside any cloud, from the HSI's components and the degraded MSI.

    A displacement also leaves large misfits, but only along edges, and light only small ones.
    """
    if usable.sum() < 8 * _TRIMMED_TERMS:
        return usable
    design, targets = with_constant(hsi[: usable.sum() // 4, usable]), msi[:, usable]
    weights = agreement_weights(design, targets)
    if (weights < 0.01).sum() < 9:  # too few for one square of cloud
        return usable
    predicted = fit_linear(design, targets, weights) @ design
    spread = np.sqrt(np.diag(np.atleast_2d(np.cov(targets, aweights=weights))))[:, None]
    light = LIGHT * np.minimum(np.minimum(predicted, targets), 20 * spread)
    gross = np.zeros_like(usable)
    gross[usable] = (weights < 0.01) & (
        np.abs(targets - predicted) > np.maximum(spread, light)
    ).any(axis=0)
    square = np.ones((3, 3))
    clear = usable & ~ndimage.binary_dilation(ndimage.binary_opening(gross, square), square, 2)
    return np.asarray(clear if 4 * clear.sum() > usable.sum() else usable)
