"""A job from files to results: plan, learn, solve the tiles, write.

Each stage leaves its outcome in a workspace and skips what is already there, so a job can resume,
and its tiles can be solved by several processes.
"""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fusion.calibration.defects.model import Findings
from fusion.errors import FusionError
from fusion.metrics import Comparison
from fusion.numerics.threads import one_thread_per_task
from fusion.pipeline.checkpoints import load, reserve, save
from fusion.pipeline.files import (
    FUSED,
    MODEL_FILE,
    PREVIEW,
    REPORT,
    RESIDUAL,
    UNCERTAINTY,
    VARIANCE,
    tile_file,
)
from fusion.pipeline.learn import Learned, learn
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.plan import make_plan
from fusion.pipeline.scores.wald import reduced_resolution
from fusion.pipeline.solve import TileResult, solve_tile, value_range
from fusion.pipeline.summary import Summary
from fusion.pipeline.team import Team
from fusion.pipeline.tiles import cut_tiles
from fusion.pipeline.uncertainty import write_uncertainty, write_variance
from fusion.pipeline.write import write_fused, write_panels, write_residual
from fusion.quality.preview import colour_bands
from fusion.raster.image import open_cube
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.raster.origin import origin_tags
from fusion.report import Report
from fusion.scene.scene import Scene
from fusion.scene.units import normalised
from fusion.spec import Spec
from fusion.types import Progress

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

_USUAL_PERCENT, _HEAP_PIECE, _HEAP_PIECES, _MOST_RESERVED = 40, 2**24, 8, 2**28
_LEARNED, _SOLVED = 0.1, 0.75
"""The share of a job that is done after each stage."""


