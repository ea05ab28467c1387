"""The blur's departure from a Gaussian.

A detector integrates over its area, optics scatter, and a product's resampling rings. Taking such
a blur for a Gaussian costs several decibels. The departure is symmetric and piecewise linear, and
marginal likelihood chooses the ridge that holds it down.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, toeplitz

from fusion.calibration.misfit import Misfit
from fusion.numerics.least_squares import likeliest_ridge
from fusion.numerics.sampling import SpatialResponse
from fusion.types import Array

_KNOTS = np.r_[np.linspace(0, 0.9, 10), 1.1, 1.4, 1.8, 2.5]
"""In widths of the blur: dense over the core, where an edge may lie, and sparse over the tails."""
_NUDGE = 0.02
_MOST_STEPS = 3
_FREEDOM = 5
"""Under its ridge, the departure gains by chance as much as so many free parameters."""
_PRIOR_VARIANCES = np.logspace(-7, -1, 13)
"""Variances of the departure at a knot, where the Gaussian's peak is one."""
_SHIFT_VARIANCE = 0.1**2
"""In fine pixels. The Gaussian's fit has left little of the shift."""
_SMOOTHNESS = 0.5
"""The correlation of neighbouring knots, which carries the shape over those that no pixel meets."""


def with_shape(misfit: Misfit, gaussian: SpatialResponse) -> SpatialResponse:
    """The same response, unless the data clearly show another shape."""
    knots = [tuple((axis.ratio * max(axis.fwhm, 1) * _KNOTS).tolist()) for axis in gaussian]

    def spatial(values: Array) -> SpatialResponse:
        """`values` are both shifts, then each axis's departure at all but its last knot."""
        axes = (
            replace(axis, origin=axis.origin + float(shift), departure=(at, (*heights.tolist(), 0)))
            for axis, shift, at, heights in zip(
                gaussian, values[:2], knots, np.split(values[2:], 2), strict=True
            )
        )
        return SpatialResponse(*axes)

    values = np.zeros(2 * len(_KNOTS))
    for _ in range(_MOST_STEPS):
        nudged = [spatial(values + nudge) for nudge in _NUDGE * np.eye(len(values))]
        details = misfit.msi(spatial(values), *nudged)
        residuals, changes = misfit.linearised(details[0], details[1:], by_band=True)
        slopes = changes / _NUDGE
        better = _likeliest(slopes, values @ slopes - residuals)
        if not values.any() and not misfit.prefers(spatial(better), spatial(values), _FREEDOM):
            break
        values = better
    return spatial(values) if values.any() else gaussian


def _likeliest(slopes: Array, target: Array) -> Array:
    """The posterior mean of x in target = x slopes + noise, under the likeliest prior."""
    shape = toeplitz(_SMOOTHNESS ** np.arange(len(_KNOTS) - 1))
    shift = _SHIFT_VARIANCE * np.eye(2)
    priors = (block_diag(shift, v * shape, v * shape) for v in _PRIOR_VARIANCES)
    return likeliest_ridge(
        slopes @ slopes.T, slopes @ target, priors, (float(target @ target), len(target))
    )
