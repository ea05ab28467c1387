"""One call that runs a job from its files to a folder of results."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fusion.pipeline.job import Fusion, silent
from fusion.raster.inputs import Inputs, Limits
from fusion.report import Report
from fusion.spec import Spec
from fusion.types import Progress

PathLike = str | os.PathLike[str]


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
    progress: Progress = silent,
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