def _silent(fraction: float, message: str) -> None:
    pass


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
        limits, self._team = limits or Limits(), team or Team()
        paired = spec.method.name != "denoise"
        self.layout = layout = arrange(inputs, spec.hsi, spec.msi, spec.output.bbox, limits, paired)
        # A response says nothing about bands of unknown wavelength.
        if not spec.msi.response and any(band.wavelength_nm for band in layout.hsi_image.bands):
            msi = spec.msi.model_copy(update={"response": layout.msi_image.response})
            spec = spec.model_copy(update={"msi": msi})
        self.inputs, self.spec, self.workspace = inputs, spec, workspace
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

    def run(
        self, folder: Path, progress: Progress = _silent, keep_variance: bool = False
    ) -> Report:
        """Do whatever is left of the job, and write its results to a folder."""
        progress(0, "learning from the scene")
        self.learn()
        with one_thread_per_task(), ThreadPoolExecutor(self._team.threads) as pool:
            reduced = pool.submit(self._reduced)
            self._solve_on(pool, range(len(self.tiles)), progress)
            return self._write(folder, progress, keep_variance, reduced.result)

    def learn(self) -> None:
        """Learn the model, unless the workspace has it."""
        if (self.workspace / MODEL_FILE).exists():
            return
        learned = learn(self.scene, self.layout.output, self.spec, self.inputs)
        save(self.workspace / MODEL_FILE, learned)
        logger.info("Learned from %d patches in %.2f s", len(learned.sample), learned.seconds)

    def unsolved(self, tiles: Container[int]) -> list[int]:
        """Those of these tiles that the job has and the workspace lacks."""
        return [i for i in range(len(self.tiles)) if i in tiles and not self._file(i).exists()]

    def solve(self, tiles: Container[int], progress: Progress = _silent) -> None:
        """Solve whichever of these tiles are unsolved, on every core."""
        with one_thread_per_task(), ThreadPoolExecutor(self._team.threads) as pool:
            self._solve_on(pool, tiles, progress)

    def prepare(self, tiles: Container[int]) -> None:
        """While another process learns, take the memory that solving these tiles will need.

        On a virtual machine, first touching it can take a quarter as long as the solving.
        """
        size = self.plan.scratch_bytes // len(self.tiles) * _USUAL_PERCENT // 100
        heap = [np.ones(_HEAP_PIECE, np.uint8) for _ in range(_HEAP_PIECES)]
        del heap
        for index in self.unsolved(tiles)[: _MOST_RESERVED // size]:
            with self._team.claim(index, wait=False) as ours:
                if not ours or (self.workspace / MODEL_FILE).exists():
                    return
                reserve(self._file(index), size)

    def _solve_on(self, pool: Executor, tiles: Container[int], progress: Progress) -> None:
        """First the tiles that no other process holds, and then any that one has left."""
        waiting, team = self.unsolved(tiles), self._team
        # Batches come in order, so the tiles before this one count as done.
        last = max(waiting, default=0) + 1
        done = count(last - len(waiting) + team.size, team.size)

        def take(index: int, wait: bool = False) -> None:
            with team.claim(index, wait) as ours:
                if ours and not self._file(index).exists():
                    save(self._file(index), self._solved(index))
                    share = min(next(done), last) / len(self.tiles)
                    progress(_LEARNED + (_SOLVED - _LEARNED) * share, "solving tiles")

        list(pool.map(take, waiting))
        for index in waiting:
            take(index, wait=True)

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

    def _file(self, tile: int) -> Path:
        return self.workspace / tile_file(tile)

    def _write(
        self,
        folder: Path,
        progress: Progress,
        keep_variance: bool,
        reduced: Callable[[], Comparison | str],
    ) -> Report:
        """Blend the solved tiles into the result files, and into VARIANCE if that is to be kept."""
        start = time.perf_counter()
        mosaic = Mosaic(list(map(self._file, range(len(self.tiles)))), self.layout.output)
        if not mosaic.results:
            detail = "the HSI has no data in the output's area; check output.bbox and the masks"
            raise FusionError("no-valid-data", detail)
        learned, grid = self._learned, self.layout.grid.window(mosaic.output)
        live, paired = learned.model.hsi.live, bool(self.scene.msi)
        bands = [
            replace(b, good=bool(on)) for b, on in zip(self.scene.hsi_bands, live, strict=True)
        ]
        colours = colour_bands([band.wavelength_nm for band in bands], live)

        def written(fraction: float) -> None:
            progress(_SOLVED + (0.99 - _SOLVED) * fraction, "writing the result")

        scene = learned.defects.screened(self.scene)
        summary = Summary(self.spec, self.layout, scene, learned, mosaic)
        doubts = summary.last_check()
        origin = origin_tags(self.spec.method.name, self.layout.hsi_image.acquired)
        output = self.spec.output
        folder.mkdir(parents=True, exist_ok=True)
        with one_thread_per_task(), ThreadPoolExecutor(2) as pool:
            metrics = pool.submit(summary.metrics, reduced)
            others = [
                pool.submit(write_panels, folder / PREVIEW, mosaic, grid, colours, paired),
                pool.submit(write_residual, folder / RESIDUAL, mosaic, grid),
            ]
            if keep_variance:
                others += [pool.submit(write_variance, folder / VARIANCE, mosaic, grid, output)]
            write_fused(folder / FUSED, mosaic, grid, bands, output, written, origin)
            write_uncertainty(folder / UNCERTAINTY, mosaic, grid, bands, output)
            for other in others:
                other.result()
        report = summary.report(
            metrics.result(), len(self.tiles), time.perf_counter() - start, doubts
        )
        (folder / REPORT).write_text(report.model_dump_json(), encoding="utf-8")
        return report

    def _reduced(self) -> Comparison | str:
        learned = self._learned
        scene, calibration = learned.defects.screened(self.scene), learned.model.calibration
        return reduced_resolution(scene, calibration, self.spec, learned.sample[0])

    @cached_property
    def _learned(self) -> Learned:
        learned: Learned = load(self.workspace / MODEL_FILE)
        return learned


def fuse(
    hsi: PathLike | Sequence[PathLike],
    msi: PathLike | Sequence[PathLike],
    folder: PathLike,
    spec: Spec | Mapping[str, Any] | None = None,
    *,
    reference: PathLike | Sequence[PathLike] | None = None,
    training: PathLike | Sequence[PathLike] | None = None,
    hsi_mask: PathLike | Sequence[PathLike] | None = None,
    msi_mask: PathLike | Sequence[PathLike] | None = None,
    limits: Limits | None = None,
    progress: Progress = _silent,
) -> Report:
    """Fuse an HSI with an MSI, each a product as delivered, or files that stack or adjoin.

    For the method `denoise`, or a product with its own panchromatic band, `msi` is an empty list.

    Writes fused.tif, uncertainty.tif, residual.tif, preview.png and report.json to `folder`.
    `spec` is the job spec, and `progress(fraction, message)` is called as the work goes on. Raises
    FusionError for a fault in the input, and then leaves what was in `folder` as it was.
    """
    inputs = Inputs(
        hsi=_paths(hsi),
        msi=_paths(msi),
        reference=_paths(reference or ()),
        training=_paths(training or ()),
        hsi_mask=_paths(hsi_mask or ()),
        msi_mask=_paths(msi_mask or ()),
    )
    folder = Path(folder)
    spec = Spec.model_validate(spec or {})
    folder.mkdir(parents=True, exist_ok=True)
    # Beside the results, since the system's temporary folder is often small or in memory.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".cubefuse-") as scratch:
        results = Path(scratch, "results")
        report = Fusion(inputs, spec, Path(scratch), limits).run(results, progress)
        for file in results.iterdir():
            file.replace(folder / file.name)
    return report


def _paths(paths: PathLike | Sequence[PathLike]) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | os.PathLike) else tuple(map(Path, paths))
