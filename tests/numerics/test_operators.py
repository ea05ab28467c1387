import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.enums import Resampling
from rasterio.io import MemoryFile
from scipy import ndimage

from fusion.numerics.kriging import Kriging
from fusion.numerics.operators import Degradation, blur, mix, separable
from fusion.numerics.sampling import Sampling, SpatialResponse
from fusion.numerics.windows import Window
from tests.pairs import degrade
from tests.rasters import FINE, noise

few_examples = settings(max_examples=25, derandomize=True, deadline=None)
samplings = st.builds(Sampling, st.floats(-2, 2), st.floats(1, 5), st.floats(0.3, 2.5))


@few_examples
@given(samplings, samplings)
def test_the_degradation_has_its_adjoint_and_keeps_constants(rows, columns):
    degradation = Degradation.of((rows, columns), Window.whole((4, 5)), Window.whole((19, 23)))
    x, y = noise(2, 19, 23), noise(2, 4, 5, seed=1)
    assert np.vdot(degradation(x), y) == pytest.approx(np.vdot(x, degradation.adjoint(y)), 1e-5)
    assert np.allclose(degradation(np.ones_like(x)), 1, atol=1e-5)


def test_band_mixing_has_its_adjoint():
    matrix, x, y = noise(3, 5), noise(5, 4, 6, seed=1), noise(3, 4, 6, seed=2)
    assert np.vdot(mix(matrix, x), y) == pytest.approx(np.vdot(x, mix(matrix.T, y)), 1e-5)


def test_the_degradation_is_scipys_blur_and_sampling():
    image, sampling = noise(2, 30, 30), Sampling(0, 3, 1.4)
    degradation = Degradation.of(
        (sampling, sampling), Window.whole((10, 10)), Window.whole((30, 30))
    )
    assert np.allclose(degradation(image), degrade(image, 3, 1.4), atol=2e-4)


@few_examples
@given(st.floats(-1, 1), st.floats(2, 6), st.sampled_from([None, (1, 2, 1), (1, 1, 1, 1)]))
def test_each_blur_is_centred_on_its_coarse_pixel(origin, ratio, kernel):
    weights = Sampling(origin, ratio, kernel=kernel).matrix(slice(5, 6), slice(0, 80))[0]
    assert weights @ (np.arange(80) + 0.5) == pytest.approx(origin + 5.5 * ratio, abs=0.01)


def test_a_box_kernel_averages_the_pixels_that_it_covers():
    matrix = Sampling(0, 4, kernel=(1, 1, 1, 1)).matrix(slice(0, 3), slice(0, 12))
    assert np.allclose(matrix, np.kron(np.eye(3), np.full(4, 0.25)))


def test_cubic_upsampling_is_gdals():
    image = noise(1, 12, 12)
    profile = {"width": 12, "height": 12, "count": 1, "dtype": "float32", "transform": FINE}
    with MemoryFile() as memory, memory.open(driver="GTiff", **profile) as file:
        file.write(image)
        theirs = file.read(out_shape=(1, 36, 36), resampling=Resampling.cubic)
    cubic = Sampling(0, 3).cubic(slice(0, 12), slice(0, 36))
    inside = np.s_[:, 6:-6, 6:-6]
    assert np.allclose(separable(cubic, image, cubic)[inside], theirs[inside], atol=1e-5)


@pytest.mark.parametrize("holes", [0, 0.3])
def test_kriging_is_the_dense_posterior_mean(holes):
    spatial = Sampling(0.2, 2.5), Sampling(0, 3, 1.3)
    degradation = Degradation.of(spatial, Window.whole((6, 5)), Window.whole((15, 15)))
    residual, tau, valid = noise(2, 6, 5), np.array([0.5, 40]), noise(6, 5, seed=1) >= holes
    spread = Kriging(degradation, (2.5, 3)).spread(residual, tau, valid)

    distances = np.abs(np.arange(15)[:, None] - np.arange(15))
    kernel = np.kron(
        *(np.exp(-d / 1.5) + 0.2 * np.exp(-d / 12) for d in (distances / a.ratio for a in spatial))
    )
    operator = np.kron(degradation.p, degradation.q)[valid.ravel()]
    for ours, values, variance in zip(spread, residual, tau, strict=True):
        system = operator @ kernel @ operator.T + np.eye(len(operator)) / variance
        expected = kernel @ operator.T @ np.linalg.solve(system, values[valid])
        assert np.allclose(ours.ravel(), expected, atol=3e-3)


def test_kriging_keeps_most_of_a_wide_patch_that_is_fainter_than_the_noise():
    spatial = SpatialResponse.gaussian((0, 0), (3, 3), (1, 1))
    degradation = Degradation.of(spatial, Window.whole((40, 40)), Window.whole((120, 120)))
    level, valid = np.ones((1, 40, 40), np.float32), np.ones((40, 40), bool)
    spread = Kriging(degradation, (3, 3)).spread(level, np.array([0.3]), valid)
    assert spread.mean() > 0.9


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("bad", [0, np.nan, np.inf, -np.inf])
def test_a_blur_is_scipys_and_keeps_a_bad_value_local(bad, step):
    rng = np.random.default_rng(0)
    for place in rng.integers(0, (3, 97, 81), (20, 3)):
        image = rng.random((3, 97, 81), np.float32)
        image[*place] = bad
        wanted = ndimage.gaussian_filter(image, 1.5, axes=(1, 2), truncate=3)[:, ::step, ::step]
        np.testing.assert_allclose(blur(image, 1.5, step), wanted, atol=1e-6)
