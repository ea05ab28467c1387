"""Where a fit does not hold for finer detail than it learned from, it must give way."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fusion.numerics.subspace import Subspace
from fusion.regression import fit
from fusion.regression.affine import Affine
from fusion.regression.baseline import Baseline
from tests.regression.test_regression import SENSOR, SIDE, observe, rmse, texture

LEVELS = np.array([300.0, 500.0, 900.0])
SUBSPACE = Subspace(LEVELS, np.ones(3), np.eye(3), np.full(3, 1e4))


def field(bands, sigma, seed):
    white = np.random.default_rng(seed).standard_normal((bands, SIDE, SIDE), np.float32)
    smooth = gaussian_filter(white, (0, sigma, sigma))
    return smooth / smooth.std()


def shaded_scene():
    """Wide patches of colour, under light that changes from one fine pixel to the next."""
    colours = LEVELS[:, None, None] * np.exp(0.2 * field(3, 8, seed=0))
    return (colours * np.exp(0.3 * field(1, 0.7, seed=1))).astype(np.float32)


def fused(sharp, truth, mismatch):
    data = observe(sharp, SUBSPACE.project(truth)[0])
    affine = Affine.learn([data], np.random.default_rng(0))
    cube = SUBSPACE.cube(affine.field.correct(affine(data), data))
    baseline = Baseline.learn([data], SUBSPACE, mismatch)
    return baseline, cube.image(), baseline.blend(cube, data).image()


def angle(estimate, truth):
    units = [image / np.linalg.norm(image, axis=0) for image in (estimate, truth)]
    return np.degrees(np.arccos((units[0] * units[1]).sum(axis=0).clip(-1, 1))).mean()


def test_a_camera_whose_fine_colour_is_false_only_shades():
    truth = shaded_scene()
    fringes = field(3, 0.3, seed=2) - gaussian_filter(field(3, 0.3, seed=2), (0, 1, 1))
    baseline, plain, cautious = fused(truth * np.exp(0.2 * fringes), truth, mismatch=0.2)
    assert baseline.share > 0.5
    assert angle(cautious, truth) < 0.5 * angle(plain, truth)
    assert rmse(cautious, truth) < 0.7 * rmse(SENSOR.cubic(SENSOR.degradation(truth)), truth)
    assert cautious.min() > 0


def test_sensors_that_agree_pay_nothing():
    truth = shaded_scene()
    _, plain, cautious = fused(truth, truth, mismatch=0.03)
    assert np.array_equal(plain, cautious)


def test_an_unrelated_image_falls_back_to_no_fusion():
    truth = shaded_scene()
    baseline, _, cautious = fused(500 + 100 * field(3, 0.5, seed=3), truth, mismatch=1.0)
    assert baseline.gain < 0.01
    assert rmse(cautious, truth) <= rmse(SENSOR.cubic(SENSOR.degradation(truth)), truth)


@pytest.mark.parametrize("holds_when_fine", [True, False])
def test_further_features_count_as_far_as_held_out_detail_bears_them_out(
    holds_when_fine, monkeypatch
):
    first, later = texture(1, seed=0), 50 * field(1, 1.0, seed=1)
    effect = later if holds_when_fine else 3 * gaussian_filter(later, (0, 5, 5))
    truth, sharp = first + effect + 0.3 * texture(1, seed=2), np.concatenate([first, later])
    data = observe(sharp, truth)

    def error():
        found = fit.regress([data], [SENSOR.degradation(sharp)], [1, 1], np.ones(2))
        return rmse(found.field.correct(found.predict(sharp), data), truth)

    judged = error()
    monkeypatch.setattr(fit, "_held_out_share", lambda *_: 1.0)
    assert judged < error() * (1.01 if holds_when_fine else 0.97)
