"""What the HSI measured comes through fusion, however rare or faint, and its noise does not."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from fusion.quality.blobs import SCALES
from fusion.quality.restoration import Residual, significant
from tests.pairs import Bench, degrade, deviation, indian_pines

LINEAR, PNP, CP = ({"method": {"name": name}} for name in ("linear", "pnp", "cp"))
ROWS, COLUMNS = np.indices((96, 96))


def dip(centre, width):
    return np.exp(-0.5 * ((indian_pines()[1] - centre) / width) ** 2)


def absorption(spectrum, amounts):
    """What is added to the scene where that share of the light is taken."""
    return -indian_pines()[0] * np.multiply.outer(spectrum, amounts)


def shares_kept(folder, features, spec):
    """Of each feature, what fusion keeps over what cubic upsampling keeps, by matched filter."""
    truth, wavelengths = indian_pines()
    bench = Bench(folder, truth + sum(features), wavelengths)
    plain = Bench(folder)
    without = bench.fuse(spec, bench.save_hsi(plain.hsi), bench.save(plain.msi)).cube
    fused = bench.fuse(spec).cube - without
    difference = bench.hsi - plain.hsi
    cubic = np.array([ndimage.zoom(x, 3, mode="reflect", grid_mode=True) for x in difference])
    return np.array([np.vdot(fused, x) / np.vdot(cubic, x) for x in features])


@pytest.mark.parametrize("spec", [LINEAR, PNP], ids=["linear", "pnp"])
def test_faint_plumes_are_kept(tmp_path, spec):
    """They are near the limit of detection, so each one's share is partly luck."""
    shares = []
    for row, column, centre in [(40, 55, 2300), (60, 30, 2300), (30, 30, 1650), (60, 60, 2100)]:
        plume = np.exp(-0.5 * (((ROWS - row) / 5) ** 2 + ((COLUMNS - column) / 10) ** 2))
        shares += [*shares_kept(tmp_path, [absorption(dip(centre, 50), 0.04 * plume)], spec)]
    assert 0.8 < np.mean(shares) < 1.2
    assert min(shares) > 0.65


@pytest.mark.parametrize("spec", [LINEAR, CP], ids=["linear", "cp"])
def test_small_outcrops_are_kept(tmp_path, spec):
    """On dark ground, they too are near the limit of detection."""
    shares = []
    for row, column, centre in [(61, 29, 2200), (30, 60, 2200), (45, 45, 1700), (20, 20, 2100)]:
        outcrop = np.hypot(ROWS - row, COLUMNS - column) < 3
        shares += [*shares_kept(tmp_path, [absorption(dip(centre, 40), 0.15 * outcrop)], spec)]
    assert 0.95 < np.mean(shares) < 1.4
    assert min(shares) > 0.5


def test_twenty_rare_materials_in_one_tile_are_kept(tmp_path):
    centres = np.r_[
        np.linspace(1000, 1300, 6), np.linspace(1500, 1760, 6), 2020 + 55 * np.arange(8)
    ]
    places = [(12 + 23 * row, 10 + 19 * column) for row in range(4) for column in range(5)]
    materials = [
        absorption(dip(centre, 25), 0.3 * (np.hypot(ROWS - row, COLUMNS - column) < 3))
        for centre, (row, column) in zip(centres, places, strict=True)
    ]
    shares = shares_kept(tmp_path, materials, LINEAR)
    assert shares.min() > 0.7
    assert shares.mean() > 0.95


def test_a_wide_patch_with_a_dip_in_one_band_is_kept(tmp_path):
    band = np.abs(indian_pines()[1] - 1650)
    patch = (np.abs(ROWS - 50) < 15) & (np.abs(COLUMNS - 40) < 15)
    feature = absorption(band == band.min(), 0.1 * patch)
    assert 0.85 < shares_kept(tmp_path, [feature], LINEAR)[0] < 1.2


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_restores_nothing(seed):
    hsi = SimpleNamespace(order=np.arange(60))
    noise = np.random.default_rng(seed).standard_normal((60, 64, 64), np.float32)
    residual, levels = Residual(noise, np.ones((64, 64), bool)), np.ones(len(SCALES))
    assert not len(significant(residual, levels, hsi).coefficients)

    noise[20:26, 20:36, 20:36] -= 1
    assert len(significant(residual, levels, hsi).coefficients)


def test_exact_consistency_gives_the_hsi_back(tmp_path):
    bench = Bench(tmp_path)

    def misfit(consistency):
        """In deviations of the noise, away from the edges, beyond which the blur is a guess."""
        cube = bench.fuse({**LINEAR, "output": {"consistency": consistency}}).cube
        errors = (degrade(cube, 3) - bench.hsi) / deviation(bench.hsi, 38)[:, None, None]
        return np.sqrt((errors[:, 2:-2, 2:-2] ** 2).mean())

    assert misfit("exact") < 0.05
    assert 0.7 < misfit("significant") < 1.4


def test_a_dip_too_faint_for_its_energy_is_found_by_its_shape():
    hsi = SimpleNamespace(order=np.arange(60))
    noise = np.random.default_rng(0).standard_normal((60, 64, 64), np.float32)
    shape = np.exp(-0.5 * ((np.arange(60) - 32) / 4) ** 2)
    shape /= np.linalg.norm(shape)
    noise[:, 20, 30] -= (7 + shape @ noise[:, 20, 30]) * shape
    residual = Residual(noise, np.ones((64, 64), bool))
    assert shape @ significant(residual, np.ones(len(SCALES)), hsi).image()[:, 20, 30] < -6
