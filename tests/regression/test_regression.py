"""The regression sees only degraded targets, and must recover what was planted on the fine grid."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fusion.numerics.operators import mix
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from fusion.regression.affine import Affine
from fusion.regression.data import RegressionData
from fusion.regression.fit import regress
from fusion.regression.guide import Guide
from fusion.scene.patches import SensorPatch

SIDE, RATIO = 144, 3
FINE, COARSE = Window.whole((SIDE, SIDE)), Window.whole((SIDE // RATIO, SIDE // RATIO))
SENSOR = SensorPatch(
    np.empty((0, *COARSE.shape), np.float32),
    SpatialResponse.gaussian((0.4, -0.3), (RATIO, RATIO), (1.0, 1.2)),
    COARSE,
    FINE,
)
WEIGHTS = np.array([[2.0, -1.0, 0.5], [0.0, 1.5, -3.0]])
OFFSETS = np.array([40.0, -25.0])


def texture(bands, seed):
    """Detail finer than a coarse pixel, with a deviation 50 times the noise's."""
    white = np.random.default_rng(seed).standard_normal((bands, SIDE, SIDE), np.float32)
    smooth = gaussian_filter(white, (0, 2, 2))
    return 50 * smooth / smooth.std()


def observe(sharp, truth, holes=0.0):
    """The truth, degraded, with noise of unit variance and with nonsense in its holes."""
    rng = np.random.default_rng(9)
    targets = SENSOR.degradation(truth)
    targets += rng.standard_normal(targets.shape, np.float32)
    valid = rng.random(COARSE.shape) >= holes
    targets[:, ~valid] = 1e4
    return RegressionData(sharp, np.ones(FINE.shape, bool), SENSOR, targets, valid)


def rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


@pytest.mark.parametrize("holes", [0, 0.2])
def test_planted_weights_are_recovered(holes):
    sharp = texture(3, seed=0)
    truth = mix(WEIGHTS, sharp) + OFFSETS.astype(np.float32)[:, None, None]
    fit = regress([observe(sharp, truth, holes)], [SENSOR.degradation(sharp)], [3])
    assert fit.weights[:, 1:] == pytest.approx(WEIGHTS, abs=0.005)
    assert fit.weights[:, 0] == pytest.approx(OFFSETS, abs=0.1)
    assert rmse(fit.predict(sharp).image(), truth) < 0.2


def test_what_the_features_miss_is_found_and_kriged():
    sharp, direction = texture(3, seed=0), np.array([[0.6], [0.8]])
    hidden = 0.4 * texture(1, seed=1)
    truth = mix(WEIGHTS, sharp) + mix(direction, hidden)
    data = observe(sharp, truth)
    fit = regress([data], [SENSOR.degradation(sharp)], [3])
    assert abs(fit.field.axes[:, 0] @ direction[:, 0]) > 0.999
    assert fit.field.tau[0] > 100 * fit.field.tau[1]
    before = rmse(fit.predict(sharp).image(), truth)
    assert rmse(fit.field.correct(fit.predict(sharp), data), truth) < 0.3 * before


def test_the_guide_learns_a_non_linear_relation_that_an_affine_fit_cannot():
    def relation(sharp):
        return np.stack([sharp[0] * sharp[1] / 50, 100 * np.tanh(sharp[0] / 40)])

    sharp, other = texture(2, seed=0), texture(2, seed=1)
    examples, rng = [observe(sharp, relation(sharp))], np.random.default_rng(0)
    guide, affine = Guide.learn(examples, rng), Affine.learn(examples, rng)

    truth = relation(other)
    data = observe(other, truth)
    assert rmse(guide(data).image(), truth) < 0.3 * rmse(affine(data).image(), truth)
    assert rmse(guide(data).image(), truth) < 0.12 * truth.std()
