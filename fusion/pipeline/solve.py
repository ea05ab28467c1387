"""Solving one tile."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from fusion.calibration.correction import Sizes
from fusion.methods.base import Model
from fusion.methods.solution import Convergence, Solution
from fusion.numerics.gaps import fill_gaps, occupied_pixels
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.windows import Window
from fusion.pipeline.scores.consistency import Fit, tile_fit
from fusion.pipeline.tiles import Tile
from fusion.quality.floor import find_floor, no_floor
from fusion.quality.preview import colour_bands, likest_msi_bands
from fusion.quality.verdict import Extremes, extremes
from fusion.scene.patches import SensorPatch
from fusion.scene.scene import Scene
from fusion.types import Array, Mask

LayerName = Literal["fused", "variance", "floor", "residual", "hsi", "msi"]
"""The last two are the inputs in three colours, so that no output needs them read again."""

_PIXELS_AT_ONCE = 16_384


@dataclass(frozen=True)
class TileResult:
    """A solved tile, on a window of the fine grid."""

    window: Window
    weight: Array
    """Each pixel's weight in the blend; zero where there is no data."""
    layers: dict[LayerName, LowRankCube]
    """Their coefficients are multiplied by the weight."""
    convergence: Convergence
    changed_pixels: int
    corrected: Sizes
    fit: Fit
    extremes: Extremes
    seconds: float = 0.0
    value_range: Array | None = None
    """The least and greatest fused values as (2, bands), if the output needs them."""
    findings: dict[str, int] = field(default_factory=dict)
    """How many pixels had bad values, by image and cause."""


def solve_tile(scene: Scene, model: Model, tile: Tile) -> TileResult | None:
    """None if the HSI has no data there."""
    live, context = model.hsi.live, tile.context(scene, model.spatial)
    padded, inside = (
        scene.hsi_patch(context, model.spatial, model.margin),
        tile.window.relative_to(context),
    )
    if not _present(padded.inner(scene.shape), live).any():
        return None

    colours = colour_bands([band.wavelength_nm for band in scene.hsi_bands], live)
    estimate = model.solve(scene, padded)
    # Corrections can overshoot below zero, so the floor follows the HSI as it was delivered.
    floor, padded = floor_of(estimate.solution, padded, model), estimate.hsi
    covered = padded.nearest(model.covered(_present(padded, live)))
    weight = tile.weight() * covered[inside]
    if not weight.any():
        return None
    reach = extremes(estimate.solution.cube, covered, padded.ends[:, live])
    fit = tile_fit(scene, model, estimate, floor, tile.core, covered)
    unused = _unused_bands(padded, live).on_bands(np.flatnonzero(~live), len(live))
    variance = estimate.variance.on_bands(np.flatnonzero(live), len(live))
    layers: dict[LayerName, LowRankCube] = {
        "fused": unused + estimate.solution.cube.on_bands(np.flatnonzero(live), len(live)),
        "floor": floor,
        "variance": replace(
            variance,
            spectra=np.where(
                live[:, None], variance.spectra * np.float64(scene.hsi_unit) ** 2, np.nan
            ),
        ),
        "residual": LowRankCube.of(estimate.residual),
        "hsi": LowRankCube.of(padded.nearest(fill_gaps(padded.image[colours]))),
    }
    if model.calibration and estimate.msi is not None:
        bands = likest_msi_bands(model.calibration, colours, len(estimate.msi))
        layers["msi"] = LowRankCube.of(fill_gaps(estimate.msi[bands]))
    fused = layers["fused"]
    layers["fused"] = LowRankCube(fused.spectra * np.float32(scene.hsi_unit), fused.coefficients)
    weighted = {
        name: LowRankCube(cube.spectra, cube.coefficients[:, *inside] * weight)
        for name, cube in layers.items()
    }
    changed = int((estimate.residual[0][tile.core.relative_to(context)] > 1).sum())
    return TileResult(
        tile.window,
        weight,
        weighted,
        estimate.solution.convergence,
        changed,
        estimate.corrected,
        fit,
        reach,
    )


def floor_of(solution: Solution, hsi: SensorPatch, model: Model) -> LowRankCube:
    """The least values that a solution may take, in every band of the HSI."""
    live = model.hsi.live
    if not solution.bounded:
        return no_floor(len(live), hsi.fine.shape)
    noise = np.zeros(len(live))
    noise[live] = model.hsi.subspace.noise
    return find_floor(hsi, noise)


def value_range(result: TileResult) -> Array:
    """A tile's extremes in each band. Blending averages tiles, so they bound the output's."""
    cube, covered = result.layers["fused"], result.weight > 0
    pixels = cube.coefficients[:, covered] / result.weight[covered]
    parts = np.array_split(pixels, 1 + pixels.shape[1] // _PIXELS_AT_ONCE, axis=1)
    images = (LowRankCube(cube.spectra, part).image() for part in parts)
    lows, highs = zip(*((image.min(axis=1), image.max(axis=1)) for image in images), strict=True)
    least = result.layers["floor"].spectra.sum(axis=1)
    return np.array([np.min(lows, axis=0), np.max(highs, axis=0)]).clip(least)


def _present(hsi: SensorPatch, live: Mask) -> Mask:
    present = ~np.isnan(hsi.image[live.argmax()])
    return present if present.all() else occupied_pixels(hsi.image[live])


def _unused_bands(hsi: SensorPatch, live: Mask) -> LowRankCube:
    """They come out as they went in. The first term is constant, for the empty and the flat."""
    image = hsi.image[~live]
    low, high = (extreme.reduce(image, axis=(1, 2)) for extreme in (np.fmin, np.fmax))
    varies = high > low
    upsampled = hsi.cubic(fill_gaps(image[varies]))
    ones = np.ones((1, *upsampled.shape[1:]), np.float32)
    flat = LowRankCube(np.where(varies, 0, low)[:, None], ones)
    return flat + LowRankCube.of(upsampled).on_bands(np.flatnonzero(varies), len(image))
