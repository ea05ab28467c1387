"""Putting back what the HSI measured and a solver left out: rare materials, plumes, faint dips.

The residual R = HSI - D result is whitened by the calibrated noise, and smoothed at several scales.
Wherever its energy then stands above the noise, its spectrum joins a set of directions U. The
amounts U'R are kept where they are significant at any scale, and are spread to the fine grid.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from fusion.calibration.hsi import HsiModel
from fusion.numerics.gaps import fill_smoothly, has_gaps
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import blur, mix
from fusion.numerics.subspace import Subspace
from fusion.quality.blobs import SCALES, SLACK, blob_spectra, pyramid
from fusion.scene.patches import SensorPatch
from fusion.types import Array, Mask

_KNOWN_SPECTRUM = 1e-5
"""How often noise alone may pass for more of a spectrum that was found."""
_PASSES = 3
_DIRECTIONS_AT_ONCE = 4
"""So that their images stay in the cache."""
_DAMPING, _EXACT = 0.3, 1e-3
"""The share of the finest wave that spreading leaves unexplained, by default and if exact."""


class Residual(NamedTuple):
    """What a result leaves of the HSI's live bands, in deviations of their noise."""

    image: Array
    """Zero where the HSI has no data."""
    valid: Mask

    @classmethod
    def of(cls, hsi: Array, predicted: Array, noise: Array) -> "Residual":
        """From the HSI and the result on the HSI's pixels, which is overwritten."""
        image = np.subtract(hsi, predicted, out=predicted)
        image /= noise.astype(np.float32)[:, None, None]
        if not has_gaps(image):
            return cls(image, np.ones(image.shape[1:], bool))
        missing = np.isnan(image)
        image[missing] = 0
        return cls(image, np.asarray(~missing.all(axis=0)))


def noise_levels(images: Sequence[Array], subspace: Subspace) -> Array:
    """At each scale, the noise's variance over that of white noise. Resampling colours it."""
    freedom = len(subspace.mean) - subspace.dimension
    if freedom < 4:
        return np.ones(len(SCALES))
    energies: list[list[Array]] = [[] for _ in SCALES]
    for image in images:
        inside = subspace.cube(subspace.project(image)[0]).image()
        residual = Residual.of(image, inside, subspace.noise)
        shares = pyramid(np.array([residual.valid, np.ones_like(residual.valid)]))
        for found, level, (some, whole) in zip(
            energies, pyramid(residual.image), shares, strict=True
        ):
            found.append((level**2).sum(axis=0)[some > 0.9 * whole])
    return np.array(
        [np.median(np.concatenate([*found, [freedom]])) / freedom for found in energies]
    ).clip(1)


def significant(residual: Residual, levels: Array, hsi: HsiModel) -> LowRankCube:
    """The part of the residual that stands above the noise, with whitened, orthonormal spectra."""
    directions = blob_spectra(residual.image, levels, hsi.order)
    amounts = mix(directions.T, residual.image)
    if not len(amounts):
        return LowRankCube(directions, amounts)
    alone, together = SLACK * special.chdtri([1, len(amounts)], _KNOWN_SPECTRUM)
    left = amounts.copy()
    for scale, level in zip(SCALES, levels, strict=True):
        smooth = blur(left, scale)
        energy, noise = smooth**2, level / (4 * np.pi * scale**2 or 1)
        marks = energy > np.float32(alone * noise)
        # A material may also lie between the directions.
        marks |= energy.sum(axis=0) > together * noise
        some = np.flatnonzero(marks.any(axis=(1, 2)))
        for few in np.array_split(some, 1 + len(some) // _DIRECTIONS_AT_ONCE):
            left[few] = _without(left[few], smooth[few], marks[few], scale)
    return LowRankCube(directions, amounts - left)


def _without(left: Array, smooth: Array, marks: Mask, scale: int) -> Array:
    """Take from an image, in place, what it holds at this scale around the marks."""
    around = _widened(marks, scale + 1).astype(np.float32)
    left -= smooth * around
    for _ in range(_PASSES - 1 if scale else 0):  # each gives back what the last flattened
        left -= blur(left, scale) * around
    return left


def restored(
    cube: LowRankCube, sensor: SensorPatch, hsi: HsiModel, levels: Array | None, caution: float
) -> LowRankCube:
    """A fused cube with what it lacks of the HSI. With no `levels`, that includes the noise.

    A `caution` of one, for a result that fell back to shading, spreads without sharpening.
    """
    noise, predicted = hsi.subspace.noise, sensor.observe(cube)
    residual = Residual.of(hsi.used_bands(sensor.image), predicted, noise)
    lacking = (
        LowRankCube.of(residual.image) if levels is None else significant(residual, levels, hsi)
    )
    if not len(lacking.coefficients):
        return cube
    # An absorption takes a share of the light, so a bright pixel gets more of it than a shadow.
    brightness = mix((1 / hsi.subspace.levels)[None] @ cube.spectra, cube.coefficients)
    brightness = brightness.clip(0) + 0.03 * np.abs(brightness).mean() + np.float32(1e-18)
    light = (brightness / sensor.cubic(sensor.degradation(brightness)).clip(brightness.min())).clip(
        0, 3
    )

    finest, strongest = sensor.kriging.spectrum.min(), sensor.kriging.spectrum.max()
    damping = (
        _EXACT * finest if levels is None else _DAMPING * max(finest, (1e-3 + caution) * strongest)
    )
    amounts = fill_smoothly(lacking.coefficients, residual.valid)
    tau, everywhere = np.full(len(amounts), 1 / damping), np.ones_like(residual.valid)
    placed = light * sensor.kriging.spread(amounts, tau, everywhere)
    placed += light * sensor.kriging.spread(amounts - sensor.degradation(placed), tau, everywhere)
    return cube + LowRankCube((noise[:, None] * lacking.spectra).astype(np.float32), placed)


def _widened(marks: Mask, reach: int) -> Mask:
    """Grown by a square. Shifting one long line is many times faster than a maximum filter."""
    wide = np.pad(marks, [(0, 0), (0, reach), (0, reach)])
    line = wide.ravel()
    for step in (1, wide.shape[2]):
        source = line.copy()
        for shift in range(step, (reach + 1) * step, step):
            line[shift:] |= source[:-shift]
            line[:-shift] |= source[shift:]
    return wide[:, :-reach, :-reach]
