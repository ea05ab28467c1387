"""A finished job's result and what it is held against, as a picture or as one pixel's spectrum."""

import contextlib
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from fusion.calibration.sensor_report import SensorModel
from fusion.numerics.windows import Window
from fusion.pipeline.files import FUSED, REPORT, UNCERTAINTY, VARIANCE
from fusion.quality.preview import colour_bands, stretch
from fusion.raster.sampling import FusedRaster, HsiOnGrid, open_fused
from fusion.raster.variance import read_sigma
from fusion.report import Report
from fusion.types import Array
from schemas.spectrum import Spectrum
from service.api.layers import Coarsened, Relocated, heat
from service.errors import ApiError
from service.jobs.files import JobFiles
from service.storage.backend import Backend
from service.storage.rasters import raster_file
from service.storage.tables import Job

Which = Literal["fused", "hsi", "coarse"]
Layer = Literal["fused", "hsi", "coarse", "uncertainty"]


@dataclass(frozen=True)
class JobView:
    """A job's open result and its report. Rows and columns are always the result's."""

    backend: Backend
    job: Job
    report: Report
    fused: FusedRaster
    other: "JobView | None" = None
    """A job whose result is shown in place of this one's, on this one's grid."""

    def window(self, row: int, column: int, rows: int | None, columns: int | None) -> Window:
        """Return the part that starts at a pixel, cut at the result's far edges."""
        height, width = self.fused.grid.shape
        if row >= height or column >= width:
            detail = f"The result has {height} rows and {width} columns, numbered from 0."
            raise ApiError("invalid-request", detail)
        return Window(
            slice(row, min(row + (rows or height), height)),
            slice(column, min(column + (columns or width), width)),
        )

    def spectrum(self, which: Which, row: int, column: int) -> Spectrum:
        """Read every band of the chosen image at the centre of one of the result's pixels."""
        centre = _centres(self.window(row, column, 1, 1), 1)
        image = self._image(which)
        values = image.sample(centre, range(len(image.bands))).ravel()
        return Spectrum(
            wavelengths_nm=[band.wavelength_nm for band in image.bands],
            values=_numbers(values),
            sigma=self._sigma(row, column) if image is self.fused else None,
            good=[band.good for band in image.bands],
        )

    def picture(
        self, which: Layer, window: Window, longest_side: int, numbers: list[int] | None
    ) -> bytes:
        """Render a window as a PNG.

        Every image gets the result's bands and contrast, so that they can be compared.
        """
        centres, colours = _centres(window, longest_side), self._colours(numbers)
        if which == "uncertainty":
            picture = self._uncertainty(centres, colours)
        else:
            image = self._image(which)
            shown = result = self.fused.sample(centres, colours)
            if isinstance(image, Relocated):
                colours = image.like(self.fused, colours)
            elif which == "hsi" and (written := self.report.spec.output.bands):
                colours = [written[colour] - 1 for colour in colours]
            if image is not self.fused:
                shown = image.sample(centres, colours)
            picture = stretch(shown, like=result)
        file = io.BytesIO()
        picture.save(file, "PNG", compress_level=1)
        return file.getvalue()

    def _colours(self, numbers: list[int] | None) -> list[int]:
        bands = self.fused.bands
        if not numbers:
            return colour_bands([b.wavelength_nm for b in bands], np.array([b.good for b in bands]))
        if max(numbers) > len(bands):
            detail = f"The result has {len(bands)} bands, numbered from 1."
            raise ApiError("invalid-request", detail)
        return [number - 1 for number in numbers]

    def _image(self, which: Which) -> FusedRaster | HsiOnGrid | Coarsened | Relocated:
        if self.other:
            return Relocated(self.other.fused, self.fused.grid)
        if which == "coarse":
            model = self.report.sensor_model
            return Coarsened(self.fused, model.ratio if isinstance(model, SensorModel) else (1, 1))
        return self.fused if which == "fused" else self._hsi()

    def _uncertainty(self, centres: Array, colours: list[int]) -> Image.Image:
        expected = self.report.metrics.expected
        if not (self.job.has_uncertainty and expected and expected.rmse):
            raise ApiError("not-found", "This job states no uncertainty.")
        key = f"{JobFiles(self.job.id).result}/{UNCERTAINTY}"
        with open_fused(self.backend.storage.address(key)) as errors:
            sigma = errors.sample(centres, colours if len(errors.bands) > 1 else [0])
        return heat(np.sqrt(np.square(sigma).mean(axis=0)) / (2 * expected.rmse))

    def _sigma(self, row: int, column: int) -> list[float | None] | None:
        if not self.job.has_uncertainty:
            return None
        address = self.backend.storage.address(f"{JobFiles(self.job.id).result}/{VARIANCE}")
        return _numbers(read_sigma(address, row, column))

    def _hsi(self) -> HsiOnGrid:
        spec = self.report.spec
        if not spec.hsi.rasters:
            detail = (
                "The job's HSI was not kept. Upload it to /v1/rasters, and name it in the spec."
            )
            raise ApiError("result-unavailable", detail)
        paths = [raster_file(self.backend, raster, self.job.owner) for raster in spec.hsi.rasters]
        hsi = HsiOnGrid(paths, spec.hsi, self.fused.grid, self.backend.settings.limits)
        if spec.output.bbox and not hsi.georeferenced:
            detail = "An HSI without georeferencing cannot be placed on a result with output.bbox."
            raise ApiError("result-unavailable", detail)
        return hsi


@contextlib.contextmanager
def open_view(backend: Backend, job: Job, other: Job | None = None) -> Iterator[JobView]:
    """Open a result where it is stored, so that only the blocks that are read travel."""
    storage, folder = backend.storage, JobFiles(job.id).result
    try:
        report = Report.model_validate_json(storage.content(f"{folder}/{REPORT}"))
        with (
            open_fused(storage.address(f"{folder}/{FUSED}")) as fused,
            open_view(backend, other) if other else contextlib.nullcontext() as beside,
        ):
            yield JobView(backend, job, report, fused, beside)
    except FileNotFoundError:
        raise ApiError("result-unavailable", "The job's files are no longer stored.") from None


def _numbers(values: Array) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _centres(window: Window, longest_side: int) -> Array:
    """Of the window's pixels, or of larger cells if it has too many, as (2, rows, columns)."""
    shape, axes = window.shape, []
    for span, size in zip(window, shape, strict=True):
        count = math.ceil(size * longest_side / max(*shape, longest_side))
        axes.append(span.start + (np.arange(count) + 0.5) * size / count)
    return np.array(np.meshgrid(*axes, indexing="ij"))
