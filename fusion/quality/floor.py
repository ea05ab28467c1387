"""The least value that a result may take: zero, unless the HSI's own signal is below zero there."""

import numpy as np
from scipy import ndimage

from fusion.numerics.gaps import has_gaps
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import blur
from fusion.scene.patches import SensorPatch
from fusion.types import Array

_NO_BOUND = -1e30
"""Below any value. It is finite, so that it can be multiplied by a weight of zero."""
_DEVIATIONS = 5.0
"""How far below zero a value must lie, in deviations of its noise, to count as signal."""
_SMOOTHING = 1.0
"""The deviation of the blur that lifts a faint, wide signal above the noise, in HSI pixels."""
_REACH = 3
"""How many HSI pixels around a negative one are unbounded too, since mixing can hide others."""


def find_floor(hsi: SensorPatch, noise: Array) -> LowRankCube:
    """Return the floor of each band on the patch's fine window, given its noise's deviation.

    It is zero, but for one term that lifts the bound in the bands, and around the pixels, in which
    the HSI is negative beyond its noise.
    """
    limit = -_DEVIATIONS * noise[:, None, None].astype(np.float32)
    noise_passed = 1 / (2 * _SMOOTHING * np.pi**0.5)
    suspects = np.flatnonzero(hsi.ends[0] < limit.ravel() * noise_passed)
    image, limit = hsi.image[suspects], limit[suspects]
    if has_gaps(image):
        image[np.isnan(image)] = 0
    negative = image < limit
    negative[:, ::2, ::2] |= blur(image, _SMOOTHING, step=2) < limit * noise_passed
    spectrum = np.zeros((len(noise), 1), np.float32)
    spectrum[suspects[negative.any(axis=(1, 2))]] = _NO_BOUND
    place = hsi.nearest(ndimage.maximum_filter(negative.any(axis=0), 2 * _REACH + 1))
    terms = int(place.any())
    return LowRankCube(spectrum[:, :terms], place[None][:terms].astype(np.float32))


def no_floor(bands: int, shape: tuple[int, int]) -> LowRankCube:
    """Return a floor that bounds nothing."""
    return LowRankCube(np.full((bands, 1), _NO_BOUND, np.float32), np.ones((1, *shape), np.float32))


def raise_to(floor: LowRankCube, image: Array) -> Array:
    """Raise (bands, ...) values to the floor, in place. NaN stays NaN."""
    # This is twice as fast as `maximum`.
    return image.clip(floor.image() if floor.spectra.any() else 0, np.inf, out=image)
