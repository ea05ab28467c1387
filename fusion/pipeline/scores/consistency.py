"""The result degraded again, against each input, tallied tile by tile."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from fusion.calibration.calibrate import Calibration
from fusion.methods.base import Model
from fusion.methods.solution import Estimate
from fusion.metrics import Comparison, Tally, compare
from fusion.numerics.gaps import fill_gaps
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import mix, separable
from fusion.numerics.sampling import Sampling
from fusion.numerics.windows import Window
from fusion.quality.floor import raise_to
from fusion.report import Consistency
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.scene.scene import Scene
from fusion.types import Array, Mask

_BANDS_AT_ONCE = 32
_LARGE, _PARTS = 150 * 150, 4
"""A scene of more HSI pixels than that is scored on one in so many of its rows and columns."""
_HALO = 4.5
"""In HSI pixels: SSIM's margin, and the blur's reach."""


class Tallies(NamedTuple):
    """The result and cubic upsampling, against one input."""

    fused: Tally
    cubic: Tally

    def with_peak(self, peak: Array) -> "Tallies":
        """The same, for an input with this greatest value in each band."""
        return Tallies(replace(self.fused, peak=peak), replace(self.cubic, peak=peak))


@dataclass(frozen=True)
class Fit:
    """How a part of the result fits the inputs: the HSI's live bands, and all the MSI's."""

    hsi: Tallies | None = None
    msi: Tallies | None = None

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(_total([self.hsi, other.hsi]), _total([self.msi, other.msi]))


def tile_fit(
    scene: Scene, model: Model, estimate: Estimate, floor: LowRankCube, core: Window, covered: Mask
) -> Fit:
    """Tally a tile's core. `covered` marks the pixels of the estimate that get a result."""
    if math.prod(scene.shape) <= _LARGE * scene.hsi.pixel_size**2:
        return _fit(scene, model, estimate, floor, core, covered)
    # A part of each tile stands for it, but the peaks that scale PSNR are the whole tile's.
    part = _sample(core, covered[core.relative_to(estimate.hsi.fine)], scene)
    fit = _fit(scene, model, estimate, floor, part, covered)
    hsi, msi = estimate.hsi.ends[1, model.hsi.live], np.full(scene.msi_band_count, -np.inf)
    if estimate.patch and model.calibration:
        peaks = [sensor.ends[1] for sensor in estimate.patch.msi]
        msi[model.calibration.msi.indexes] = np.concatenate(peaks)
    return Fit(fit.hsi and fit.hsi.with_peak(hsi), fit.msi and fit.msi.with_peak(msi))


