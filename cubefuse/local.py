"""Fusion, simulation and bounds in this process."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import fusion.simulate
from cubefuse.result import PathLike, Result
from cubefuse.staging import Image, Images, as_raster, run_staged
from cubefuse.unpacking import unpacking_in
from fusion.bounds.answer import BoundsAnswer
from fusion.bounds.compute import compute_bounds
from fusion.bounds.request import BoundsRequest
from fusion.errors import FusionError
from fusion.pipeline.job import Fusion
from fusion.raster.arrays import write_array
from fusion.raster.bands import Band
from fusion.raster.inputs import Inputs, Limits
from fusion.report import Report
from fusion.spec import Spec
from fusion.types import Progress


def fuse(
    hsi: Images,
    msi: Images | None = None,
    spec: Spec | Mapping[str, Any] | None = None,
    *,
    reference: Images | None = None,
    training: Images | None = None,
    hsi_mask: Images | None = None,
    msi_mask: Images | None = None,
    limits: Limits | None = None,
    progress: Progress | None = None,
    scratch: PathLike | None = None,
) -> Result:
    """Sharpen a hyperspectral image with a multispectral one. Some products bring their own.

    An image is a file, an archive, a folder, an array of (bands, rows, columns), or an xarray
    object, or a list of them. Arrays without coordinates cover one footprint.
    `reference` is the truth to score against, `training` is an image to learn the prior from, and
    non-zero in a mask leaves a pixel out. `progress(fraction, message)` is called along the way.
    The result lives in a temporary folder under `scratch`, or under the system's.

    Raises FusionError for a fault in the images, and pydantic's ValidationError for one in `spec`.
    """
    checked = Spec.model_validate(spec or {})

    def job(inputs: Inputs, folder: Path) -> Report:
        return run_here(inputs, checked, folder, limits, progress or (lambda *_: None))

    masks = {"hsi_mask": hsi_mask, "msi_mask": msi_mask}
    return run_staged(job, scratch, hsi, msi, reference=reference, training=training, **masks)


def run_here(
    inputs: Inputs, spec: Spec, folder: Path, limits: Limits | None, progress: Progress
) -> Report:
    """Run a job into an existing folder, whose disk also takes the tiles and unpacked archives."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        workspace = Path(scratch)
        job = Fusion(unpacking_in(workspace, inputs), spec, workspace, limits)
        return job.run(folder, progress)


class SimulatedPair(NamedTuple):
    """The files of a test pair, its truth, and the spec that states its sensors."""

    hsi: Path
    msi: Path
    reference: Path
    spec: Spec


def simulate(
    reference: Image,
    folder: PathLike,
    *,
    wavelengths_nm: Sequence[float] | None = None,
    **options: Any,
) -> SimulatedPair:
    """Degrade a cube into a pair in `folder`, by Wald's protocol.

    A bare array needs `wavelengths_nm`. The options are `sensor`, `bands`, `ratio`, `fwhm`,
    `hsi_snr_db`, `msi_snr_db` and `seed`, as for the command `cubefuse simulate`.
    """
    simulation, folder = fusion.simulate.Simulation(**options), Path(folder)
    files = folder / "hsi.tif", folder / "msi.tif", folder / "reference.tif"
    with tempfile.TemporaryDirectory(prefix="cubefuse-") as scratch:
        source = _cube_file(reference, wavelengths_nm, Path(scratch))
        if source in map(Path.resolve, files):
            detail = "the pair would overwrite the reference; choose another folder"
            raise FusionError("invalid-request", detail)
        fusion.simulate.simulate(source, folder, simulation)
    return SimulatedPair(*files, Spec.model_validate_json((folder / "spec.json").read_bytes()))


def bounds(request: BoundsRequest | Mapping[str, Any] | None = None, **fields: Any) -> BoundsAnswer:
    """Compute Cramér-Rao bounds for a body of POST /v1/bounds, given whole or as keywords."""
    return compute_bounds(BoundsRequest.model_validate(dict(request or {}) | fields))


def _cube_file(cube: Image, wavelengths_nm: Sequence[float] | None, scratch: Path) -> Path:
    if isinstance(cube, str | os.PathLike):
        if wavelengths_nm is not None:
            detail = "wavelengths_nm is for arrays; a file states its wavelengths in its tags"
            raise FusionError("invalid-request", detail)
        return Path(cube).resolve(strict=True)
    raster = as_raster(cube, "reference")
    if wavelengths_nm is not None:
        if (len(wavelengths_nm),) != raster.values.shape[:-2]:
            raise FusionError("invalid-request", "wavelengths_nm needs one value for each band")
        raster = replace(raster, bands=[Band(float(centre)) for centre in wavelengths_nm])
    write_array(scratch / "cube.tif", raster, "reference")
    return scratch / "cube.tif"
