"""The accuracy that the result's own variance implies, over the whole output."""

import math

import numpy as np

from fusion.methods.base import Model
from fusion.pipeline.checkpoints import load
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.solve import TileResult
from fusion.report import Expected, ExpectedPerBand
from fusion.types import Array, Mask


def expected(mosaic: Mosaic, model: Model, unit: float) -> Expected:
    """Average the variance over the tiles, whose weights add up to one in each pixel.

    `unit` is the physical value that the tiles' extremes count as one.
    """
    live = model.hsi.live
    totals, area, peaks = [], 0.0, []
    for file in mosaic.results:
        tile: TileResult = load(file)
        totals.append(tile.layers["variance"].coefficients.sum(axis=(1, 2), dtype=float))
        area += float(tile.weight.sum(dtype=float))
        peaks.append(unit * tile.extremes.peaks.astype(float))
    variance = mosaic.shared_spectra("variance")[live] @ np.sum(totals, axis=0) / area
    with np.errstate(divide="ignore", invalid="ignore"):
        psnr = 10 * np.log10(np.max(peaks, axis=0) ** 2 / variance)
    psnr = psnr[np.isfinite(psnr)]
    return Expected(
        rmse=_number(np.sqrt(variance.mean())),
        psnr_db=float(psnr.mean()) if len(psnr) else None,
        per_band=ExpectedPerBand(
            rmse=_on_all_bands(np.sqrt(variance), live),
            explained=_on_all_bands(model.uncertainty.explained, live),
        ),
    )


def _on_all_bands(values: Array | None, live: Mask) -> list[float | None]:
    spread = np.full(len(live), np.nan)
    if values is not None:
        spread[live] = values
    return [_number(value) for value in spread]


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
