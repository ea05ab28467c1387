"""Wald's protocol: degrade a real cube into an HSI and an MSI whose true fusion is known."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from affine import Affine
from pydantic import Field, NonNegativeInt

from fusion.errors import FusionError
from fusion.numerics.operators import Degradation, mix
from fusion.numerics.sampling import Sampling
from fusion.numerics.windows import Window
from fusion.raster.bands import Band
from fusion.raster.cog import write_image
from fusion.raster.image import open_cube
from fusion.raster.inputs import Limits
from fusion.sensors.presets import SensorBand, sensor
from fusion.sensors.response import response_matrix
from fusion.sensors.spec import Response, Width
from fusion.types import Array, Document, Mask

Decibels = Annotated[float, Field(ge=-20, le=300)]
"""A signal-to-noise ratio."""


class Simulation(Document):
    """The two sensors to imitate."""

    sensor: str = "landsat8"
    """The MSI's response preset."""
    bands: Annotated[list[str], Field(min_length=1)] | None = None
    """By default, the preset's multispectral bands that the cube covers."""
    ratio: Annotated[float, Field(ge=1)] = 4.0
    """The size of an HSI pixel, in pixels of the cube."""
    fwhm: Width = 1.0
    """The HSI's Gaussian blur, in its own pixels."""
    hsi_snr_db: Decibels = 35.0
    """Each HSI band's mean square over the variance of its noise."""
    msi_snr_db: Decibels = 40.0
    """The same for the MSI."""
    seed: NonNegativeInt = 0


_DEFAULTS = Simulation()


def simulate(reference: Path, folder: Path, options: Simulation = _DEFAULTS) -> None:
    """Write hsi.tif, msi.tif, reference.tif and spec.json. The cube is held in memory.

    It is cropped to a whole number of HSI pixels.
    """
    cube = open_cube(reference, "reference", Limits())
    grid, ratio = cube.stacks[0].grid, options.ratio
    if not grid.georeferenced:  # the pair's ratio is carried by its geotransforms
        grid = replace(grid, transform=Affine(1, 0, 0, 0, -1, grid.rows))
    rows, columns = (int(size / ratio + 1e-9) for size in grid.shape)
    if not (rows and columns):
        detail = f"the reference is smaller than one HSI pixel; use a ratio under {min(grid.shape)}"
        raise FusionError("invalid-request", detail)
    crop = Window.whole((math.ceil(rows * ratio - 1e-6), math.ceil(columns * ratio - 1e-6)))
    truth = cube.stacks[0].read(crop)

    live = np.array([band.good for band in cube.bands]) & ~np.isnan(truth).all(axis=(1, 2))
    if not live.any():
        raise FusionError("no-valid-data", "the reference has no valid pixel; check its nodata")
    msi_bands, response = _msi_bands(options, cube.bands, live)
    sampling = Sampling(origin=0.0, ratio=ratio, fwhm=options.fwhm)
    blur = Degradation(*map(sampling.matrix, Window.whole((rows, columns)), crop))
    random = np.random.default_rng(options.seed)
    hsi = _noisy(_degrade(truth, blur), options.hsi_snr_db, random)
    msi = _noisy(_integrate(truth, response), options.msi_snr_db, random)

    folder.mkdir(parents=True, exist_ok=True)
    fine, coarse = grid.window(crop), grid.resampled((0, 0), (ratio, ratio), (rows, columns))
    write_image(folder / "hsi.tif", coarse, hsi, cube.bands)
    write_image(folder / "msi.tif", fine, msi, [Band(b.center_nm, b.fwhm_nm) for b in msi_bands])
    write_image(folder / "reference.tif", fine, truth, cube.bands)
    spec = {
        "hsi": {"psf": {"fwhm_hsi_pixels": options.fwhm}},
        "msi": {"response": {"sensor": options.sensor, "bands": [b.name for b in msi_bands]}},
    }
    (folder / "spec.json").write_text(json.dumps(spec, indent=2) + "\n")


def _msi_bands(
    options: Simulation, hsi_bands: tuple[Band, ...], live: Mask
) -> tuple[list[SensorBand], Array]:
    """The MSI's bands and their response matrix."""
    if not any(band.wavelength_nm for band in hsi_bands):
        detail = "the reference states no wavelengths; give each band a `wavelength` tag"
        raise FusionError("invalid-response", detail)
    preset = sensor(options.sensor)
    names = options.bands or [band.name for band in preset.bands if band.kind == "multispectral"]
    matrix = response_matrix(Response(sensor=preset.name, bands=names), hsi_bands, len(names), live)
    covered = matrix.any(axis=1)
    if not (covered.all() if options.bands else covered.any()):
        detail = (
            f"the reference's wavelengths do not cover {', '.join(np.array(names)[~covered])} "
            f"of {preset.name}; choose other bands or another sensor"
        )
        raise FusionError("invalid-response", detail)
    return [preset.band(names[index]) for index in np.flatnonzero(covered)], matrix[covered]


def _degrade(truth: Array, blur: Degradation) -> Array:
    """The blur of the valid pixels, and NaN where they hold under half of its weight."""
    valid = ~np.isnan(truth)
    weight = blur(valid.astype(np.float32))
    return np.asarray(blur(np.nan_to_num(truth)) / np.where(weight >= 0.5, weight, np.nan))


def _integrate(truth: Array, response: Array) -> Array:
    """The MSI, with NaN where one of the bands that it sees has no data."""
    incomplete = mix(response, np.isnan(truth).astype(np.float32)) > 0
    return np.where(incomplete, np.nan, mix(response, np.nan_to_num(truth)))


def _noisy(image: Array, snr_db: float, random: np.random.Generator) -> Array:
    count = np.maximum((~np.isnan(image)).sum(axis=(1, 2), keepdims=True), 1)
    power = np.nansum(np.square(image, dtype=np.float64), axis=(1, 2), keepdims=True) / count
    sigma = (np.sqrt(power) * 10 ** (-snr_db / 20)).astype(np.float32)
    return np.asarray(image + sigma * random.standard_normal(image.shape, np.float32))
