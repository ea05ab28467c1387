"""What the MSI shows and the regression left out is put back, as far as the response holds."""

import numpy as np
import pytest

import cubefuse
from fusion.methods import msi_residual
from fusion.samples import INDIAN_PINES
from tests.pairs import psnr, response
from tests.rasters import read_raster


def gain(monkeypatch, score):
    with_it = score()
    monkeypatch.setattr(msi_residual, "_LEAST", 1e9)
    return with_it - score()


def test_it_pays_where_few_noisy_pixels_teach_many_bands(tmp_path, monkeypatch):
    options = {"sensor": "landsat8", "ratio": 8, "hsi_snr_db": 30, "msi_snr_db": 48}
    pair = cubefuse.simulate(INDIAN_PINES, tmp_path, **options)

    def score():
        return psnr(cubefuse.fuse(pair.hsi, pair.msi, pair.spec).data, read_raster(pair.reference))

    assert gain(monkeypatch, score) > 0.05


@pytest.mark.parametrize("error_nm", [10, -30])
def test_a_wrong_response_does_no_harm(bench, monkeypatch, error_nm):
    stated = response(np.add(bench.wavelengths, error_nm))
    spec = {"msi": {"response": {"matrix": stated.tolist()}}}
    assert gain(monkeypatch, lambda: bench.psnr(bench.fuse(spec))) > -0.03
