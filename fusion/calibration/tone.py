"""The MSI's tone curve and clipping, as a camera or an orthophoto has them.

The curve that takes a band back to radiance is a quadratic spline, which is linear in its slopes
at a few knots, and clipped pixels have one more weight. Blurred, these terms are fitted to the
misfit, under the prior of most marginal likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from fusion.calibration.misfit import Misfit
from fusion.numerics.least_squares import likeliest_ridge
from fusion.types import Array

_KNOTS = 4
_NUDGE = 0.01
_PRIOR_VARIANCES = np.logspace(-4, 0, 5)
_LEAST_BEND = 1.5
_GAMMAS = (1.8, 2.2)
_LEAST_EVIDENCE = 0.05
"""In nats for each pixel of each band."""
_LEAST_SLOPE = 0.02


@dataclass(frozen=True)
class ToneCurves:
    """One curve for each fine MSI band. It keeps both ends of the band's range."""

    quantiles: Array
    """(bands, levels): values spread as each band's pixels are."""
    low: Array
    high: Array
    clips: Array
    """Whether many pixels lie at each band's highest value."""
    weights: Array
    """(bands, terms): what the slope at each knot has beyond one, and what a clipped pixel adds."""

    @classmethod
    def none(cls, pixels: Array) -> "ToneCurves":
        """Straight lines over the range of (bands, pixels)."""
        low, high = np.fmin.reduce(pixels, axis=1).clip(max=0), np.fmax.reduce(pixels, axis=1)
        clips = (pixels == high[:, None]).sum(axis=1) >= 5
        levels = np.nanquantile(
            pixels[:, :: 1 + pixels.shape[1] // 5000], np.arange(0.01, 1, 0.02), axis=1
        ).T
        return cls(levels, low, high, clips, np.zeros((len(pixels), _KNOTS + 1)))

    @property
    def found(self) -> bool:
        """Whether there is anything to correct."""
        return bool(self.weights.any())

    def terms(self, image: Array) -> Array:
        """(terms, bands, rows, columns): the images that the weights add."""
        low, span = self.low[:, None, None], (self.high - self.low)[:, None, None]
        places = (image - low) / span * (_KNOTS - 1)
        # Each term is the integral of a hat, which is the difference of two ramps' integrals.
        past = [places - knot for knot in range(_KNOTS - 1)]
        ramps = [places, *(t.clip(0, 1) ** 2 / 2 + (t - 1).clip(0) for t in past), 0 * places]
        clipped = (image >= self.high[:, None, None]) & self.clips[:, None, None]
        hats = -np.diff(ramps, axis=0) / (_KNOTS - 1)
        return np.asarray(np.concatenate([hats, clipped[None]]) * span)

    def correct(self, image: Array) -> Array:
        """The bands, in proportion to radiance."""
        if not self.found:
            return image
        weights = self.weights.T[..., None, None].astype(np.float32)
        return np.asarray(image + (weights * self.terms(image)).sum(axis=0))

    def refitted(self, misfit: Misfit, terms: Array) -> "ToneCurves":
        """From the detail of each of the `terms`, as (terms, bands, pixels)."""
        count = len(self.weights)
        here = self._combined(terms)
        one_band = np.eye(count, dtype=bool)[:, None, :, None]
        nudged = (here + _NUDGE * one_band * terms).reshape(-1, *here.shape)
        residuals, changes = misfit.linearised(here, nudged, by_band=True)
        slopes = changes / _NUDGE
        target = self.weights.ravel() @ slopes - residuals
        knots = np.arange(_KNOTS) - (_KNOTS - 1) / 2
        bend = np.outer(knots, knots) / 4 + 0.2 * np.exp(-((knots[:, None] - knots) ** 2) / 4)
        # The bands of one camera have much the same curve.
        priors = [
            np.kron(0.9 + 0.1 * np.eye(count), block_diag(v * bend, 0))
            + np.kron(np.eye(count), np.diag([0] * _KNOTS + [0.1]))
            for v in _PRIOR_VARIANCES
        ]
        fitted = likeliest_ridge(slopes @ slopes.T, slopes @ target, priors)
        if (target - fitted @ slopes) @ (target - fitted @ slopes) > 0.97 * (target @ target):
            return replace(self, weights=0 * self.weights)
        steep, clipped = np.split(fitted.reshape(count, -1), [_KNOTS], axis=1)
        # Far from straight, one step of Gauss-Newton may do worse than a customary gamma.
        gammas = (np.tile(np.linspace(0, 1, _KNOTS) ** (g - 1), (count, 1)) for g in _GAMMAS)
        shapes = [1 + steep, 1 + (steep + self.weights[:, :-1]) / 2, *gammas]
        # A camera compresses the bright. A misfit that grows with brightness would do the opposite.
        shapes = [s for s in shapes if s[:, -2:].mean() > _LEAST_BEND * s[:, :2].mean()]
        curves = [self, *(self._with_slopes(shape, clipped) for shape in shapes)]
        straight = replace(self, weights=0 * self.weights)
        costs = [curve._cost(misfit, terms) for curve in (straight, *curves)]
        needed = _LEAST_EVIDENCE * count + len(fitted) / 2 / terms.shape[-1]
        return curves[int(np.argmin(costs[1:]))] if costs[0] - min(costs) > needed else straight

    def _with_slopes(self, slopes: Array, clipped: Array) -> "ToneCurves":
        slopes = slopes.clip(_LEAST_SLOPE)
        scale = np.trapezoid(slopes, dx=1 / (_KNOTS - 1))[:, None]
        return replace(self, weights=np.hstack([slopes / scale - 1, clipped.clip(0)]))

    def _cost(self, misfit: Misfit, terms: Array) -> float:
        """A curve can also shrink the misfit by flattening, which the likelihood charges for."""
        places = (self.quantiles.T - self.low) / (self.high - self.low) * (_KNOTS - 1)
        rows = zip(places.T, 1 + self.weights[:, :-1], strict=True)
        slopes = [np.interp(at, range(_KNOTS), row) for at, row in rows]
        return misfit.cost(self._combined(terms)) - float(np.log(slopes).mean(axis=1).sum())

    def _combined(self, terms: Array) -> Array:
        return np.asarray(
            terms[:_KNOTS].sum(axis=0) + (self.weights.T[..., None] * terms).sum(axis=0)
        )
