"""MSI bands that lie a little apart or differ in sharpness, as with a lens for each band.

Each band's shift and blur are fitted to the misfit, and undone on the fine grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from fusion.calibration.misfit import Misfit, improves
from fusion.calibration.registration import adjusted
from fusion.numerics.gaps import complete_pixels, fill_nearest
from fusion.numerics.least_squares import likeliest_ridge
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.types import Array

_NUDGE = 0.02
_PRIOR_VARIANCES = np.logspace(-6, 0, 7)
_LEAST_SHIFT, _LEAST_BLUR = 0.04, 0.1
"""In MSI pixels, and squared ones. Resampling a band costs more than a smaller error does."""
_NOISE = 0.01
"""The noise's share of a band's finest detail, which limits its sharpening."""
_DECAY = 6
"""The power of the frequency with which a scene's detail falls behind a lens."""
_ALIASING = 0.02
"""The share of aliased detail that counts as noise."""


@dataclass(frozen=True)
class BandOptics:
    """How the fine MSI bands differ from each other."""

    shifts: Array
    """(bands, 2): how far down and right each lies from their mean, in MSI pixels."""
    blurs: Array
    """The variance that each one's blur has beyond the sharpest's, in squared MSI pixels."""

    @classmethod
    def none(cls, bands: int) -> "BandOptics":
        """Bands that are all alike."""
        return cls(np.zeros((bands, 2)), np.zeros(bands))

    def refitted(self, misfit: Misfit, spatial: SpatialResponse) -> "BandOptics":
        """One more step of Gauss-Newton, on a sample that these optics have corrected."""
        nudges = _NUDGE * np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]])
        here, *nudged = misfit.msi(spatial, *(adjusted(spatial, nudge) for nudge in nudges))
        count = len(here)
        one_band = np.eye(count, dtype=bool)[:, None, :, None]
        residuals, changes = misfit.linearised(
            here, np.where(one_band, nudged, here).reshape(-1, *here.shape), by_band=True
        )
        slopes = changes / _NUDGE
        # What all bands share is free, so that only their differences must earn their place.
        shared = np.kron(np.ones((count, count)), 1e-2 * np.eye(3))
        gram, rhs = slopes @ slopes.T, -slopes @ residuals

        def fit(shifts: Array, blurs: Array) -> tuple[Array, Array]:
            own = (np.kron(np.eye(count), np.diag([v, v, w])) for v in shifts for w in blurs)
            steps = likeliest_ridge(gram, rhs, (shared + prior for prior in own))
            return steps, residuals + steps @ slopes

        (_, alike), (steps, apart) = (
            fit(np.zeros(1), np.zeros(1)),
            fit(_PRIOR_VARIANCES, np.zeros(1)),
        )
        moved = improves(alike, apart, 2 * count, 1)
        if not (moved or self.shifts.any()):
            steps = 0 * steps
        # A shift that is still there would pass for a blur. Sharpening a band by mistake
        # costs decibels, so the wider the blur, the more it must explain.
        if self.shifts.any() or not moved:
            wider, sharp = fit(_PRIOR_VARIANCES, _PRIOR_VARIANCES)
            if self.blurs.any() or improves(
                apart / (1 + 0.75 * np.ptp(wider[2::3])), sharp, count, 1
            ):
                steps = wider
        steps, (rows, columns) = steps.reshape(count, 3), spatial
        shifts = self.shifts + steps[:, :2] * spatial.ratio
        blurs = self.blurs - steps[:, 2] * 2 * rows.sigma * columns.ratio / FWHM_PER_SIGMA
        shifts, blurs = shifts - shifts.mean(axis=0), blurs - blurs.min()
        return BandOptics(
            shifts * (np.abs(shifts).max() > _LEAST_SHIFT), blurs * (blurs > _LEAST_BLUR)
        )

    @property
    def found(self) -> bool:
        """Whether there is anything to correct."""
        return bool(self.shifts.any() or self.blurs.any())

    def correct(self, image: Array) -> Array:
        """The bands in one place and with one blur. Holes stay where they are."""
        if not self.found:
            return image
        valid = complete_pixels(image)
        bands = fill_nearest(image, valid)
        for shifts in self.shifts.T:
            bands = _restored(bands.swapaxes(1, 2), shifts, self.blurs)
        return np.where(valid, bands, np.float32(np.nan))


def _restored(image: Array, shifts: Array, variances: Array) -> Array:
    """Undo each band's shift and blur along the last axis, by Wiener's filter across the bands.

    Pixels are aliased, so a shift costs a band part of its finest detail. The others still have it.
    """
    size = image.shape[-1]
    spectra = fft.rfft(np.concatenate([image, image[..., ::-1]], axis=-1)).transpose(2, 0, 1)
    frequencies = np.linspace(0, np.pi, size + 1)[:, None]
    aliased = frequencies**_DECAY / (frequencies**_DECAY + (2 * np.pi - frequencies) ** _DECAY)
    turn = np.exp(2j * np.pi * shifts)
    passed = (1 - aliased + aliased * turn) * np.exp(-variances * frequencies**2 / 2)
    spectra *= np.exp(1j * shifts * frequencies)[..., None].astype(np.complex64)
    middle = np.hstack(spectra[size // 3 : size // 2 + 1])
    prior = (middle @ middle.conj().T).real.astype(np.float64)
    prior += np.diag(np.diag(prior) * 1e-4 + 1e-30)
    noise = (
        _ALIASING * aliased * (1 - aliased) * np.abs(1 - turn) ** 2
        + _NOISE * (1 - np.abs(passed)) ** 2
    )
    gains = prior * passed.conj()[:, None]
    system = passed[..., None] * gains + noise[..., None] * np.diag(np.diag(prior))
    filters = (gains @ np.linalg.inv(system)).astype(np.complex64)
    return np.ascontiguousarray(fft.irfft((filters @ spectra).transpose(1, 2, 0))[..., :size])
