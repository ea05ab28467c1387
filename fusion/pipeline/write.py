"""A job's rasters and its preview, all drawn from the mosaic."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion.numerics.pooling import Overview
from fusion.numerics.threads import granted_cores
from fusion.numerics.windows import Window
from fusion.pipeline.files import FUSED, PREVIEW, RESIDUAL, UNCERTAINTY, VARIANCE
from fusion.pipeline.mosaic import Mosaic, chosen_bands
from fusion.pipeline.solve import LayerName
from fusion.pipeline.summary import Summary
from fusion.pipeline.uncertainty import write_uncertainty, write_variance
from fusion.quality.preview import colour_bands, write_preview
from fusion.raster.bands import Band
from fusion.raster.cog import write_cog
from fusion.raster.grid import Grid
from fusion.raster.origin import origin_tags
from fusion.raster.output import OutputSpec
from fusion.types import Array

_PREVIEW_SIDE = 600
_ROUNDING = 1e-6
"""With int16, zero is stored as this share of the peak, or a rounded scale could take it lower."""


def write_results(
    folder: Path, summary: Summary, progress: Callable[[float], None], keep_variance: bool
) -> None:
    """Write every file but the report, and VARIANCE only if that is to be kept."""
    mosaic, layout, output = summary.mosaic, summary.layout, summary.spec.output
    grid, live = layout.grid.window(mosaic.output), summary.learned.model.hsi.live
    bands = [replace(b, good=bool(on)) for b, on in zip(summary.scene.hsi_bands, live, strict=True)]
    colours = colour_bands([band.wavelength_nm for band in bands], live)
    origin = origin_tags(summary.spec.method.name, layout.hsi_image.acquired)
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        others = [
            pool.submit(write_panels, folder / PREVIEW, mosaic, grid, colours, bool(layout.msi)),
            pool.submit(write_residual, folder / RESIDUAL, mosaic, grid),
        ]
        if keep_variance:
            others += [pool.submit(write_variance, folder / VARIANCE, mosaic, grid, output)]
        write_fused(folder / FUSED, mosaic, grid, bands, output, progress, origin)
        write_uncertainty(folder / UNCERTAINTY, mosaic, grid, bands, output)
        for other in others:
            other.result()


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
