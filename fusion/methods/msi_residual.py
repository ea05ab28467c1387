"""Putting back the detail that the MSI shows and a regression left out.

A regression is learned from the HSI's noisy, coarse pixels, and is held to their subspace. So the
MSI M that it starts from differs from R Z, the MSI that its result Z would give. With C the
covariance of Z's error and V that of the sensors' mismatch, the posterior mean of that error is

    G (M - R Z),   G = C R' (R C R' + V)^-1.

C is smooth along wavelength, so each MSI band mends the HSI bands in and around it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusion.calibration.calibrate import Calibration
from fusion.calibration.observation import Observation
from fusion.numerics.kriging import exponential_kernel
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import mix
from fusion.types import Array

_LENGTH = 6.0
"""The number of HSI bands over which the error's correlation falls to 1 / e."""
_LEAST, _OF_MISFIT, _OF_WRONG_RESPONSE, _OF_UNKNOWN_RESPONSE = 0.03, 0.02, 6.0, 1.0
"""V's parts, with the variances of R Z's error and of the MSI's noise as one. The middle two are
factors on what the coarse images show. A response that is 8 nm off then does no harm."""


@dataclass(frozen=True)
class MsiResidual:
    """G and R, for an MSI that is whitened as in an `Observation`."""

    spectra: Array
    """G, as (HSI bands, MSI bands)."""
    response: Array
    """R on the subspace's coefficients, as (MSI bands, dimension)."""

    @classmethod
    def learn(cls, calibration: Calibration, share: float) -> Self:
        """From the response, as far as the pair bears it out. A `share` of it is put back."""
        subspace, msi = calibration.hsi.subspace, calibration.msi
        response = calibration.physical_response(stated=True)[0] / msi.noise[:, None]
        response *= subspace.noise
        ranks = np.argsort(calibration.hsi.order)
        shown = exponential_kernel(len(ranks), _LENGTH)[np.ix_(ranks, ranks)] @ response.T
        shown /= np.diag(response @ shown).mean() + 1e-30
        doubts = [
            _OF_UNKNOWN_RESPONSE
            if band.gain is None
            else _OF_WRONG_RESPONSE * max(band.response_error**2 - band.misfit**2, 0) / noise**2
            for band, noise in zip(msi.spectral.bands, msi.noise, strict=True)
        ]
        mismatch = np.diag(_LEAST + _OF_MISFIT * (msi.mismatch - 1) + doubts)
        gains = share * subspace.noise[:, None] * shown @ np.linalg.inv(response @ shown + mismatch)
        return cls(gains.astype(np.float32), response @ subspace.basis)

    def __call__(self, observation: Observation, coefficients: Array) -> LowRankCube:
        """What to add to the result that has these coefficients."""
        residual = observation.denoised - mix(self.response, coefficients)
        residual *= observation.msi_valid
        # The HSI knows the coarser scales better.
        residual -= observation.sensor.cubic(observation.sensor.degradation(residual))
        return LowRankCube(self.spectra, residual)
