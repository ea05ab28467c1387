"""A finished job's metrics and its report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fusion.calibration.correction import Sizes
from fusion.calibration.sensor_report import NoiseModel, SensorModel, describe, describe_alone
from fusion.calibration.warnings import warnings
from fusion.errors import Notice
from fusion.methods.solution import Convergence
from fusion.metrics import Comparison
from fusion.pipeline.learn import Learned
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.provenance import VERSIONS
from fusion.pipeline.scores.consistency import Fit, consistency
from fusion.pipeline.scores.expected import expected
from fusion.quality.verdict import check_fit, check_purpose, check_range
from fusion.raster.layout import Layout
from fusion.report import Metrics, Report
from fusion.scene.scene import Scene
from fusion.spec import Spec


@dataclass(frozen=True)
class Summary:
    """Everything that the report is drawn from."""

    spec: Spec
    layout: Layout
    scene: Scene
    learned: Learned
    mosaic: Mosaic

    def metrics(self, reference: Comparison | None, reduced: Comparison | str) -> Metrics:
        """These figures, and the consistency that the tiles have tallied."""
        return Metrics(
            reference=reference,
            consistency=consistency(self._fit(), self.scene, self.learned.model.hsi.live),
            reduced_resolution=None if isinstance(reduced, str) else reduced,
            reduced_resolution_missing=reduced if isinstance(reduced, str) else None,
        )

    def last_check(self) -> list[Notice]:
        """The doubts about a usable result. Raises FusionError for one that is not usable."""
        tiles, noise = self.mosaic.results.values(), self.learned.model.hsi.subspace.noise
        doubts = list(check_range([tile.extremes for tile in tiles], self.scene.hsi.pixel_size))
        if fit := self._fit().hsi:
            # A CP model of a stated rank is what was asked for, however badly it fits.
            strict = getattr(self.spec.method, "rank", None) is None
            doubts += check_fit(fit.fused, fit.cubic, noise**2, strict)
        return [*doubts, *check_purpose(self.scene, self.learned.model.hsi.live)]

    def _fit(self) -> Fit:
        return sum((tile.fit for tile in self.mosaic.results.values()), Fit())

    def report(
        self, metrics: Metrics, tiles: int, write_seconds: float, doubts: Sequence[Notice]
    ) -> Report:
        """The report, once the rasters are written."""
        results, live = list(self.mosaic.results.values()), self.learned.model.hsi.live
        accuracy = expected(self.mosaic, self.learned.model, self.scene.hsi_unit)
        images = {"hsi": self.layout.hsi_image, "msi": self.layout.msi_image}
        return Report(
            grid=self.layout.grid.window(self.layout.output).describe(),
            tiles=tiles,
            sensor_model=self._sensor_model(),
            wavelength_source=self.layout.hsi_image.wavelength_source,
            products={role: image.product for role, image in images.items() if image.product},
            acquired=self.layout.hsi_image.acquired,
            unused_bands=[number for number, used in enumerate(live, start=1) if not used],
            metrics=metrics.model_copy(update={"expected": accuracy}),
            warnings=[*doubts, *self.layout.notices, *self._warnings()],
            spec=self._resolved_spec(),
            convergence=Convergence.worst([result.convergence for result in results]),
            timings={
                "learn": self.learned.seconds,
                "solve": sum(result.seconds for result in results),
                "write": write_seconds,
            },
            versions=VERSIONS,
            inputs=self.learned.hashes,
        )

    def _sensor_model(self) -> SensorModel | NoiseModel:
        model, spec, scene = self.learned.model, self.spec, self.scene
        if not model.calibration:
            return describe_alone(model.hsi, spec.hsi, scene.hsi_unit)
        tiles = self.mosaic.results.values()
        areas = [math.prod(tile.window.shape) for tile in tiles]
        squares = np.average(np.square([tile.corrected for tile in tiles]), axis=0, weights=areas)
        return describe(model.calibration, scene, Sizes(*np.sqrt(squares).tolist()))

    def _warnings(self) -> Iterator[Notice]:
        findings = [result.findings for result in self.mosaic.results.values()]
        yield from self.learned.defects.warnings(self.scene, findings)
        if calibration := self.learned.model.calibration:
            yield from warnings(calibration, self.scene)
        if (share := max(t.convergence.fallback for t in self.mosaic.results.values())) > 0.1:
            message = (
                "the MSI's colours follow the HSI too loosely to be sharpened this far, so "
                f"{share:.0%} of the result is the HSI shaded by the MSI's brightness"
            )
            yield Notice(code="shading-only", message=message)
        if changed := sum(result.changed_pixels for result in self.mosaic.results.values()):
            rows, columns = self.layout.grid.window(self.layout.output).shape
            message = (
                f"the images disagree on {changed / (rows * columns):.2%} of the scene, as with "
                "cloud or change; residual.tif is above 1 there, and the result has little or none "
                "of the MSI's detail"
            )
            yield Notice(code="scene-change", message=message)

    def _resolved_spec(self) -> Spec:
        method = self.spec.method.resolved(self.learned.model)
        return self.spec.model_copy(update={"method": method})
