"""The HSI's blur and shift: as the spec states them, and as the data show them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.calibration.misfit import Misfit
from fusion.calibration.shape import with_shape
from fusion.numerics.sampling import FWHM_PER_SIGMA, Sampling, SpatialResponse
from fusion.numerics.statistics import fit_linear
from fusion.sensors.spec import HsiSpec, Psf
from fusion.types import Array

_FWHM_RANGE = (0.3, 4.0)
_SAME_SIZE, _SLIGHT_FWHM = 1.01, 1.5
_MOST_STEPS = 12
_NUDGE = 0.02


def stated_response(nominal: SpatialResponse, spec: HsiSpec) -> SpatialResponse:
    """The georeferencing's response with whatever shift and blur the spec gives."""
    shift = spec.shift_msi_pixels or (0.0, 0.0)
    kernel = tuple(spec.psf.kernel) if spec.psf and spec.psf.kernel else None
    axes = (
        replace(axis, origin=axis.origin + step, fwhm=float(fwhm), kernel=kernel)
        for axis, step, fwhm in zip(nominal, shift, _fwhm(spec.psf, nominal), strict=True)
    )
    return SpatialResponse(*axes)


def gaussian_like(spatial: SpatialResponse) -> SpatialResponse:
    """The nearest Gaussian blur, in the same place."""
    plain = (replace(axis, kernel=None, departure=None) for axis in spatial)
    return SpatialResponse(*plain)


def fit_spatial(
    misfit: Misfit, start: SpatialResponse, stated: SpatialResponse | None
) -> SpatialResponse:
    """The shift and the blur that the data show. A `stated` blur holds if they allow it."""
    found = with_shape(misfit, refine(misfit, gaussian_like(start)))
    if stated is None:
        return SpatialResponse(*map(_unblurred_if_alike, found))
    kept = refine(misfit, stated.at(found.origin), free=2)
    return found if misfit.prefers(found, kept, 2) else kept


def _unblurred_if_alike(axis: Sampling) -> Sampling:
    """On pixels of one size, a slight blur only fits the MSI's noise, and undoing it does harm."""
    if axis.ratio < _SAME_SIZE and axis.fwhm < _SLIGHT_FWHM:
        return replace(axis, fwhm=1.0, kernel=(1.0,), departure=None)
    return axis


def _fwhm(psf: Psf | None, nominal: SpatialResponse) -> Array:
    if psf and psf.kernel:
        taps = np.abs(psf.kernel)
        sigma = math.sqrt(np.cov(np.arange(len(taps)), aweights=taps, bias=True))
        return np.maximum([FWHM_PER_SIGMA * sigma / axis.ratio for axis in nominal], 0.1)
    if psf and psf.mtf_at_nyquist:
        sigmas = np.sqrt(-2 * np.log(psf.mtf_at_nyquist)) / np.pi
        return np.broadcast_to(FWHM_PER_SIGMA * sigmas, 2)
    return np.broadcast_to((psf and psf.fwhm_hsi_pixels) or 1.0, 2)


def adjusted(spatial: SpatialResponse, steps: Sequence[float]) -> SpatialResponse:
    """Steps are in HSI pixels: the shift of the rows and the columns, then their FWHM."""
    axes = (
        replace(
            axis,
            origin=axis.origin + float(shift) * axis.ratio,
            fwhm=float(np.clip(axis.fwhm + wider, *_FWHM_RANGE)) if wider else axis.fwhm,
        )
        for axis, shift, wider in zip(spatial, steps[:2], steps[2:], strict=True)
    )
    return SpatialResponse(*axes)


def refine(misfit: Misfit, start: SpatialResponse, free: int = 4) -> SpatialResponse:
    """Gauss-Newton on the shift and, with four `free` parameters, on a Gaussian's width."""
    spatial = start
    for count in range(_MOST_STEPS):
        nudged = [adjusted(spatial, nudge) for nudge in _NUDGE * np.eye(4)[:free]]
        details = misfit.msi(spatial, *nudged)
        residuals, changes = misfit.linearised(details[0], details[1:])
        steps = -fit_linear(changes / _NUDGE, residuals[None], np.ones(1))[0].clip(-0.5, 0.5)
        spatial = adjusted(spatial, np.pad(steps, (0, 4 - free)).tolist())
        if count and np.abs(steps).max() < 0.003:
            break
    # A fit that wanders off the search's pixel has found nothing.
    strayed = any(
        abs(a.origin - b.origin) > 1.5 * a.ratio for a, b in zip(spatial, start, strict=True)
    )
    return start if strayed else spatial
