"""A point target stays where it is, however the HSI's pixels lie."""

import numpy as np
import pytest
from affine import Affine
from rasterio import warp
from scipy import ndimage

from tests.pairs import Bench, degrade, indian_pines, noisy
from tests.rasters import CRS, FINE, coarse

TARGET = np.array([50.3, 44.6])
HIDDEN = -10
"""A short-wave band: the target is in no MSI band, so only the HSI can place it."""
TURNED = FINE @ Affine.rotation(25)
GEOGRAPHIC = Affine(0.00045, 0, 13.528, 0, -0.00026, 52.343)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    truth, wavelengths = indian_pines()
    offsets = np.indices(truth.shape[1:]) + 0.5 - TARGET[:, None, None]
    target = np.exp(-(offsets**2).sum(axis=0) / (2 * 2.0**2))
    marked = truth + 2 * (wavelengths > 2000)[:, None, None] * target
    return Bench(tmp_path_factory.mktemp("geometry"), marked, wavelengths)


def sense(scene, transform, shape, crs=CRS, fine=FINE, taps=None):
    """The file of an HSI with any grid: a blur of 30 m, sampled at its pixels' centres."""
    rows, columns = np.indices(shape).reshape(2, -1) + 0.5
    x, y = np.array(warp.transform(crs, CRS, *(transform @ (columns, rows))))
    points = np.array((~fine @ (x, y))[::-1]) - 0.5
    blurred = ndimage.gaussian_filter(scene.truth, (0, 1.274, 1.274))
    if taps is not None:
        blurred = ndimage.correlate1d(ndimage.correlate1d(scene.truth, taps, 1), taps, 2)
    hsi = np.array([ndimage.map_coordinates(band, points, mode="reflect") for band in blurred])
    hsi = noisy(hsi.reshape(-1, *shape), 38)
    hsi[:, ((points < -0.5) | (points > 95.5)).any(axis=0).reshape(shape)] = np.nan
    return scene.save_hsi(hsi, transform, crs=crs)


def misplacement(cube):
    around = np.s_[38:63, 32:57]
    excess = cube[HIDDEN][around] - indian_pines()[0][HIDDEN][around]
    return np.abs(np.add(ndimage.center_of_mass(excess), (38.5, 32.5)) - TARGET).max()


GRIDS = {
    "aligned": (coarse(3), (32, 32), CRS),
    "offset": (coarse(3, (0.5, 1.5)), (31, 31), CRS),
    "partial overlap": (coarse(3, (21, -30)), (40, 36), CRS),
    "ratio not whole": (coarse(2.6), (36, 36), CRS),
    "ratio by axis": (coarse((2.5, 3.4)), (38, 28), CRS),
    "south up": (coarse((-3, 3), (96, 0)), (32, 32), CRS),
    "rotated": (coarse(3, (-50, -20), TURNED), (64, 60), CRS),
    "geographic": (GEOGRAPHIC, (50, 50), "EPSG:4326"),
}


@pytest.mark.parametrize("name", ["linear", "pnp", "cp"])
@pytest.mark.parametrize("grid", GRIDS)
def test_a_point_target_keeps_its_place(scene, grid, name):
    result = scene.fuse({"method": {"name": name}}, hsi=sense(scene, *GRIDS[grid]))
    assert misplacement(result.on_grid((96, 96))) < 0.1
    assert np.abs(result.report.sensor_model.shift_msi_pixels).max() < 0.1
    assert "scene-change" not in result.warnings


@pytest.mark.parametrize("grid", ["rotated", "geographic"])
def test_resampling_costs_little(scene, grid):
    inside = np.s_[9:-9, 9:-9]
    warped, aligned = (scene.fuse(hsi=sense(scene, *GRIDS[name])) for name in (grid, "aligned"))
    assert warped.warnings == {"resampled"}
    assert scene.psnr(warped, inside) > scene.psnr(aligned, inside) - 1.35


def test_an_asymmetric_kernel_means_the_same_on_a_rotated_grid(scene):
    taps = np.array([0, 0.02, 0.2, 0.4, 0.22, 0.11, 0.05])
    spec, inside = {"hsi": {"psf": {"kernel": taps.tolist()}}}, np.s_[9:-9, 9:-9]
    warped, aligned = (
        scene.fuse(spec, sense(scene, *GRIDS[name], taps=taps)) for name in ("rotated", "aligned")
    )
    assert scene.psnr(warped, inside) > scene.psnr(aligned, inside) - 1.2


def test_a_rotation_that_both_share_needs_no_resampling(scene):
    hsi, msi = scene.save_hsi(scene.hsi, coarse(3, fine=TURNED)), scene.save(scene.msi, TURNED)
    result = scene.fuse(hsi=hsi, msi=msi)
    assert not result.warnings
    assert misplacement(result.on_grid((96, 96), TURNED)) < 0.1


def test_a_missing_crs_is_taken_from_the_other_file(scene):
    result = scene.fuse(hsi=scene.save_hsi(scene.hsi, crs=None))
    assert (result.warnings, result.report.grid.crs) == ({"missing-crs"}, CRS)
    assert misplacement(result.on_grid((96, 96))) < 0.1


def test_a_bbox_is_that_part_of_the_whole(scene):
    left, top = FINE @ (30, 35)
    result = scene.fuse({"output": {"bbox": [left, top - 300, left + 290, top]}})
    assert result.cube.shape[1:] == (30, 29)
    assert misplacement(result.on_grid((96, 96))) < 0.1
    assert np.abs(result.cube - scene.fuse().cube[:, 35:65, 30:59]).mean() < 2e-3, (
        "a third of the noise"
    )


@pytest.mark.parametrize("shift", [(1.3, -2.1), (-31, 8.4)])
def test_a_shift_is_found_and_corrected(scene, shift):
    hsi = noisy(degrade(scene.truth, 3, origin=np.mod(shift, 3)), 38)
    origin = np.mod(shift, 3) - shift
    result = scene.fuse(hsi=scene.save_hsi(hsi, coarse(3, origin)))
    assert result.report.sensor_model.shift_msi_pixels == pytest.approx(shift, abs=0.1)
    assert ("large-shift" in result.warnings) == (max(np.abs(shift)) > 3)
    assert misplacement(result.on_grid((96, 96))) < 0.1
