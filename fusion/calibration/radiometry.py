"""How the MSI's bands follow from the HSI's coefficients: MSI = matrix X + offset.

The degraded MSI is regressed on X. A stated response, times a gain, is the prior for that fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from fusion.numerics.least_squares import likeliest_ridge
from fusion.numerics.operators import mix
from fusion.numerics.robust import inlier_scale, robust_fit
from fusion.numerics.statistics import fit_linear, with_constant
from fusion.numerics.subspace import Subspace
from fusion.types import Array

_PRIOR_VARIANCES = np.logspace(-10, 0, 21)
"""Variances of the response's error in a coefficient, relative to the response's own size."""


@dataclass(frozen=True)
class BandResponse:
    """One MSI band against the HSI, in the MSI's units."""

    row: Array
    offset: float
    spread: float
    """The deviation of the degraded band, where the images agree."""
    misfit: float
    """The deviation of the degraded band from its prediction."""
    unexplained: float
    """An upper estimate of the variance that the band's own noise leaves after degradation."""
    gain: float | None = None
    bias: float | None = None
    """As stated, or else as the data show them. They are unknown without a response."""
    found: tuple[float, float] | None = None
    """The gain and the bias that the data alone show."""
    response_error: float = 0.0
    """The deviation that the stated response leaves with that gain and bias."""


@dataclass(frozen=True)
class SpectralResponse:
    """Every live MSI band as an affine function of the HSI's coefficients."""

    bands: tuple[BandResponse, ...]

    @property
    def matrix(self) -> Array:
        """The slopes, as (bands, dimension)."""
        return np.array([band.row for band in self.bands])

    @property
    def offset(self) -> Array:
        """The bands' values at the HSI's mean spectrum, as (bands, 1, 1)."""
        return np.array([band.offset for band in self.bands], np.float32)[:, None, None]

    def predict(self, coefficients: Array) -> Array:
        """The MSI's bands from an image of coefficients."""
        return np.asarray(mix(self.matrix, coefficients) + self.offset)


def fit_band_response(
    coefficients: Array,
    band: Array,
    weights: Array,
    subspace: Subspace,
    response: Array,
    gain: float | None,
    bias: float | None,
) -> BandResponse:
    """Fit one degraded band's pixels, from first weights. An unknown `response` is all zero."""
    design, values = with_constant(coefficients), band[None].astype(np.float64)
    leading = design[: max(2, len(band) // 2)]
    blind, weights = robust_fit(leading, values, weights)
    freedom = max(weights.sum() - len(leading), 1)
    variance = float(weights @ (values - blind @ leading)[0] ** 2 / freedom) + 1e-30
    # The HSI's noise, carried through the fit, is not the MSI's. Both are estimates: allow for it.
    carried = float((blind[0, 1:] ** 2).sum())
    unexplained = max(variance - carried, 0) + variance * np.sqrt(2 / freedom) + 0.25 * carried

    spread = float(np.sqrt(np.cov(band, aweights=weights, bias=True)))

    def with_fit(fit: Array) -> BandResponse:
        misfit = max(float(inlier_scale(values[0] - fit @ design, weights)), np.sqrt(variance))
        return BandResponse(fit[1:], fit[0], spread, misfit, unexplained)

    if not response.any():
        return with_fit(np.pad(blind[0], (0, len(design) - len(leading))))
    nominal = np.append(response @ subspace.mean, response @ subspace.spectra)
    line = with_constant((nominal @ design)[None])
    found = fit_linear(line, values, weights)[0]
    # The HSI's noise flattens that line about its centre.
    flattening = min(nominal[1:] @ nominal[1:] / (np.cov(line[1], aweights=weights) + 1e-30), 0.2)
    centre = np.average(line[1], weights=weights)
    found += found[1] * flattening / (1 - flattening) * np.array([-centre, 1])
    fit = nominal * (found[1] if gain is None else gain)
    fit[0] += bias or 0
    if gain is None:
        fit += _correction(design, values[0] - fit @ design, weights / variance, fit)
    if bias is None:
        fit[0] += np.average(values[0] - fit @ design, weights=weights)
    error = float(inlier_scale(values[0] - found @ line, weights))
    gain, bias = found[1] if gain is None else gain, found[0] if bias is None else bias
    shown = found[1], found[0]
    return replace(with_fit(fit), gain=gain, bias=bias, found=shown, response_error=error)


def _correction(design: Array, left: Array, precisions: Array, prior: Array) -> Array:
    """The ridge fit of what the stated response leaves, with the most likely ridge."""
    centred = design - np.average(design, axis=1, weights=precisions)[:, None]
    weighted, unit = centred * precisions, (prior[1:] @ prior[1:]) * np.eye(len(prior))
    return likeliest_ridge(
        weighted @ centred.T, weighted @ left, _PRIOR_VARIANCES[:, None, None] * unit
    )
