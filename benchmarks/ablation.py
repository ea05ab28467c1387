"""What pnp loses without each of its stages: python -m benchmarks.ablation"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import cubefuse
from benchmarks.common import print_table
from benchmarks.conditions import indian_pines, observed, score
from fusion.numerics import kriging
from fusion.samples import INDIAN_PINES
from tests.pairs import psnr
from tests.rasters import read_raster

PAIRS = ["Clean", "A gridded swath", "Detector, relief and haze"]
NOISY = {"sensor": "landsat8", "ratio": 8, "hsi_snr_db": 30, "msi_snr_db": 48}
STAGES = {
    "The joint fit of the sensors": (
        "fusion.calibration.calibrate.fit_sensors",
        lambda patches, sensors, spec: (sensors, None),
    ),
    "Carrying the HSI": ("fusion.calibration.correction.regrid", lambda a, *_: a.patch),
    "Evening out the light": (
        "fusion.calibration.correction.equalised",
        lambda msi, *_: (msi, 0.0),
    ),
    "Denoising the MSI": (
        "fusion.calibration.observation.PatchDenoiser.__call__",
        lambda self, msi: msi,
    ),
    "Damping the guide's edges": ("fusion.regression.guide._DAMPING", 0),
    "The guide's local correction": (
        "fusion.regression.guide.corrected_locally",
        lambda mean, *_: mean,
    ),
    "ADMM": ("fusion.methods.pnp.admm", lambda terms, denoisers, start, *_: (start, 0.0)),
    "Its lower bounds": ("fusion.methods.pnp.LowerBounds.of", lambda *_: None),
    "The MSI's residual": ("fusion.methods.msi_residual._LEAST", 1e9),
    "Smoothing the subspace": (
        "fusion.numerics.subspace._smoothed",
        lambda vectors, *_: np.linalg.qr(vectors)[0],
    ),
    "Kriging's long range": ("fusion.numerics.kriging._FAR_SHARE", 0),
    "Clusters of land cover": ("fusion.methods.pair.find_clusters", lambda _: None),
    "The baseline": ("fusion.regression.baseline.Baseline.blend", lambda self, cube, data: cube),
    "Restoration": ("fusion.methods.pair.restored", lambda cube, *_: cube),
}
"""What is replaced, and by what, to switch each stage off."""


def main(folder):
    bench = indian_pines(folder)
    scores = {name: partial(score, bench, *observed(bench, name)) for name in PAIRS}
    pair = cubefuse.simulate(INDIAN_PINES, folder, **NOISY)

    def with_stated_sensors(**method):
        spec = pair.spec.model_dump(exclude_unset=True) | {"method": {"name": "pnp"} | method}
        return psnr(cubefuse.fuse(pair.hsi, pair.msi, spec).data, read_raster(pair.reference))

    scores["Few, noisy pixels"] = with_stated_sensors
    whole = {name: scored() for name, scored in scores.items()}

    def losses(**method):
        return [float(whole[name] - scored(**method)) for name, scored in scores.items()]

    rows = [["The guide", *losses(guide=False)]]
    for name, replacement in STAGES.items():
        kriging._diagonalised.cache_clear()
        with patch(*replacement):
            rows.append([name, *losses()])
    print_table("PSNR lost without a stage, in dB", ["stage", *scores], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
