"""A job from files to results: plan, learn, solve the tiles, write.

Each stage leaves its outcome in a workspace and skips what is already there, so a job can resume,
and its tiles can be solved by several processes.
"""

import logging
import time
from collections.abc import Callable, Container
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from fusion.calibration.defects.model import Findings
from fusion.errors import FusionError
from fusion.metrics import Comparison
from fusion.numerics.threads import one_thread_per_task
from fusion.pipeline.checkpoints import load, save
from fusion.pipeline.files import (
    MODEL_FILE,
    REPORT,
    tile_file,
)
from fusion.pipeline.learn import Learned, learn
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.plan import make_plan
from fusion.pipeline.scores.reference import Reference
from fusion.pipeline.scores.wald import reduced_resolution
from fusion.pipeline.solve import TileResult, solve_tile, value_range
from fusion.pipeline.summary import Summary
from fusion.pipeline.tiles import cut_tiles
from fusion.pipeline.workspace import Team, Workspace, wait_for
from fusion.pipeline.write import write_results
from fusion.raster.image import open_cube
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.report import Report
from fusion.scene.scene import Scene
from fusion.scene.units import normalised
from fusion.spec import Spec
from fusion.types import Progress

logger = logging.getLogger(__name__)

Tiles = Container[int] | None
"""Some tiles by their index, or None for all."""

_USUAL_SCRATCH = 0.4
"""The share of its planned bytes that a tile takes."""
_LEARNED, _SOLVED = 0.1, 0.75
"""The share of a job that is done after each stage."""


def silent(fraction: float, message: str) -> None:
    """Report no progress."""


