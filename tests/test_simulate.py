import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from fusion.errors import FusionError
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.samples import INDIAN_PINES
from fusion.sensors.spec import HsiSpec, MsiSpec
from fusion.simulate import Simulation, simulate
from tests.rasters import noise, read_raster, write_raster

VNIR = np.arange(400, 1000, 10)
CLEAN = {"hsi_snr_db": 300, "msi_snr_db": 300}


def run(source, folder, **options):
    simulate(source, folder, Simulation(**options))
    return [read_raster(folder / f"{name}.tif") for name in ("hsi", "msi", "reference")]


def layout_of(folder):
    spec = json.loads((folder / "spec.json").read_text())
    inputs = Inputs((folder / "hsi.tif",), (folder / "msi.tif",), folder / "reference.tif")
    return arrange(inputs, HsiSpec(**spec["hsi"]), MsiSpec(**spec["msi"]), None, Limits())


@pytest.fixture
def cube(tmp_path):
    return write_raster(tmp_path / "cube.tif", noise(60, 31, 35), wavelengths=VNIR)


def test_the_sample_makes_a_landsat_pair_with_the_stated_noise(tmp_path):
    *clean, truth = run(INDIAN_PINES, tmp_path, **CLEAN)
    *noisy, _ = run(INDIAN_PINES, tmp_path)
    assert [image.shape for image in noisy] == [(184, 36, 36), (7, 144, 144)]
    assert_array_equal(truth, read_raster(INDIAN_PINES))
    for signal, image, snr in zip(clean, noisy, (35, 40), strict=True):
        measured = (signal**2).sum((1, 2)) / ((image - signal) ** 2).sum((1, 2))
        assert_allclose(10 * np.log10(measured), snr, atol=0.7)
    layout = layout_of(tmp_path)
    assert (layout.hsi.ratio, layout.hsi.origin, layout.notices) == ((4, 4), (0, 0), ())
    with rasterio.open(INDIAN_PINES) as file:
        assert "Baumgardner" in file.tags()["credit"]


def test_the_pair_is_a_blur_and_a_band_average(cube, tmp_path):
    options = {"sensor": "quickbird", "bands": ["red"], "ratio": 3, "fwhm": 1.5, **CLEAN}
    hsi, msi, truth = run(cube, tmp_path, **options)
    assert truth.shape == (60, 30, 33)
    blurred = gaussian_filter(truth, 1.5 * 3 / 2.35482, axes=(1, 2))
    assert_allclose(hsi, blurred[:, 1::3, 1::3], atol=1e-4)
    assert_allclose(msi[0], np.trapezoid(truth[23:30], axis=0) / 6, atol=1e-5)  # 630 to 690 nm


def test_the_seed_fixes_the_noise(cube, tmp_path):
    first, again, other = (run(cube, tmp_path, seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_nodata_stays_nodata_and_taints_nothing(tmp_path):
    image = np.full((60, 32, 32), 5, np.int16)
    image[:, :8] = image[26] = -1
    source = write_raster(tmp_path / "cube.tif", image, wavelengths=VNIR, nodata=-1)
    hsi, msi, truth = run(source, tmp_path, **CLEAN)
    assert_allclose(hsi, truth[:, ::4, ::4], rtol=1e-5)
    assert_allclose(msi, truth[:5], rtol=1e-5)  # the two SWIR bands are not covered


def test_a_bare_cube_keeps_a_ratio_that_is_not_whole(tmp_path):
    source = write_raster(tmp_path / "cube.tif", noise(60, 31, 35), None, None, VNIR)
    run(source, tmp_path, ratio=2.6)
    assert layout_of(tmp_path).hsi.ratio == (2.6, 2.6)


@pytest.mark.parametrize(
    ("options", "says"), [({"bands": ["B4", "B7"]}, "cover B7"), ({"ratio": 40}, "smaller")]
)
def test_an_impossible_pair_is_explained(cube, tmp_path, options, says):
    with pytest.raises(FusionError, match=says):
        run(cube, tmp_path / "pair", **options)
    assert not (tmp_path / "pair").exists()
