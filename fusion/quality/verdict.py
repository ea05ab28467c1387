"""The last check: a result must be finite, near the HSI's range, and true to the HSI."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fusion.errors import FusionError, Notice
from fusion.metrics import Tally
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import flat, mix
from fusion.scene.scene import Scene
from fusion.types import Array, Mask

_FAR, _ABSURD = 10.0, 1000.0
"""Distances from the HSI's range, in units of that range."""
_EXPECTED = 4.0
"""The squared misfit may be this many times the noise's variance, or cubic upsampling's misfit."""
_POOR, _WRONG = 0.02, 4.0
"""What is left beyond that, as a share of a band's variance."""
_SAME_SIZE = 1.01
_SAMPLE = 2048
_REMEDY = "check the inputs' nodata and what the spec states, or choose the method linear"


class Extremes(NamedTuple):
    """A tile's least and greatest value over its live bands."""

    fused: tuple[float, float]
    hsi: tuple[float, float]
    peaks: Array
    """Each live band's greatest fused value."""


def extremes(cube: LowRankCube, covered: Mask, hsi_ends: Array) -> Extremes:
    """From a sample, and the pixels at which a term peaks. Raises if a value is not finite."""
    pixels = flat(cube.coefficients)
    pixels = pixels if covered.all() else pixels.compress(covered.ravel(), axis=1)
    spread = np.arange(0, pixels.shape[1], 1 + pixels.shape[1] // _SAMPLE)
    # A NaN counts as its term's peak.
    chosen = np.concatenate([pixels.argmin(axis=1), pixels.argmax(axis=1), spread])
    with np.errstate(over="ignore", invalid="ignore"):
        values = mix(cube.spectra, pixels[:, chosen])
    if not np.isfinite(values).all():
        raise FusionError("implausible-result", f"the result is not finite; {_REMEDY}")
    low, high = float(np.fmin.reduce(hsi_ends[0])), float(np.fmax.reduce(hsi_ends[1]))
    return Extremes((float(values.min()), float(values.max())), (low, high), values.max(axis=1))


def check_purpose(scene: Scene, live: Mask) -> Iterator[Notice]:
    """Warn of a job that can only remove noise, and may take fine detail for it."""
    if scene.msi and scene.hsi.pixel_size < _SAME_SIZE:
        message = (
            "the HSI's pixels are no larger than the MSI's, so the result is mostly the HSI "
            "denoised, and may lose faint detail; output.consistency exact keeps it"
        )
        yield Notice(code="nothing-to-sharpen", message=message)
    elif not scene.msi and live.sum() == 1 and scene.hsi_spec.noise_variance is None:
        message = (
            "in one band, noise cannot be told from fine texture, which may have been smoothed "
            "away; give hsi.noise_variance, or send more bands"
        )
        yield Notice(code="noise-uncertain", message=message)


def check_range(tiles: Sequence[Extremes], ratio: float) -> Iterator[Notice]:
    """Warn of values far outside the HSI's. Raise beyond what a point of light could explain."""
    fused, hsi = np.array([(tile.fused, tile.hsi) for tile in tiles]).transpose(1, 0, 2)
    low, high = np.nanmin(hsi), np.nanmax(hsi)
    if (span := max(high - low, abs(high), abs(low))) == 0:
        return
    beyond = max(fused.max() - high, low - fused.min()) / span
    fault = f"the result leaves the HSI's range by {beyond:.3g} times that range"
    if beyond > max(_ABSURD, _FAR * ratio**2):
        raise FusionError("implausible-result", f"{fault}; {_REMEDY}")
    if beyond > _FAR:
        message = f"{fault}; unless the scene has small, bright targets, check the MSI's values"
        yield Notice(code="out-of-range", message=message)


def check_fit(fused: Tally, cubic: Tally, noise_variance: Array, strict: bool) -> Iterator[Notice]:
    """Warn if a quarter of the bands contradict the HSI. If `strict`, raise when most far do."""
    count, x, xx, _, misfit, _ = fused.moments
    spread = xx - x * x / np.maximum(count, 1)
    if not (known := (count > 1) & (spread > 0)).any():
        return
    expected = np.maximum(cubic.moments[4], count * noise_variance)
    excess = (misfit - _EXPECTED * expected)[known] / spread[known]
    if np.quantile(excess, 0.75) > _POOR:
        share = np.sqrt(np.quantile(misfit[known] / spread[known], 0.75))
        fault = (
            f"degraded again, the result misses the HSI by {share:.0%} of a band's deviation or "
            "more in a quarter of the bands"
        )
        if strict and np.median(excess) > _WRONG:
            raise FusionError("implausible-result", f"{fault}; {_REMEDY}")
        message = f"{fault}; check what the spec states, and raise any rank or dimension"
        yield Notice(code="poor-fit", message=message)
