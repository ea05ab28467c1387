"""What the pair says about the MSI's bands: how they follow from the HSI, and their noise."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from fusion.calibration.agreement import agreement_weights
from fusion.calibration.alignment import detail
from fusion.calibration.hsi import HsiModel
from fusion.calibration.noise import FAINTEST, flat_patch_variance
from fusion.calibration.radiometry import BandResponse, SpectralResponse, fit_band_response
from fusion.errors import FusionError
from fusion.numerics.gaps import complete_pixels
from fusion.numerics.operators import flat
from fusion.numerics.robust import robust_scale
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.statistics import with_constant
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.sensors.spec import MsiSpec, per_band
from fusion.types import Array, Mask

_LEAST_PIXELS = 4
_WHITE, _SMOOTH = 1.3, 0.03
"""The most that white misfit exceeds its own detail by, and the share that its local means hold."""
_ENOUGH_PIXELS = 6000
_MANY_PIXELS = 36
"""Enough to tell a majority from its outliers."""


@dataclass(frozen=True)
class MsiModel:
    """Values for each band are for the live ones, in the order of a patch's groups."""

    indexes: Array
    """Each band's place among those that were sent."""
    response: Array
    """The stated response on the live bands of both images; zero where there is none."""
    spectral: SpectralResponse
    variance: Array
    found_variance: Array
    """The noise's variance, as the data alone show it."""
    noise: Array
    """The deviation by which each band is whitened."""
    mismatch: Array
    """The variance of a whitened pixel about the response's prediction."""


def learn_msi(
    patches: Sequence[PairPatch], hsi: HsiModel, response: Array, indexes: Array, spec: MsiSpec
) -> MsiModel:
    """Regress the degraded MSI on the HSI's coefficients, and estimate its noise."""
    groups, spatial = msi_groups(patches), patches[0].hsi.spatial
    with ThreadPoolExecutor(1) as pool:
        flattest = pool.map(flat_patch_variance, [[sensor.image for sensor in g] for g in groups])
        spectral = fit_response(patches, hsi, response, indexes, spec)
    passed = np.concatenate([_noise_gain(spatial, group[0]) for group in groups])
    spread = np.concatenate(
        [np.nanvar(np.hstack([flat(sensor.image) for sensor in group]), axis=1) for group in groups]
    )
    # Texture inflates the one estimate and model error the other, so the smaller is nearer.
    found_variance = np.minimum(
        np.concatenate(list(flattest)),
        np.array([band.unexplained for band in spectral.bands]) / passed,
    )
    stated = per_band(spec.noise_variance, indexes)
    variance = found_variance if stated is None else stated
    noise = np.sqrt(np.maximum(variance, FAINTEST**2 * spread) + 1e-30)
    model_error = np.array([band.misfit**2 - band.row @ band.row for band in spectral.bands])
    mismatch = np.maximum(model_error / passed / noise**2, 1)
    return MsiModel(
        indexes, response, spectral, variance, found_variance, noise.astype(np.float32), mismatch
    )


def msi_groups(patches: Sequence[PairPatch]) -> list[tuple[SensorPatch, ...]]:
    """For each group of MSI bands, its pixels in every patch."""
    return list(zip(*(patch.msi for patch in patches), strict=True))


def _noise_gain(spatial: SpatialResponse, sensor: SensorPatch) -> Array:
    """For each band of a patch, the share of its noise variance that the HSI's blur lets
    through."""
    taps = [
        axis.seen_from(own).matrix(slice(0, 1), slice(-4096, 4096))
        for axis, own in zip(spatial, sensor.spatial, strict=True)
    ]
    return np.full(len(sensor.image), (taps[0] ** 2).sum() * (taps[1] ** 2).sum())


def fit_response(
    patches: Sequence[PairPatch],
    hsi: HsiModel,
    response: Array,
    indexes: Array,
    spec: MsiSpec,
    uneven: bool = False,
) -> SpectralResponse:
    """Fit each degraded band. In `uneven` light, local means count only as far as they fit."""
    projections = [hsi.project(patch.hsi.image) for patch in patches]
    stacks = [
        np.concatenate([x, p.degraded_msi]) for (x, _), p in zip(projections, patches, strict=True)
    ]
    valid, size = np.concatenate([ok.ravel() for _, ok in projections]), hsi.subspace.dimension
    samples, weights = np.hstack([flat(stack) for stack in stacks]), np.ones(len(valid))
    fine = samples[size:][: len(patches[0].msi[0].image)]
    if (both := valid & complete_pixels(fine)).sum() >= _MANY_PIXELS:
        weights[both] = agreement_weights(with_constant(samples[:size, both]), fine[:, both])
    gains, biases = (per_band(stated, indexes) for stated in (spec.gain, spec.bias))

    def fit(place: int, hsi_samples: Array, band: Array, usable: Mask) -> BandResponse:
        if (usable := usable & ~np.isnan(band)).sum() < _LEAST_PIXELS:
            fault = (
                f"MSI band {indexes[place] + 1} has almost no data where the HSI has; "
                "check its nodata value and the masks, or leave the band out"
            )
            raise FusionError("no-valid-data", fault)
        gain, bias = (None if stated is None else stated[place] for stated in (gains, biases))
        some = np.flatnonzero(usable)[:: 1 + usable.sum() // _ENOUGH_PIXELS]
        pixels = hsi_samples.take(some, axis=1), band[some], weights[some]
        return fit_band_response(*pixels, hsi.subspace, response[place], gain, bias)

    bands = [fit(place, samples[:size], band, valid) for place, band in enumerate(samples[size:])]
    if (
        not uneven
        or (whole := valid & complete_pixels(samples) & (weights > 0.01)).sum() < _MANY_PIXELS
    ):
        return SpectralResponse(tuple(bands))
    masks = np.split(whole, np.cumsum([stack[0].size for stack in stacks])[:-1])
    details = np.hstack(
        [flat(detail(x, mask.reshape(x.shape[1:]))) for x, mask in zip(stacks, masks, strict=True)]
    )
    level = np.average(samples[:, whole], axis=1, weights=weights[whole])[:, None]
    for place, plain in enumerate(bands):
        left = details[size + place] - plain.row @ details[:size]
        # Generalised least squares, with one variance for the detail and one for the rest.
        excess = (plain.misfit / robust_scale(left[whole])) ** 2 - _WHITE
        if excess > 0:
            mixed = level + details + (samples - level - details) / np.sqrt(1 + excess / _SMOOTH)
            bands[place] = replace(
                fit(place, mixed[:size], mixed[size + place], whole), spread=plain.spread
            )
    return SpectralResponse(tuple(bands))
