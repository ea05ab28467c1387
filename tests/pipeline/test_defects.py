"""Bad values stay where they are, teach nothing, and are reported under their own cause."""

import numpy as np
import pytest
from scipy import ndimage

from fusion.calibration.defects.screen import Screen
from tests.pairs import psnr

SEEDS = range(2)


def screened(image, learned_from=None, is_hsi=True):
    sample = image if learned_from is None else learned_from
    screen, image = Screen.learn([sample], np.arange(len(image)), is_hsi), image.copy()
    return image, screen.apply(image)


def blobs(shape, share, rng):
    field = ndimage.gaussian_filter(rng.standard_normal(shape), shape[0] / 8)
    return field > np.quantile(field, 1 - share)


@pytest.mark.parametrize("count", [20, 200])
def test_scattered_spikes_cost_nothing(bench, clean, count):
    rng, hsi = np.random.default_rng(count), bench.hsi.copy()
    places = tuple(rng.integers(size, size=count) for size in hsi.shape)
    hsi[places] = rng.choice([-1, 1], count) * 10 ** rng.uniform(0.3, 6, count)
    result = bench.fuse(hsi=bench.save_hsi(hsi))
    assert result.warnings - {"flag-values"} == {"hot-pixels"}
    assert bench.psnr(result) > bench.psnr(clean) - 0.2


@pytest.mark.parametrize("seed", SEEDS)
def test_fill_that_differs_by_band_comes_out_as_nodata(bench, clean, seed):
    rng = np.random.default_rng(seed)
    holes = blobs(bench.hsi.shape[1:], 0.2, rng)
    fill = rng.choice([-7.5, 0, 6.5535], len(bench.hsi)).astype(np.float32)[:, None, None]
    result = bench.fuse(hsi=bench.save_hsi(np.where(holes, fill, bench.hsi)))
    fine = np.kron(holes, np.ones((3, 3), bool))
    assert result.warnings == {"undeclared-fill"}
    assert np.array_equal(np.isnan(result.cube[0]), fine)
    far = ndimage.distance_transform_edt(~fine) > 4
    assert bench.psnr(result, far) > bench.psnr(clean, far) - 0.5


@pytest.mark.parametrize("count", [12, 120])
def test_saturation_flags_in_the_msi_stay_local(bench, clean, count):
    rng, msi = np.random.default_rng(count), bench.msi.copy()
    msi[tuple(rng.integers(size, size=count) for size in msi.shape)] = 65.535
    result = bench.fuse(msi=bench.save(msi))
    far = ndimage.distance_transform_edt(msi.max(axis=0) < 65) > 4
    assert result.warnings == {"flag-values"}
    assert bench.psnr(result, far) > bench.psnr(clean, far) - 0.3


@pytest.mark.parametrize("count", [1, 10])
def test_flag_and_junk_bands_are_not_used(bench, count):
    rng, hsi = np.random.default_rng(count), bench.hsi.copy()
    flags, junk = np.split(rng.choice(len(hsi), 2 * count, replace=False), 2)
    hsi[flags] = [255 * blobs(hsi.shape[1:], rng.uniform(0.01, 0.5), rng) for _ in flags]
    hsi[junk] = rng.standard_normal(hsi[junk].shape)
    result = bench.fuse(hsi=bench.save_hsi(hsi))
    assert result.warnings == {"flag-bands", "junk-bands"}
    assert result.report.unused_bands == sorted(np.r_[flags, junk] + 1)
    rest = np.setdiff1d(np.arange(len(hsi)), np.r_[flags, junk])
    declared = bench.fuse({"hsi": {"bad_bands": result.report.unused_bands}})
    assert np.allclose(result.cube[rest], declared.cube[rest], atol=1e-4)


def test_denoise_inpaints_dead_detector_elements(bench):
    rng, hsi = np.random.default_rng(0), bench.hsi.copy()
    hsi[rng.integers(len(hsi), size=60), :, rng.integers(hsi.shape[2], size=60)] = 0
    spec = {"method": {"name": "denoise"}}
    result, before = (bench.fuse(spec, hsi=bench.save_hsi(x), msi=[]) for x in (hsi, bench.hsi))
    assert result.warnings == {"dead-detector"}
    assert psnr(result.cube, before.cube) > psnr(bench.hsi, before.cube) + 3


@pytest.mark.parametrize("fill", [0, -5, 6.5535])
def test_defects_that_the_sample_never_met_are_found(bench, fill):
    hsi = bench.hsi.copy()
    hsi[:, :5], hsi[30, 20, 20], hsi[40, 5:, 9] = fill, 3, 0
    assert np.array_equal(np.isnan(screened(hsi, bench.hsi)[0]), hsi != bench.hsi)


def test_rare_materials_and_duplicates_are_data(bench):
    hsi = bench.hsi.copy()
    for place in range(2, 30, 3):
        hsi[2 * place : 2 * place + 2, place, place] *= 0.6
    hsi[-9, 3:9, 20:28] *= 0.6
    hsi[:, :, 1::5] = hsi[:, :, :-1:5]
    assert not screened(hsi)[1]


def test_dark_water_and_clipped_highlights_are_data(bench):
    msi = np.minimum(bench.msi, np.quantile(bench.msi, 0.9, axis=(1, 2), keepdims=True))
    msi[-1, :30] = 0
    assert not screened(msi.astype(np.float32), is_hsi=False)[1]


def test_a_band_of_an_msi_may_end_before_the_others(bench):
    msi = bench.msi.copy()
    msi[:, :, :10], msi[1, :, :14] = 0, 0
    assert np.array_equal(np.isnan(screened(msi, is_hsi=False)[0]), msi == 0)


def test_a_dip_in_one_of_two_overlapping_detectors_is_no_spike(bench):
    wavelengths, hsi, dip = bench.wavelengths.copy(), bench.hsi.copy(), np.s_[20:24, 12, 20]
    wavelengths[20:28] = wavelengths[[20, 22, 24, 26, 21, 23, 25, 27]]
    hsi[20:28] = hsi[[20, 22, 24, 26, 21, 23, 25, 27]]
    hsi[dip] *= 0.3
    result = bench.fuse(hsi=bench.save_hsi(hsi, wavelengths=wavelengths))
    assert "hot-pixels" not in result.warnings
