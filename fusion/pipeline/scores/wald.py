"""Wald's synthesis test: both images degraded by the ratio are fused, and the HSI is the truth."""

import math
from dataclasses import replace

import numpy as np

from fusion.calibration.calibrate import Calibration
from fusion.calibration.search import RADIUS
from fusion.errors import FusionError
from fusion.methods.pair import PairMethod
from fusion.metrics import Comparison, Tally, compare
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from fusion.pipeline.solve import floor_of
from fusion.quality.floor import raise_to
from fusion.raster.placement import Layer
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.scene.scene import Scene
from fusion.sensors.spec import HsiSpec
from fusion.spec import Spec
from fusion.types import Array

_SIDE = 66
"""Of the test area, in HSI pixels."""
_WIDEST = 600
"""The same, at most, in fine pixels."""
_LEAST_PIXELS = 25
_LEAST_RATIO = 1.01


def reduced_resolution(
    scene: Scene, calibration: Calibration | None, spec: Spec, around: Window
) -> Comparison | str:
    """The figures, or else why there are none."""
    if calibration is None:
        return "an HSI alone is not sharpened, so there is no coarser scale to test at"
    if scene.hsi.pixel_size < _LEAST_RATIO:
        return "the images have pixels of one size, so there is no coarser scale to test at"
    rows, columns = (
        (min(wanted, _WIDEST) - size) // 2
        for wanted, size in zip(scene.in_fine_pixels(_SIDE), around.shape, strict=True)
    )
    window = around.grow((rows, columns)).intersect(Window.whole(scene.shape))
    patch = calibration.correct(
        scene.patch(scene.hsi_patch(window, calibration.spatial, RADIUS))
    ).patch
    shape = patch.hsi.own.shape
    if math.prod(_coarser(shape, scene.hsi.ratio)) < _LEAST_PIXELS:
        return f"degraded once more, the HSI's test area has fewer than {_LEAST_PIXELS} pixels"

    truth = np.where(calibration.hsi.live[:, None, None], patch.hsi.image, np.nan)
    spatial = calibration.spatial.at((0, 0))
    unblurred = SpatialResponse.gaussian((0, 0), (1, 1), (0, 0))
    sharp = SensorPatch(
        truth[calibration.hsi.live],
        unblurred,
        Window.whole(shape),
        Window.whole(shape),
    )
    coarse = np.full((len(truth), *_coarser(shape, scene.hsi.ratio)), np.nan, np.float32)
    coarse[calibration.hsi.live] = sharp.seen_by(spatial, Window.whole(coarse.shape[1:]))
    hsi = _layer(coarse, scene.hsi.ratio, np.arange(len(truth)))
    # Degrading changes the noise, so what the spec says of it no longer holds.
    msi_spec = scene.msi_spec.model_copy(update={"noise_variance": None})
    msi = _reduced_msi(patch, calibration)
    reduced = replace(scene, shape=shape, hsi=hsi, msi=msi, hsi_spec=HsiSpec(), msi_spec=msi_spec)
    assert isinstance(spec.method, PairMethod)
    try:
        model, _ = spec.method.learn(
            reduced, Window.whole(shape), np.random.default_rng(spec.seed), spatial
        )
    except FusionError as error:
        return f"the pair could not be fused once degraded: {error.detail}"
    sensor = reduced.hsi_patch(Window.whole(shape), spatial)
    solution = model.solve(reduced, sensor).solution
    live = np.flatnonzero(model.calibration.hsi.live)
    cubic = sensor.upsampled()
    fused = np.where(np.isnan(cubic), np.nan, solution.cube.on_bands(live, len(truth)).image())
    raise_to(floor_of(solution, sensor, model), fused)
    result, baseline = Tally.each(truth, (fused, cubic))
    return compare(result, baseline, scene.hsi.pixel_size, scene.hsi_unit)


def _reduced_msi(patch: PairPatch, calibration: Calibration) -> tuple[Layer, ...]:
    """Each group keeps its ratio to the fine grid, whose place the HSI's grid now takes."""
    hsi = patch.hsi
    top, left = (
        axis.origin + span.start * axis.ratio
        for axis, span in zip(hsi.spatial, hsi.own, strict=True)
    )
    edges = np.cumsum([len(sensor.image) for sensor in patch.msi])[:-1]
    layers = []
    for sensor, indexes in zip(patch.msi, np.split(calibration.msi.indexes, edges), strict=True):
        ratio = sensor.ratio[0] * hsi.ratio[0], sensor.ratio[1] * hsi.ratio[1]
        spatial = (
            hsi.spatial if sensor is patch.msi[0] else _scaled(sensor.spatial, ratio, (top, left))
        )
        own = (
            hsi.own
            if sensor is patch.msi[0]
            else Window.whole(_coarser(hsi.own.shape, sensor.ratio))
        )
        layers.append(_layer(sensor.seen_by(spatial, own), sensor.ratio, indexes))
    return tuple(layers)


def _scaled(
    spatial: SpatialResponse, ratio: tuple[float, float], origin: tuple[float, float]
) -> SpatialResponse:
    return SpatialResponse.gaussian(origin, ratio, (axis.fwhm for axis in spatial))


def _coarser(shape: tuple[int, int], ratio: tuple[float, float]) -> tuple[int, int]:
    return int(shape[0] / ratio[0]), int(shape[1] / ratio[1])


def _layer(image: Array, ratio: tuple[float, float], indexes: Array) -> Layer:
    def read(window: Window) -> Array:
        return image[:, *window].copy()

    return Layer(image.shape[1:], ratio, (0.0, 0.0), tuple(indexes.tolist()), read)
