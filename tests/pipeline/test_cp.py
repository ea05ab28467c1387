import json

import numpy as np
import pytest

from tests.pairs import Bench, deviation, noisy, response


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A scene of rank three."""
    rng, wavelengths = np.random.default_rng(0), np.linspace(420, 950, 40)
    a, b, c = (rng.random((size, 3)) for size in (48, 48, 40))
    truth = np.einsum("in,jn,kn->kij", a, b, c)
    return Bench(tmp_path_factory.mktemp("planted"), truth, wavelengths)


@pytest.mark.parametrize("estimator", ["anchored", "paper"])
def test_a_fixed_rank_is_the_results_own(planted, estimator):
    method = {"name": "cp", "estimator": estimator, "rank": 3, "sweeps": 200, "restarts": 3}
    result = planted.fuse(
        {"method": method, "msi": {"response": {"matrix": planted.response.tolist()}}}
    )
    assert result.report.convergence.rank == 3
    for mode in range(3):
        unfolded = np.moveaxis(result.cube, mode, 0).reshape(result.cube.shape[mode], -1)
        singular = np.linalg.svd(unfolded, compute_uv=False)
        assert singular[3] < 1e-5 * singular[0]
    assert planted.psnr(result) > 47.5


def test_lambda_is_the_ratio_of_the_noise_variances_unless_it_is_fixed(planted):
    hsi, msi = (np.mean(deviation(*x) ** 2) for x in ((planted.hsi, 38), (planted.msi, 42)))
    method = {"name": "cp", "estimator": "paper", "rank": 3}
    free, fixed = (planted.fuse({"method": method | more}) for more in ({}, {"lambda": 1e-5}))
    model = free.report.sensor_model
    reported = np.mean(model.hsi_noise_variance) / np.mean(model.msi_noise_variance)
    assert free.report.spec.method.weight == pytest.approx(reported, rel=1e-4)
    assert 0.5 < reported / (hsi / msi) < 2
    assert (
        json.loads((fixed.folder / "report.json").read_text())["spec"]["method"]["lambda"] == 1e-5
    )
    assert planted.psnr(free) > planted.psnr(fixed) + 0.3


def test_the_default_beats_the_papers_estimator_on_a_real_scene(bench):
    default, paper = (
        bench.psnr(bench.fuse({"method": {"name": "cp"} | more}))
        for more in ({}, {"estimator": "paper", "sweeps": 20, "restarts": 1})
    )
    assert default > paper + 2 > 28


@pytest.mark.parametrize("rank", [1, 400])
def test_no_rank_diverges_with_a_panchromatic_band(bench, rank):
    pan = noisy(np.tensordot(response(bench.wavelengths, [600], [200]), bench.truth, 1), 42)
    result = bench.fuse({"method": {"name": "cp", "rank": rank, "sweeps": 8}}, msi=bench.save(pan))
    assert np.abs(result.cube).max() < 1.5 * bench.truth.max()
