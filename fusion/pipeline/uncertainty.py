"""The result's expected error as files, drawn from the tiles' variance."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fusion.numerics.operators import flat
from fusion.numerics.threads import granted_cores
from fusion.numerics.windows import Window
from fusion.pipeline.mosaic import Mosaic, chosen_bands
from fusion.raster.bands import Band
from fusion.raster.cog import write_cog
from fusion.raster.grid import Grid
from fusion.raster.output import OutputSpec
from fusion.raster.variance import spectra_tags
from fusion.types import Array

VARIANCE_OUTPUT = OutputSpec(overviews=False)
"""How the planes of the variance are stored."""


def write_uncertainty(
    path: Path, mosaic: Mosaic, grid: Grid, bands: Sequence[Band], output: OutputSpec
) -> None:
    """Write each value's standard deviation, or their root mean square in each pixel."""
    chosen = chosen_bands(output, len(bands))
    spectra, written = mosaic.shared_spectra("variance")[chosen], [bands[i] for i in chosen]
    if output.uncertainty == "pixel":
        fused = spectra[~np.isnan(spectra).any(axis=1)]
        spectra, written = fused.mean(axis=0)[None] if len(fused) else spectra[:1], [Band()]
    # The squares of very large or small values do not fit in float32.
    unit = np.maximum(spectra.max(axis=1, keepdims=True), np.finfo(float).tiny)
    shares, scale = (spectra / unit).astype(np.float32), np.sqrt(unit).astype(np.float32)

    def render(level: int, window: Window, block: Array) -> None:
        sigma = flat(block)
        np.matmul(shares, flat(mosaic.planes("variance", window, level)), out=sigma)
        np.sqrt(sigma, out=sigma)
        sigma *= scale

    stored = output.model_copy(update={"dtype": "float32"})
    write_cog(path, grid, written, stored, render, granted_cores())


def write_variance(path: Path, mosaic: Mosaic, grid: Grid, output: OutputSpec) -> None:
    """Keep the few planes from which any pixel's deviations follow, in the written bands."""
    spectra = mosaic.shared_spectra("variance")

    def render(level: int, window: Window, block: Array) -> None:
        block[:] = mosaic.planes("variance", window, level)

    planes = [Band()] * spectra.shape[1]
    tags = spectra_tags(spectra[chosen_bands(output, len(spectra))])
    stored = VARIANCE_OUTPUT.model_copy(update={"compression": output.compression})
    write_cog(path, grid, planes, stored, render, granted_cores(), origin=tags)
