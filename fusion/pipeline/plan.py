"""What a job will do and need, from the layout of its inputs."""

import math
from collections.abc import Sequence

from fusion.errors import FusionError
from fusion.methods.base import invalid
from fusion.numerics.subspace import MOST_DIMENSIONS
from fusion.numerics.threads import granted_cores
from fusion.pipeline.tiles import Tile
from fusion.pipeline.uncertainty import VARIANCE_OUTPUT
from fusion.raster.cog import BLOCK, stored_pixels
from fusion.raster.inputs import Limits
from fusion.raster.layout import Layout
from fusion.raster.output import OutputSpec
from fusion.raster.upload import check_limit
from fusion.report import Plan
from fusion.scene.scene import Scene
from fusion.sensors.response import response_matrix
from fusion.spec import Spec

_LARGEST_RATIO = 64
_LEAST_SIDE = 6
_BASE_MEMORY = 600 * 2**20
"""The libraries, GDAL's cache and the learning sample."""
_WORKING_COPIES = 12
_OTHER_PLANES = 7
"""Beside its coefficients, a tile keeps two previews and the residual."""
_VARIANCE_PLANES = 4
"""At most, in a tile and beside the result."""
_CONSTANT_PLANES = 4
"""A tile's weight, its floor, its mean and its flat bands."""
_LEAST_RESTORED, _RESTORED_SHARE = 32, 1 / 3
"""Restored spectra and noisy bands take a plane each. Real scenes have up to a sixth of theirs."""
_MOST_PANEL_PIXELS = 600**2
"""The preview has three panels of three bytes a pixel."""
_TEXT_BYTES, _TEXT_BYTES_PER_BAND = 64 * 2**10, 2**10
"""The report, and the rasters' headers."""


def make_plan(
    layout: Layout, scene: Scene, tiles: Sequence[Tile], spec: Spec, limits: Limits
) -> Plan:
    """Raises whatever the headers already show to be wrong."""
    if response := spec.msi.response:  # before a curve is made for each
        stated = len(response.center_nm or response.bands or ())
        check_limit("msi.response", stated, "bands", limits.max_bands, "describe each band once")
    _check(scene, spec)
    grid, output = layout.grid.window(layout.output), spec.output
    bands = len(output.bands or scene.hsi_bands)
    deviations = bands if output.uncertainty == "bands" else 1
    pixel_bytes = bands * (2 if output.dtype == "int16" else 4) + 4 * deviations
    size = stored_pixels(grid.shape, output) * pixel_bytes
    check_limit("the output", bands, "bands", limits.max_bands, "name fewer in output.bands")
    remedy = "choose output.bbox, output.bands or int16"
    if output.uncertainty == "bands":
        remedy += ', or set output.uncertainty to "pixel"'
    check_limit("the output", size, "bytes", limits.max_output_bytes, remedy)
    extra = sum(spec.method.extra_flop(scene, tile.window.shape) for tile in tiles)
    remedy = "ask for fewer sweeps, restarts or iterations, a lower rank, or a smaller output.bbox"
    what = "GFLOP of work beyond its defaults"
    check_limit("the method", round(extra / 1e9), what, limits.max_extra_gflop, remedy)

    terms = (spec.method.dimension or MOST_DIMENSIONS) + _OTHER_PLANES
    kept = _VARIANCE_PLANES + (len(scene.hsi_bands) if output.consistency == "exact" else 0)
    context = math.prod(tiles[0].context(scene, scene.nominal_response).shape)
    solving = context * (
        _WORKING_COPIES * terms + 3 * kept + 3 * len(scene.hsi_bands) / scene.hsi.pixel_size**2
    )
    writing = 2 * bands * min(BLOCK**2, math.prod(grid.shape))
    residual = stored_pixels(grid.shape, OutputSpec())
    variance = _VARIANCE_PLANES * stored_pixels(grid.shape, VARIANCE_OUTPUT)
    preview = 9 * min(math.prod(grid.shape), _MOST_PANEL_PIXELS)
    described = _TEXT_BYTES + _TEXT_BYTES_PER_BAND * len(scene.hsi_bands)
    return Plan(
        grid=grid.describe(),
        bands=bands,
        tiles=len(tiles),
        output_bytes=size + 4 * (residual + variance) + preview + described,
        memory_bytes=_BASE_MEMORY
        + 4 * min(granted_cores(), len(tiles)) * int(max(solving, writing)),
        scratch_bytes=_scratch_bytes(scene, tiles, spec),
        warnings=list(layout.notices),
    )


def _scratch_bytes(scene: Scene, tiles: Sequence[Tile], spec: Spec) -> int:
    """The model, and each tile's planes with their spectra."""
    count = kept = len(scene.hsi_bands)
    if spec.output.consistency != "exact":
        restored = max(_LEAST_RESTORED, math.ceil(_RESTORED_SHARE * count))
        kept = min(count, restored + sum(not band.good for band in scene.hsi_bands))
    planes = kept + scene.msi_band_count + _OTHER_PLANES + _VARIANCE_PLANES + _CONSTANT_PLANES
    shapes = (tile.window.shape for tile in tiles)
    values = sum((spec.method.most_terms(s) + planes) * (math.prod(s) + count) for s in shapes)
    return spec.method.model_bytes + 4 * values


def _check(scene: Scene, spec: Spec) -> None:
    count = len(scene.hsi_bands)
    spec.method.check(scene)
    if spec.msi.response:
        response_matrix(spec.msi.response, scene.hsi_bands, scene.msi_band_count)
    if max(spec.output.bands or [0]) > count:
        raise invalid(f"output.bands goes past the HSI's bands; use numbers from 1 to {count}")
    if (spec.method.dimension or 0) > count:
        raise invalid(f"method.dimension is more than the HSI's {count} bands; lower it")
    if min(scene.shape) < _LEAST_SIDE:
        raise invalid(f"the image needs at least {_LEAST_SIDE} rows and columns; send a larger one")
    if max(scene.hsi.ratio) > _LARGEST_RATIO:
        detail = (
            f"an HSI pixel spans {max(scene.hsi.ratio):.0f} MSI pixels and the limit is "
            f"{_LARGEST_RATIO}; check the georeferencing, or resample the MSI to larger pixels"
        )
        raise FusionError("too-large", detail)
