"""The fused raster, the map of disagreement and the preview, all drawn from the mosaic."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from fusion.numerics.pooling import Overview
from fusion.numerics.threads import granted_cores
from fusion.numerics.windows import Window
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.solve import LayerName
from fusion.quality.preview import write_preview
from fusion.raster.bands import Band
from fusion.raster.cog import write_cog
from fusion.raster.grid import Grid
from fusion.raster.output import OutputSpec
from fusion.types import Array

_PREVIEW_SIDE = 600
_ROUNDING = 1e-6
"""With int16, zero is stored as this share of the peak, or a rounded scale could take it lower."""


def chosen_bands(output: OutputSpec, count: int) -> Array:
    """The indexes of the bands to write, among the HSI's `count`."""
    return np.array(output.bands) - 1 if output.bands else np.arange(count)


def write_fused(
    path: Path,
    mosaic: Mosaic,
    grid: Grid,
    bands: Sequence[Band],
    output: OutputSpec,
    progress: Callable[[float], None],
    origin: Mapping[str, str],
) -> None:
    """Expand the tiles to the chosen bands, straight into a COG."""
    chosen = chosen_bands(output, len(bands))
    ranges = [result.value_range for result in mosaic.results.values()]
    value_range = None
    if output.dtype == "int16":
        lows, highs = np.array(ranges).transpose(1, 0, 2)[..., chosen]
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        value_range = np.where(low < 0, low, np.maximum(low, _ROUNDING * high)), high
    written = [bands[index] for index in chosen]

    def render(level: int, window: Window, block: Array) -> None:
        mosaic.fused(chosen, window, level, out=block)

    write_cog(path, grid, written, output, render, granted_cores(), value_range, progress, origin)


def write_residual(path: Path, mosaic: Mosaic, grid: Grid) -> None:
    """Write the one band that shows where the images disagree."""

    def render(level: int, window: Window, block: Array) -> None:
        mosaic.image("residual", np.arange(1), window, level, out=block)

    write_cog(path, grid, [Band()], OutputSpec(), render, threads=1)


def write_panels(path: Path, mosaic: Mosaic, grid: Grid, colours: list[int], paired: bool) -> None:
    """Write the preview: the inputs beside the result, from one overview."""
    level = ((max(grid.shape) - 1) // _PREVIEW_SIDE).bit_length()
    panels: dict[str, LayerName] = {"HSI": "hsi", "MSI": "msi", "Fused": "fused"}
    if not paired:
        panels = {"HSI": "hsi", "Denoised": "fused"}

    def picture(layer: LayerName) -> Array:
        window = Window.whole(Overview(grid.shape, level).shape)
        if layer == "fused":
            return mosaic.fused(np.array(colours), window, level)
        return mosaic.image(layer, np.arange(3), window, level)

    write_preview(path, {label: picture(layer) for label, layer in panels.items()})
