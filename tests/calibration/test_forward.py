"""The forward model and the kriging that undoes it, against independent references."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from fusion.calibration.forward import BlurredImage
from fusion.calibration.regrid import _around, _kriging
from fusion.numerics.operators import Degradation
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from tests.pairs import indian_pines
from tests.rasters import noise

IMAGE = indian_pines()[0][::16].astype(np.float32)
WHOLE = Window.whole((96, 96))
NOMINAL = SpatialResponse.gaussian((0, 0), (3, 3), (1, 1))
POSITIONS = 3 + 25 * noise(2, 20, 20).astype(np.float64)


@pytest.mark.parametrize("ratio", [(2, 2), (3, 3), (2.5, 6)])
def test_at_nominal_centres_it_is_the_degradation(ratio):
    spatial = SpatialResponse.gaussian((0.4, -0.7), ratio, (1, 1.3))
    pixels = spatial.centred_in(WHOLE)
    expected = Degradation.of(spatial, pixels, WHOLE)(IMAGE)
    assert BlurredImage(IMAGE, [spatial], WHOLE)(np.mgrid[pixels]) == pytest.approx(
        expected, abs=2e-5
    )


def test_elsewhere_it_is_scipys_blur_and_spline():
    blurred = ndimage.gaussian_filter(IMAGE, (0, 3 / 2.35482, 3 / 2.35482))
    expected = np.array([ndimage.map_coordinates(band, 3 * POSITIONS + 1) for band in blurred])
    errors = BlurredImage(IMAGE, [NOMINAL], WHOLE)(POSITIONS) - expected
    assert (np.abs(errors).max(axis=(1, 2)) < 0.005 * expected.std(axis=(1, 2))).all()


@pytest.mark.parametrize("order", [(1, 0), (0, 1), (2, 0), (0, 2), (1, 1)])
def test_derivatives_are_finite_differences(order):
    blurred, step = BlurredImage(IMAGE, [NOMINAL], WHOLE), 0.02
    stencils = [{0: 1}, {-1: -0.5, 1: 0.5}, {-1: 1, 0: -2, 1: 1}]
    expected = sum(
        a * b * blurred(POSITIONS + step * np.reshape([i, j], (2, 1, 1))).astype(np.float64)
        for i, a in stencils[order[0]].items()
        for j, b in stencils[order[1]].items()
    ) / step ** sum(order)
    (found,) = blurred.derivatives(POSITIONS, order)
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


GRID = np.indices((20, 20)).reshape(2, -1).T.astype(np.float64)
JITTERED = GRID + 0.6 * (noise(*GRID.shape) - 0.5)
INNER = GRID[((GRID > 2) & (GRID < 17)).all(axis=1)]


def carried(positions, valid, fwhm, smooth=(0, 0)):
    """The matrix from pixels that look at these positions to INNER, behind a blur of one."""
    alignment = SimpleNamespace(
        own=Window.whole((20, 20)),
        positions=positions.T.reshape(2, 20, 20),
        smooth=np.broadcast_to(np.reshape(smooth, (2, 1, 1)), (2, 20, 20)),
        valid=valid.reshape(20, 20),
    )
    distances = np.linalg.norm(positions[:, None] - INNER, axis=2)
    nearest = np.where(valid[:, None], distances, np.inf).argmin(axis=0)
    return _kriging(*_around(alignment, INNER.T, nearest), len(positions), fwhm, 1)


def wave(points, fwhm):
    """A plane wave behind a Gaussian blur, in closed form."""
    frequency = np.array([0.9, 0.6])
    return np.exp(-(frequency @ frequency) * (fwhm / 2.35482) ** 2 / 2) * np.sin(points @ frequency)


@pytest.mark.parametrize("fwhm", [1, 1.5])
def test_kriging_carries_a_wave_to_other_places_and_another_blur(fwhm):
    carry = carried(JITTERED, np.ones(len(GRID), bool), fwhm)
    assert carry.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert (carry @ wave(JITTERED, fwhm) - wave(INNER, 1)).std() < 0.03


def test_kriging_finds_the_neighbours_of_displaced_pixels():
    positions = JITTERED + np.array([1.7, -1.4])
    carry = carried(positions, np.ones(len(GRID), bool), 1, smooth=(1.7, -1.4))
    assert (carry @ wave(positions, 1) - wave(INNER, 1)).std() < 0.03


def test_kriging_fills_gaps_and_bears_copies():
    positions, valid = JITTERED.copy(), noise(len(GRID), seed=1) > 0.1
    positions[1::7] = positions[::7][: len(positions[1::7])]
    carry = carried(positions, valid, 1)
    assert (carry @ np.where(valid, wave(positions, 1), np.nan) - wave(INNER, 1)).std() < 0.08
