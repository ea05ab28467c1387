"""Missing data is left out of the fit, whatever marks it."""

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from tests.pairs import degrade, noisy, psnr, response
from tests.rasters import coarse, noise, read_raster

ROWS, COLUMNS = np.indices((96, 96))
DISTANCE = np.hypot(ROWS - 30, COLUMNS - 40)
CLOUD, CLEAR = DISTANCE < 10, DISTANCE > 20


@pytest.fixture(scope="module", params=["linear", "pnp", "cp"])
def method(request, bench):
    """A method's spec, and its result on the clean pair."""
    spec = {"method": {"name": request.param}}
    return spec, bench.fuse(spec)


def test_a_tilted_footprint_is_nodata_whatever_fills_it(bench, method):
    spec, clean = method
    results = []
    for fill in (-32768, 32767):
        hsi = np.round(bench.hsi * 1e4).astype(np.int16)
        hsi[:, (ROWS + COLUMNS)[::3, ::3] < 36] = fill
        results.append(bench.fuse(spec, hsi=bench.save_hsi(hsi, scale=1e-4, nodata=fill)))
    assert np.array_equal(results[0].cube, results[1].cube, equal_nan=True)
    assert np.array_equal(np.isnan(results[0].cube[5]), ROWS // 3 + COLUMNS // 3 < 12)
    inside = ROWS + COLUMNS > 45
    assert bench.psnr(results[0], inside) > bench.psnr(clean, inside) - 0.3


@pytest.mark.parametrize("marking", ["mask file", "nan", "mask band", "none"])
def test_a_cloud_in_the_msi_spoils_nothing_else(bench, method, marking):
    spec, clean = method
    cloud = np.nan if marking == "nan" else 1.5 + 0.01 * noise(96, 96)  # a level one is fill
    msi = bench.save(np.where(CLOUD, cloud, bench.msi).astype(np.float32))
    masks = {"msi_mask": bench.save(CLOUD[None].astype(np.uint8))} if marking == "mask file" else {}
    if marking == "mask band":
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(msi, "r+") as file:
            file.write_mask(~CLOUD)
    result = bench.fuse(spec, msi=msi, **masks)
    assert bench.psnr(result, CLEAR) > bench.psnr(clean, CLEAR) - 0.3
    assert bench.psnr(result, CLOUD) > bench.psnr(clean, CLOUD) - 8, "it comes from the HSI there"
    assert ("scene-change" in result.warnings) == (marking == "none")
    flagged = read_raster(result.folder / "residual.tif")[0] > 1
    assert flagged[DISTANCE < 8].all() == (marking == "none")
    assert not flagged[DISTANCE > 24].any(), "only its rim goes with it"


def test_a_cloud_in_the_hsi_is_nodata_if_masked_and_reported_if_not(bench, clean):
    cloudy = (bench.hsi + degrade(CLOUD * (1.2 - bench.truth), 3)).astype(np.float32)
    mask = bench.save((DISTANCE < 14)[None, 1::3, 1::3].astype(np.uint8), coarse(3))
    masked, bare = (
        bench.fuse(hsi=bench.save_hsi(cloudy), **more) for more in ({"hsi_mask": mask}, {})
    )
    assert np.isnan(masked.cube[:, CLOUD]).all()
    assert "scene-change" in bare.warnings
    for result in (masked, bare):
        assert bench.psnr(result, CLEAR) > bench.psnr(clean, CLEAR) - 0.6


def test_dead_constant_and_bad_bands_come_out_as_they_went_in(bench, method):
    spec, clean = method
    hsi = bench.hsi.copy()
    hsi[20], hsi[21], hsi[22] = np.nan, -0.01, 0
    result = bench.fuse(spec | {"hsi": {"bad_bands": [31]}}, hsi=bench.save_hsi(hsi))
    cube = result.cube
    assert result.report.unused_bands == [21, 22, 23, 31]
    assert np.isnan(cube[20]).all()
    assert np.allclose(cube[21:23].T, [-0.01, 0], rtol=1e-6, atol=0)
    assert np.allclose(cube[30, 1::3, 1::3], hsi[30], atol=2e-3)
    fused = np.setdiff1d(np.arange(len(hsi)), [20, 21, 22, 30])
    assert psnr(cube[fused], bench.truth[fused]) > psnr(clean.cube[fused], bench.truth[fused]) - 0.2


def test_pixels_that_lack_some_bands_are_fused_whole(bench, method):
    spec, clean = method
    hsi, rng = bench.hsi.copy(), np.random.default_rng(0)
    for band in range(0, len(hsi), 2):
        hsi[band][:, rng.choice(32, 3)] = np.nan
    assert bench.psnr(bench.fuse(spec, hsi=bench.save_hsi(hsi))) > bench.psnr(clean) - 0.3


def test_a_dead_msi_band_is_dropped(bench, clean):
    result = bench.fuse(msi=bench.save(np.insert(bench.msi, 1, 0, axis=0)))
    assert result.report.sensor_model.msi_noise_variance[1] is None
    assert np.array_equal(result.cube, clean.cube)


def test_bands_may_come_in_any_order_and_in_many_files(bench, clean):
    order = np.random.default_rng(0).permutation(len(bench.hsi))
    hsi = [
        bench.save_hsi(bench.hsi[part], wavelengths=bench.wavelengths[part])
        for part in np.split(order, 2)
    ]
    result = bench.fuse(hsi=hsi, msi=[bench.save(band[None]) for band in bench.msi[::-1]])
    assert psnr(result.cube, bench.truth[order]) == pytest.approx(bench.psnr(clean), abs=0.1)


def test_coarser_bands_help_at_their_own_resolution(bench, method):
    spec, clean = method
    short_wave = np.tensordot(response(bench.wavelengths, [1610, 2200], [90, 180]), bench.truth, 1)
    files = [bench.save(noisy(degrade(short_wave, ratio), 42), coarse(ratio)) for ratio in (2, 6)]
    result = bench.fuse(spec, msi=[files[0], bench.save(bench.msi), files[1]])
    assert result.warnings == {"band-left-out"}
    assert bench.psnr(result) > bench.psnr(clean) + 0.1
    consistency = result.report.metrics.consistency.msi.per_band.psnr_db
    assert min(consistency[:6]) > 30
    assert consistency[6:] == [None, None]


@pytest.mark.parametrize(
    ("image", "fill"), [("hsi", -9999), ("hsi", -3.4e38), ("hsi", 0), ("msi", 0)]
)
def test_a_border_whose_nodata_tag_was_lost_spoils_nothing(bench, clean, image, fill):
    if image == "hsi":
        file = bench.save_hsi(np.where(COLUMNS[::3, ::3] < 39, np.float32(fill), bench.hsi))
    else:
        file = bench.save(np.where(COLUMNS < 39, fill, bench.msi * 1e4).astype(np.uint16))
    result = bench.fuse(**{image: file})
    assert bench.psnr(result, COLUMNS > 54) > bench.psnr(clean, COLUMNS > 54) - 0.5


@pytest.mark.parametrize("share", [0.15, 0.35])
def test_much_cloud_that_nobody_masked_is_still_found(bench, clean, share):
    cover = ndimage.gaussian_filter(noise(96, 96, seed=3), 12)
    cloud = cover > np.quantile(cover, 1 - share)
    result = bench.fuse(msi=bench.save(np.where(cloud, 1.2 + 0.2 * noise(96, 96), bench.msi)))
    clear = ndimage.distance_transform_edt(~cloud) > 12
    assert result.warnings == {"scene-change"}
    assert bench.psnr(result, clear) > bench.psnr(clean, clear) - 0.8