def _sample(core: Window, covered: Mask, scene: Scene) -> Window:
    """The middle of a tile, or as much around a pixel with data if the middle has none."""
    sides = zip(core.shape, scene.in_fine_pixels(1), strict=True)
    middle = core.middle(*(max(side // _PARTS, least) for side, least in sides))
    if covered[middle.relative_to(core)].any() or not covered.any():
        return middle
    pixels = np.argwhere(covered)
    down, across = pixels[len(pixels) // 2] - np.floor_divide(core.shape, 2)
    return middle.move((int(down), int(across))).intersect(core)


def _fit(
    scene: Scene, model: Model, estimate: Estimate, floor: LowRankCube, core: Window, covered: Mask
) -> Fit:
    live, hsi_patch = model.hsi.live, estimate.hsi
    window = core.grow(scene.in_fine_pixels(_HALO)).intersect(hsi_patch.fine)
    part = window.relative_to(hsi_patch.fine)
    cube, covered = estimate.solution.cube.cut(part), covered[part]
    floor = LowRankCube(floor.spectra[live], floor.coefficients).cut(part)
    if estimate.patch is None or model.calibration is None:
        image, fused = hsi_patch.cut(window), raise_to(floor, cube.image())
        image = replace(image, image=image.image[live])
        return Fit(_on_core(image, fused, image.image, core))
    patch = replace(estimate.patch, padded_hsi=hsi_patch.around(window)).within(window)
    if not patch.hsi.image.size:
        return Fit()

    # Both sensors are linear, so the terms are degraded, and few bands need expanding.
    response, offset = model.calibration.physical_response()
    hsi = patch.hsi.observe(cube)
    msi = mix(response @ cube.spectra, cube.coefficients) + offset
    for bands, lift in _lifts(cube, floor):
        hsi[bands] += patch.hsi.degradation(lift)
        msi += mix(response[:, bands], lift)
    msi[:, ~covered] = np.nan
    return Fit(
        _against_hsi(hsi, patch, live, core),
        _against_msi(msi, patch, model.calibration, scene.msi_band_count, core),
    )


def consistency(fit: Fit, scene: Scene, live: Mask) -> Consistency:
    """The report's figures, in physical units."""

    def compared(tallies: Sequence[Tally], unit: float) -> Comparison:
        return compare(tallies[0], tallies[1], scene.hsi.pixel_size, unit)

    hsi = compared([t.on_bands(live) for t in fit.hsi], scene.hsi_unit) if fit.hsi else None
    return Consistency(hsi=hsi, msi=compared(fit.msi, scene.msi_unit) if fit.msi else None)


def _lifts(cube: LowRankCube, floor: LowRankCube) -> Iterator[tuple[Array, Array]]:
    """What the floor adds, in the bands in which it bounds any of a sample of the pixels."""
    few, least = (LowRankCube(c.spectra, c.coefficients[:, 1::5, 1::5]) for c in (cube, floor))
    bounded = np.flatnonzero(
        (few.image() < (least.image() if least.spectra.size else 0)).any((1, 2))
    )
    for start in range(0, len(bounded), _BANDS_AT_ONCE):
        bands = bounded[start : start + _BANDS_AT_ONCE]
        image = mix(cube.spectra[bands], cube.coefficients)
        lowest = mix(floor.spectra[bands], floor.coefficients) if floor.spectra[bands].any() else 0
        yield bands, np.subtract(lowest, image, out=image).clip(0, np.inf, out=image)


def _against_hsi(fused: Array, patch: PairPatch, live: Mask, core: Window) -> Tallies | None:
    sensor, padded = patch.hsi, patch.padded_hsi
    rows, columns = map(Sampling.cubic, padded.spatial, padded.own, padded.fine)
    p, q = sensor.degradation.p, sensor.degradation.q
    cubic = separable(p @ rows, fill_gaps(padded.image[live]), q @ columns)
    return _on_core(replace(sensor, image=sensor.image[live]), fused, cubic, core)


def _against_msi(
    fused: Array, patch: PairPatch, calibration: Calibration, count: int, core: Window
) -> Tallies | None:
    """Through the calibrated response, each band at the result's resolution or its own."""
    coefficients, _ = calibration.hsi.project(fill_gaps(patch.padded_hsi.image))
    coarse = calibration.msi.spectral.predict(coefficients)
    cubic = np.where(np.isnan(fused), np.nan, patch.padded_hsi.cubic(coarse))
    finest, parts, start = patch.msi[0], [], 0
    for sensor in patch.msi:
        bands = slice(start, start := start + len(sensor.image))
        images = [image[bands] for image in (fused, cubic)]
        if sensor is not finest:
            images = [replace(finest, image=i).seen_by(sensor.spatial, sensor.own) for i in images]
        both = np.full((3, count, *sensor.image.shape[1:]), np.nan, np.float32)
        both[:, calibration.msi.indexes[bands]] = sensor.image, *images
        parts.append(_on_core(replace(sensor, image=both[0]), both[1], both[2], core))
    return _total(parts)


def _on_core(sensor: SensorPatch, fused: Array, cubic: Array, core: Window) -> Tallies | None:
    """The sensor's pixels that are centred in the core, so that each counts in one tile."""
    own = sensor.own.intersect(sensor.spatial.centred_in(core))
    if own.is_empty:
        return None
    inside = own.relative_to(sensor.own)
    return Tallies(*Tally.each(sensor.image, (fused, cubic), inside))


def _total(parts: Sequence[Tallies | None]) -> Tallies | None:
    if not (known := [part for part in parts if part]):
        return None
    return Tallies(*(reduce(operator.add, column) for column in zip(*known, strict=True)))
