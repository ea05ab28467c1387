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
from fusion.numerics.operators import Degradation, blur, flat, mix
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.numerics.subspace import Subspace
from fusion.numerics.windows import Window
from fusion.scene.patches import SensorPatch
from fusion.types import Array, Mask

SCALES = (0, 1, 2, 4)
"""The deviations of the smoothing, in HSI pixels."""
_NEW_SPECTRUM, _KNOWN_SPECTRUM = 1e-9, 1e-5
"""How often noise alone may pass for a signal of any spectrum, and of one that was found."""
_SLACK = 1.25
"""Noise varies with brightness, so its variance may be this much above the calibrated one."""
_RUN = 12
"""The bands of one absorption, about."""
_DIPS, _DIP_BY_CHANCE = (2, 4), 3e-7
"""The deviations of the dips that are looked for, in bands, and how often noise may match one."""
_PASSES = 3
_DAMPING, _EXACT = 0.3, 1e-3
"""The share of the finest wave that spreading leaves unexplained, by default and if exact."""


class Residual(NamedTuple):
    """What a result leaves of the HSI's live bands, in deviations of their noise."""

    image: Array
    """Zero where the HSI has no data."""
    valid: Mask

    @classmethod
    def of(cls, hsi: Array, predicted: Array, noise: Array) -> "Residual":
        """From the HSI and the result on the HSI's pixels."""
        image = hsi - predicted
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
        for found, scale in zip(energies, SCALES, strict=True):
            found.append(
                (_pooled(residual.image, scale) ** 2).sum(axis=0)[
                    _pooled(residual.valid[None], scale)[0]
                    > 0.9 * _pooled(np.ones_like(residual.valid)[None], scale)[0]
                ]
            )
    return np.array(
        [np.median(np.concatenate([*found, [freedom]])) / freedom for found in energies]
    ).clip(1)


def significant(residual: Residual, levels: Array, hsi: HsiModel) -> LowRankCube:
    """The part of the residual that stands above the noise, with whitened, orthonormal spectra."""
    directions = _directions(residual.image, levels, hsi.order)
    amounts = mix(directions.T, residual.image)
    kept = np.zeros_like(amounts)
    if not len(amounts):
        return LowRankCube(directions, kept)
    alone, together = _SLACK * special.chdtri([1, len(amounts)], _KNOWN_SPECTRUM)
    for scale, level in zip(SCALES, levels, strict=True):
        smooth = blur(amounts - kept, scale)
        energy = smooth**2 * np.float32((4 * np.pi * scale**2 or 1) / level)
        # A material may also lie between the directions.
        marks = (energy > alone) | (energy.sum(axis=0) > together)
        some = np.flatnonzero(marks.any(axis=(1, 2)))
        marks, left = _widened(marks[some], scale + 1), amounts[some] - kept[some]
        left -= smooth[some] * marks
        for _ in range(_PASSES - 1 if scale else 0):  # each gives back what the last flattened
            left -= blur(left, scale) * marks
        kept[some] = amounts[some] - left
    return LowRankCube(directions, kept)


def restored(
    cube: LowRankCube, sensor: SensorPatch, hsi: HsiModel, levels: Array | None, caution: float
) -> LowRankCube:
    """A fused cube with what it lacks of the HSI. With no `levels`, that includes the noise.

    A `caution` of one, for a result that fell back to shading, spreads without sharpening.
    """
    noise, predicted = hsi.subspace.noise, mix(cube.spectra, sensor.degradation(cube.coefficients))
    residual = Residual.of(
        sensor.image if hsi.live.all() else sensor.image[hsi.live], predicted, noise
    )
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
    """Grown by a square, in place. Shifting is several times faster than a maximum filter."""
    for lines in (marks, marks.swapaxes(1, 2)) * reach:
        lines[:, 1:] |= lines[:, :-1]
        lines[:, :-1] |= lines[:, 1:]
    return marks


def _directions(image: Array, levels: Array, order: Array) -> Array:
    """Orthonormal spectra, as (bands, count), that span every blob above the noise."""
    tests, found = _Tests.of(order), np.zeros((len(image), 0), np.float32)
    for scale, level in zip(SCALES[::-1], levels[::-1], strict=True):
        blobs = flat(_pooled(image, scale))
        # Any blob that a dip would match stands at least this high in a run.
        likely = (tests.runs @ blobs**2).max(axis=0) > 0.45 * level
        blobs = blobs.compress(likely, axis=1)
        blobs -= found @ (found.T @ blobs)
        blobs /= np.float32(np.sqrt(level))
        while (scores := tests(blobs)).max(initial=0) > 1 and found.shape[1] < len(image):
            test, best = np.unravel_index(scores.argmax(), scores.shape)
            # A strong blob is taken whole. Others of its material average its noise away.
            seen = blobs * tests.bands[0 if scores[0, best] > 1.5 else test][:, None]
            likeness = seen.T @ seen[:, best]
            spectrum = seen @ (likeness * (np.abs(likeness) > 0.2 * likeness[best]))
            spectrum -= found @ (found.T @ spectrum)
            spectrum /= np.linalg.norm(spectrum)
            blobs = blobs.compress(scores.max(axis=0) > 1, axis=1)
            blobs -= np.outer(spectrum, spectrum @ blobs)
            found = np.column_stack([found, spectrum])
    return found


class _Tests(NamedTuple):
    """How a blob's spectrum is judged. Each array is (tests, bands), and a score above one passes.

    Its energy counts over all the bands and over short runs of them. A fainter absorption shows in
    its match with a Gaussian dip.
    """

    runs: Array
    dips: Array
    bands: Mask
    """The bands that each run, and then each dip, looks at."""

    @classmethod
    def of(cls, order: Array) -> "_Tests":
        ranks = np.argsort(order)
        starts = np.arange(0, max(len(order) - _RUN // 2, 1), _RUN // 2)[:, None]
        runs = np.vstack([np.ones(len(order)), (ranks >= starts) & (ranks < starts + _RUN)])
        runs /= _SLACK * special.chdtri(runs.sum(axis=1, keepdims=True), _NEW_SPECTRUM)
        apart = np.vstack([(ranks - np.arange(0, len(order), w)[:, None]) / w for w in _DIPS])
        dips = np.exp(-(apart**2) / 2) * (np.abs(apart) <= 2)
        dips /= np.linalg.norm(dips, axis=1, keepdims=True)
        dips /= np.sqrt(_SLACK * special.chdtri(1, _DIP_BY_CHANCE))
        return cls(runs.astype(np.float32), dips.astype(np.float32), np.vstack([runs, dips]) > 0)

    def __call__(self, blobs: Array) -> Array:
        return np.vstack([self.runs @ blobs**2, (self.dips @ blobs) ** 2])


def _pooled(image: Array, scale: int) -> Array:
    """Smoothed, thinned, and scaled so that white noise keeps a variance of one."""
    if not scale:
        return image
    fine, step = Window.whole(image.shape[1:]), max(scale, 1)
    spatial = SpatialResponse.gaussian((0, 0), (step, step), [FWHM_PER_SIGMA * scale / step] * 2)
    pool = Degradation.of(
        spatial, Window.whole(tuple(-(-side // step) for side in fine.shape)), fine
    )
    return Degradation(*(m / np.linalg.norm(m, axis=1, keepdims=True) for m in (pool.p, pool.q)))(
        image.astype(np.float32, copy=False)
    )