class Fusion:
    """One job.

    Making it reads the headers, and samples a few windows to find enlarged bands. It raises
    FusionError for what they show.
    """

    def __init__(
        self,
        inputs: Inputs,
        spec: Spec,
        workspace: Path,
        limits: Limits | None = None,
        team: Team | None = None,
    ) -> None:
        limits = limits or Limits()
        paired = spec.method.name != "denoise"
        self.layout = layout = arrange(inputs, spec.hsi, spec.msi, spec.output.bbox, limits, paired)
        # A response says nothing about bands of unknown wavelength.
        if not spec.msi.response and any(band.wavelength_nm for band in layout.hsi_image.bands):
            msi = spec.msi.model_copy(update={"response": layout.msi_image.response})
            spec = spec.model_copy(update={"msi": msi})
        self.inputs, self.spec, self.workspace = inputs, spec, Workspace(workspace, team or Team())
        self._delivered = scene = Scene(
            layout.grid.shape,
            layout.hsi,
            layout.msi,
            layout.hsi_image.bands,
            len(layout.msi_image.bands),
            spec.hsi,
            spec.msi,
            open_cube(path, "training", limits) if (path := inputs.training) else None,
            exact=spec.output.consistency == "exact",
        )
        self.tiles = cut_tiles(scene, layout.output, spec.method.tile_side)
        self.plan = make_plan(layout, scene, self.tiles, spec, limits)

    @cached_property
    def scene(self) -> Scene:
        """The images in the units that they are fused in, which a few windows of pixels decide."""
        return normalised(self._delivered, self.layout.hsi_image, self.layout.msi_image)

    def run(self, folder: Path, progress: Progress = silent, keep_variance: bool = False) -> Report:
        """Do whatever is left of the job, and write its results to a folder."""
        progress(0, "learning from the scene")
        self.learn()
        with one_thread_per_task(), self.workspace.pool() as pool:
            reduced = pool.submit(self._reduced)
            self._solve_on(pool, None, progress)
            return self._write(folder, progress, keep_variance, reduced.result)

    def learn(self) -> None:
        """Learn the model, unless the workspace has it."""
        if not self.workspace.has(MODEL_FILE):
            learned = learn(self.scene, self.layout.output, self.spec, self.inputs)
            save(self.workspace.folder / MODEL_FILE, learned)
            logger.info("Learned from %d patches in %.2f s", len(learned.sample), learned.seconds)

    def unsolved(self, tiles: Tiles) -> list[int]:
        """Those of these tiles that the job has and the workspace lacks."""
        wanted = (i for i in range(len(self.tiles)) if tiles is None or i in tiles)
        return [index for index in wanted if not self.workspace.has(tile_file(index))]

    def solve(self, tiles: Tiles, progress: Progress = silent) -> None:
        """Solve whichever of these tiles are unsolved, on every core."""
        with one_thread_per_task(), self.workspace.pool() as pool:
            self._solve_on(pool, tiles, progress)

    def assist(self, tiles: Tiles) -> None:
        """Share the work of a process that calls `learn` and `solve`, or with None, `run`."""
        scores = tiles is None and self.layout.reference
        if scores:
            self._reference(self.scene).spans()
        size = int(_USUAL_SCRATCH * self.plan.scratch_bytes / len(self.tiles))
        self.workspace.warm_up(list(map(tile_file, self.unsolved(tiles))), size, until=MODEL_FILE)
        wait_for(self.workspace.folder / MODEL_FILE)
        self.solve(tiles)
        if scores:
            self._against_reference(self._mosaic())

    def _solve_on(self, pool: Executor, tiles: Tiles, progress: Progress) -> None:
        waiting, stride = self.unsolved(tiles), self.workspace.team.size
        # Batches come in order, so the tiles before this one count as done.
        last = max(waiting, default=0) + 1
        done = count(last - len(waiting) + stride, stride)

        def solved(index: int) -> TileResult | None:
            result, share = self._solved(index), min(next(done), last) / len(self.tiles)
            progress(_LEARNED + (_SOLVED - _LEARNED) * share, "solving tiles")
            return result

        self.workspace.make({tile_file(i): partial(solved, i) for i in waiting}, pool)

    def _solved(self, index: int) -> TileResult | None:
        start, learned = time.perf_counter(), self._learned
        findings: Findings = {}
        scene = learned.defects.screened(self.scene, findings)
        if not (result := solve_tile(scene, learned.model, self.tiles[index])):
            return None
        extremes = value_range(result) if self.spec.output.dtype == "int16" else None
        seconds = time.perf_counter() - start
        logger.debug("Tile %d took %.2f s: %s", index, seconds, result.convergence)
        return replace(result, value_range=extremes, seconds=seconds, findings=findings)

    def _mosaic(self) -> Mosaic:
        files = [self.workspace.folder / tile_file(index) for index in range(len(self.tiles))]
        return Mosaic(files, self.layout.output)

    def _reference(self, scene: Scene) -> Reference:
        assert self.layout.reference
        return Reference(self.layout.reference, scene, self.layout.output, self.workspace)

    def _against_reference(self, mosaic: Mosaic) -> Comparison | None:
        if not self.layout.reference:
            return None
        scene = self._learned.defects.screened(self.scene)
        return self._reference(scene).compared(mosaic, self._learned.model.hsi.live)

    def _write(
        self,
        folder: Path,
        progress: Progress,
        keep_variance: bool,
        reduced: Callable[[], Comparison | str],
    ) -> Report:
        """Blend the solved tiles into the result files, and into VARIANCE if that is to be kept."""
        start, mosaic = time.perf_counter(), self._mosaic()
        if not mosaic.results:
            detail = "the HSI has no data in the output's area; check output.bbox and the masks"
            raise FusionError("no-valid-data", detail)
        scene = self._learned.defects.screened(self.scene)
        summary = Summary(self.spec, self.layout, scene, self._learned, mosaic)
        doubts = summary.last_check()

        def written(fraction: float) -> None:
            progress(_SOLVED + (0.99 - _SOLVED) * fraction, "writing the result")

        with ThreadPoolExecutor(1) as pool:
            reference = pool.submit(self._against_reference, mosaic)
            write_results(folder, summary, written, keep_variance)
        metrics = summary.metrics(reference.result(), reduced())
        report = summary.report(metrics, len(self.tiles), time.perf_counter() - start, doubts)
        (folder / REPORT).write_text(report.model_dump_json(), encoding="utf-8")
        return report

    def _reduced(self) -> Comparison | str:
        learned = self._learned
        scene, calibration = learned.defects.screened(self.scene), learned.model.calibration
        return reduced_resolution(scene, calibration, self.spec, learned.sample[0])

    @cached_property
    def _learned(self) -> Learned:
        learned: Learned = load(self.workspace.folder / MODEL_FILE)
        return learned
