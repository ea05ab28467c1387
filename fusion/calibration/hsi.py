"""What the HSI alone gives: its live bands, their noise and their subspace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.calibration.noise import FAINTEST, flat_patch_variance, predict_bands, step_variance
from fusion.errors import FusionError
from fusion.numerics.gaps import complete_pixels, occupied_pixels
from fusion.numerics.statistics import covariance
from fusion.numerics.subspace import Subspace, SubspaceRule, find_subspace
from fusion.raster.bands import Band
from fusion.sensors.spec import HsiSpec, per_band
from fusion.types import Array, Mask

_LEAST_PRESENCE = 0.05
_IMPUTATIONS = 3
_FEW_BANDS = 32
"""With no more, much of what the other bands cannot predict of one is signal."""


@dataclass(frozen=True)
class HsiModel:
    """Values for each band are for the live ones."""

    live: Mask
    order: Array
    """Sorts the live bands by wavelength."""
    subspace: Subspace
    variance: Array
    found_variance: Array
    """The noise's variance, as the data alone show it."""

    def used_bands(self, image: Array) -> Array:
        """Those of an image with all the HSI's bands. It is no copy if all are live."""
        return image if self.live.all() else image[self.live]

    def project(self, image: Array) -> tuple[Array, Mask]:
        """The coefficients of an image with all the HSI's bands, and the pixels that have any."""
        return self.subspace.project(self.used_bands(image))

    def refitted(self, samples: Array, rule: SubspaceRule, dimension: int | None) -> "HsiModel":
        """The same bands and noise, with the subspace of some of the scene's (bands, pixels)."""
        samples, known = samples[self.live], self.subspace
        # A band that this part lacks altogether is inferred from the whole scene's subspace.
        absent = ~occupied_pixels(samples.T)
        samples[absent] = known.cube(known.project(samples)[0]).image()[absent]
        subspace, _ = _learn_subspace(samples, self.order, known.noise**2, rule, dimension)
        return replace(self, subspace=subspace)


def learn_hsi(
    samples: Array,
    bands: Sequence[Band],
    spec: HsiSpec,
    rule: SubspaceRule,
    dimension: int | None,
    images: Sequence[Array] = (),
) -> HsiModel:
    """Learn from (bands, pixels). The `images` put a ceiling on the noise."""
    live = live_bands(samples) & np.array([band.good for band in bands])
    if live.any():  # a band may vary only in pixels that teach nothing, as a fill mask does
        live[live] = live_bands(_teaching(samples[live]))
    if not live.any():
        detail = "every HSI band is constant, empty or marked bad; check nodata and bad_bands"
        raise FusionError("no-valid-data", detail)
    order = np.argsort(np.array([band.wavelength_nm or 0 for band in bands])[live], kind="stable")
    stated = per_band(spec.noise_variance, np.flatnonzero(live))
    ceiling = np.zeros(live.sum())
    if images and live.sum() <= _FEW_BANDS:
        ceiling = flat_patch_variance([image[live] for image in images])
    elif images:
        ceiling = step_variance([image[:, :48] for image in images], live, order)
    subspace, found = _learn_subspace(
        samples[live], order, stated, rule, dimension, np.where(ceiling > 0, ceiling, np.inf)
    )
    return HsiModel(live, order, subspace, found if stated is None else stated, found)


def live_bands(samples: Array) -> Mask:
    """The bands of (bands, pixels) that vary, and have data in more than a few pixels."""
    counts = samples.shape[1] - np.isnan(samples).sum(axis=1, dtype=np.int32)
    varies = np.fmax.reduce(samples, axis=1) > np.fmin.reduce(samples, axis=1)
    return np.asarray(varies & (counts >= _LEAST_PRESENCE * counts.max()))


def _teaching(samples: Array) -> Array:
    """The pixels that have every band, or all with any if too few do."""
    if (complete := complete_pixels(samples)).all():
        return samples
    some = occupied_pixels(samples)
    return samples.compress(complete if complete.sum() > 0.8 * some.sum() else some, axis=1)


def _learn_subspace(
    samples: Array,
    order: Array,
    stated_variance: Array | None,
    rule: SubspaceRule,
    dimension: int | None,
    ceiling: Array | float = np.inf,
) -> tuple[Subspace, Array]:
    """The subspace of (bands, pixels), and the noise variances that the data show."""
    samples = _teaching(samples)
    missing = np.isnan(samples)
    pixels = samples.shape[1]

    def fit(filled: Array) -> tuple[Subspace, Array]:
        moments = covariance(filled)
        predictor, found = predict_bands(moments, pixels, order)
        found /= 1 - missing.mean(axis=1).clip(max=0.95)  # an imputed value has no noise
        found = np.minimum(found, ceiling)
        variances = found if stated_variance is None else stated_variance
        noise = np.sqrt(np.maximum(variances, FAINTEST**2 * np.diag(moments)) + 1e-30)
        mean = filled.mean(axis=1, dtype=np.float64)
        hysime = predictor if rule == "hysime" else None
        return find_subspace(mean, moments, pixels, noise, order, hysime, dimension), found

    if not missing.any():
        return fit(samples)
    # Stripes can leave few pixels whole, so the gaps are imputed from the fit, in turns.
    guess = np.nanmean(samples, axis=1, keepdims=True)
    for _ in range(_IMPUTATIONS):
        subspace, _ = fit(np.where(missing, guess, samples))
        guess = subspace.cube(subspace.project(samples)[0]).image()
    return fit(np.where(missing, guess, samples))
