"""Correcting one patch: first the HSI's pixels, then the MSI's light and weight."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fusion.calibration.change import disagreement, msi_weight, weighted
from fusion.calibration.illumination import equalised
from fusion.calibration.radiometry import SpectralResponse
from fusion.calibration.regrid import regrid
from fusion.calibration.sensors import Sensors
from fusion.numerics.gaps import fill_nearest
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.types import Array, Mask


class Sizes(NamedTuple):
    """The root mean square of what was corrected in a patch. Lengths are in MSI pixels."""

    displacement: float = 0.0
    """Its smooth part and its jitter together."""
    jitter: float = 0.0
    gain: float = 0.0
    """The share by which the MSI's brightness was changed."""


@dataclass(frozen=True)
class Corrected:
    """A corrected patch, and what was done to it."""

    patch: PairPatch
    sizes: Sizes
    disagreement: Array
    """On the pixels of `patch.hsi`. The MSI's weight follows from it alone."""
    projection: tuple[Array, Mask]
    """Those pixels' coefficients on the subspace of the HSI as delivered, and which have any."""
    change: Array | None = None
    """What the fine MSI bands gained by being evened out, on the same pixels."""


def correct_hsi(patch: PairPatch, sensors: Sensors) -> Corrected:
    """Take out the stripes, and carry every band onto one regular grid."""
    a, sizes = sensors.align(patch), Sizes()
    if a.displaced and a.usable.any():
        ratio = np.array(a.spatial.ratio)[:, None]
        moves = (field[:, a.usable] * ratio for field in (a.smooth + a.jitter, a.jitter))
        sizes = Sizes(*(float(np.sqrt((move**2).sum(axis=0).mean())) for move in moves))
    patch = regrid(a, sensors.detectors, sensors.hsi)
    if patch is a.patch and a.own.intersect(patch.hsi.own) == patch.hsi.own:
        place = patch.hsi.own.relative_to(a.own)
        projection = a.coefficients[:, *place], a.valid[place]
    else:
        projection = sensors.hsi.project(patch.hsi.image)
    return Corrected(patch, sizes, np.zeros(patch.hsi.own.shape, np.float32), projection)


def correct_msi(placed: Corrected, spectral: SpectralResponse) -> Corrected:
    """Even out the MSI's gain and haze, and weigh its detail by how far the images agree."""
    patch, coarse = placed.patch, placed.patch.hsi
    coefficients, valid = placed.projection
    if not valid.any():
        return placed
    predicted = spectral.predict(fill_nearest(coefficients, valid))
    # An HSI pixel also sees the ground of its neighbours.
    apart = ndimage.maximum_filter(disagreement(predicted, patch.degraded_msi, valid, spectral), 3)
    weight, noise = msi_weight(apart), np.linalg.norm(spectral.matrix, axis=1)
    groups, gains, start, change = [], [], 0, None
    for group in patch.msi:
        bands = slice(start, start := start + len(group.image))
        spatial = coarse.spatial.seen_from(group.spatial)
        sensor = SensorPatch(predicted[bands], spatial, coarse.own, group.own)
        image, gain = equalised(group.image, sensor, valid & (weight > 0), noise[bands])
        groups.append(replace(group, image=weighted(image, sensor, weight)))
        gains.append(gain)
        if gain and len(gains) == 1:
            change = sensor.degradation(np.nan_to_num(image - group.image))
    patch, sizes = replace(patch, msi=tuple(groups)), placed.sizes._replace(gain=max(gains))
    return Corrected(patch, sizes, apart, placed.projection, change)
