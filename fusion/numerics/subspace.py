"""The few directions that hold a scene's spectra: Z = mean + noise * (E X).

E is orthonormal in bands whitened by their noise, so the noise in X has unit variance.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import flat, mix
from fusion.numerics.statistics import principal_axes
from fusion.types import Array, Mask

SubspaceRule = Literal["svd", "hysime"]
"""How the directions are found: from the spectra themselves, or from a variant of HySime."""

MOST_DIMENSIONS = 32
"""The most directions that are kept, unless a dimension is given."""
_FEW_BANDS = 16
"""With no more bands than this, the noise cannot be told from weak signal, so all are kept."""
_CANDIDATES, _POWER_STEPS = 3, 4
"""So many directions below the noise are tried too, and all are refined by so many steps of the
power method, each one smoothed."""
_OCTAVES = (0.6, 1.2, 2.5, 5.0, 10.0)
"""The deviations of the blurs that part a direction's octaves, in bands."""
_CAUTION = 2.0
"""The factor on the error in each octave, whose power is itself an estimate."""
_PIXELS_AT_ONCE = 4096
"""How many pixels with missing bands are solved together, which bounds the memory."""


@dataclass(frozen=True)
class Subspace:
    """The affine model of a scene's spectra, which takes an image Z to coefficients X and back."""

    mean: Array
    noise: Array
    """The standard deviation of each band's noise."""
    basis: Array
    """E, as (bands, dimension)."""
    variances: Array
    """The variance of each coefficient, including the noise's, which is one."""

    @property
    def dimension(self) -> int:
        """The number of directions, and so of coefficient images."""
        return len(self.variances)

    @property
    def spectra(self) -> Array:
        """E in physical units."""
        return np.asarray(self.noise[:, None] * self.basis)

    @property
    def levels(self) -> Array:
        """Each band's root mean square."""
        return np.asarray(np.sqrt(self.mean**2 + self.spectra**2 @ self.variances))

    def project(self, image: Array) -> tuple[Array, Mask]:
        """Return X, from whatever bands each pixel has, and a mask of the pixels with any."""
        values, projector = flat(image), self.basis.T / self.noise
        coefficients = mix(projector, values)
        coefficients -= (projector @ self.mean).astype(np.float32)[:, None]
        gaps = np.flatnonzero(np.isnan(coefficients[0]))
        occupied = np.ones(image.shape[1:], bool)
        for start in range(0, len(gaps), _PIXELS_AT_ONCE):
            pixels = gaps[start : start + _PIXELS_AT_ONCE]
            spectra = values.take(pixels, axis=1) - self.mean.astype(np.float32)[:, None]
            present = ~np.isnan(spectra)
            occupied.flat[pixels] = some = present.any(axis=0)
            known = mix(projector, np.where(present, spectra, 0)[:, some])
            coefficients[:, pixels] = 0
            coefficients[:, pixels[some]] = self._infer(known, present[:, some])
        return coefficients.reshape(self.dimension, *occupied.shape), occupied

    def cube(self, coefficients: Array) -> LowRankCube:
        """Return the Z of these coefficients in low-rank form, with the mean as its first term."""
        ones = np.ones_like(coefficients[:1])
        spectra = np.column_stack([self.mean, self.spectra]).astype(np.float32)
        return LowRankCube(spectra, np.concatenate([ones, coefficients]))

    def _infer(self, projections: Array, present: Mask) -> Array:
        """X, with each missing band replaced by its posterior mean given the others."""
        outer = flat(self.basis[:, :, None] * self.basis[:, None, :])
        grams = (present.T @ outer).reshape(-1, self.dimension, self.dimension)
        prior = np.diag(1 / (self.variances - 1).clip(0.05))
        signal = np.linalg.solve(grams + prior, projections.T[..., None])
        return np.asarray(projections + (signal - grams @ signal)[..., 0].T)


def find_subspace(
    mean: Array,
    covariance: Array,
    pixels: int,
    noise: Array,
    order: Array,
    predictor: Array | None = None,
    dimension: int | None = None,
) -> Subspace:
    """Find the principal directions that stand above the noise, smoothed along wavelength.

    E maximises trace(E' C E) for the (bands, bands) `covariance` C, whitened by `noise`. A
    direction is kept if its variance exceeds (1 + sqrt(bands / pixels))^2, the most that pure noise
    gives. A few more are kept if, once smooth, they have about half that excess. Noise often passes
    this test too, but costs less than a faint, smooth signal gains. `order` sorts the bands by
    wavelength.

    With a `predictor` of each band from the others, this is a variant of HySime (Bioucas-Dias and
    Nascimento, 2008): the directions are those of the predicted spectra, and one is kept if it
    holds more signal than noise.
    """
    whitened, chance = covariance / np.outer(noise, noise), np.sqrt(len(mean) / pixels)
    edge = (1 + chance) ** 2
    if predictor is None:
        variances, basis = principal_axes(whitened)
    else:
        _, basis = principal_axes(predictor @ covariance @ predictor.T / np.outer(noise, noise))
        variances = ((whitened @ basis) * basis).sum(axis=0)
        ranking = np.argsort(-variances)
        variances, basis, edge = variances[ranking], basis[:, ranking], max(edge, 2)
    above = int((variances > edge).sum()) if len(mean) > _FEW_BANDS else len(mean)
    certain = dimension or min(max(above, 1), MOST_DIMENSIONS)
    refined = predictor is None and certain < len(mean)
    count = min(certain + _CANDIDATES, MOST_DIMENSIONS) if refined and not dimension else certain

    variances, basis = variances[:count].clip(1), basis[:, :count]
    basis = _smoothed(basis, 1 / (pixels * (variances - 1).clip(0.1)), order)
    for _ in range(_POWER_STEPS if refined else 0):
        product = whitened @ basis - basis
        overlaps = basis.T @ product
        signal = np.diag(overlaps).clip(0.05)
        product -= basis @ np.triu(overlaps, 1)
        basis = _smoothed(product / signal, (1 + signal) / (pixels * signal**2), order)
    variances[certain:] = ((whitened @ basis) * basis).sum(axis=0)[certain:]
    kept = (np.arange(len(variances)) < certain) | (variances > 1 + chance)
    return Subspace(mean, noise, basis[:, kept], variances[kept])


def _smoothed(vectors: Array, error_variances: Array, order: Array) -> Array:
    """Wiener-filter along wavelength: a direction's sampling error is white, spectra are not.

    Each octave has its own gain at each wavelength, so that edges and noisy bands stay sharp. The
    columns come back orthonormal.
    """
    pulse = np.eye(1, 101, 50)[0]
    levels, pulses = (
        np.array([x, *(ndimage.gaussian_filter1d(x, sigma, axis=0) for sigma in _OCTAVES)])
        for x in (vectors[order], pulse)
    )
    smooth, passed = levels[-1], (np.diff(pulses, axis=0) ** 2).sum(axis=1)
    for sigma, octave, share in zip(_OCTAVES, levels[:-1] - levels[1:], passed, strict=True):
        power = ndimage.gaussian_filter1d(octave**2, 3 * max(sigma, 1), axis=0) + 1e-30
        smooth += octave * (1 - _CAUTION * share * error_variances / power).clip(1e-3)
    return np.asarray(np.linalg.qr(smooth[np.argsort(order)])[0])
