"""A wrong result is no plain success, and the report's figures do not flatter it."""

import numpy as np
import pytest
from pydantic import ValidationError

from fusion.errors import FusionError
from fusion.methods.linear import Linear
from fusion.methods.pair import PairModel
from fusion.spec import Spec
from tests.pairs import RESPONSE, noisy, psnr
from tests.rasters import FINE

LINEAR = {"method": {"name": "linear"}}


@pytest.fixture(scope="module")
def plain(bench):
    return bench.fuse(LINEAR | {"msi": {"response": RESPONSE}}, reference=bench.save(bench.truth))


@pytest.mark.parametrize(("scale", "msi_scale"), [(1e-18, 1e-18), (1e18, 1e18), (1e-18, 1)])
def test_scale_does_not_matter(bench, plain, scale, msi_scale):
    result = bench.fuse(
        LINEAR | {"msi": {"response": RESPONSE}},
        bench.save_hsi(bench.hsi * scale),
        bench.save(bench.msi * msi_scale),
        reference=bench.save(bench.truth * scale),
    )
    assert psnr(result.cube / scale, bench.truth) == pytest.approx(bench.psnr(plain), abs=0.05)
    assert result.warnings == (set() if scale == msi_scale else {"radiometry-mismatch"})

    def physical(report):
        model, metrics = report.sensor_model, report.metrics
        errors = metrics.reference.rmse, metrics.consistency.hsi.rmse, metrics.consistency.msi.rmse
        return np.array([*errors, model.hsi_noise_variance[9], model.gain[0]])

    units = [scale, scale, msi_scale, scale**2, msi_scale / scale]
    assert physical(result.report) / units == pytest.approx(physical(plain.report), rel=0.02)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e12])
def test_an_absurd_result_fails(bench, monkeypatch, value):
    solve = PairModel.solve

    def spoiled(self, scene, hsi):
        estimate = solve(self, scene, hsi)
        estimate.solution.cube.coefficients[1, 7, 8] = value
        return estimate

    monkeypatch.setattr(PairModel, "solve", spoiled)
    with pytest.raises(FusionError) as raised:
        bench.fuse(LINEAR)
    assert raised.value.code == "implausible-result"


@pytest.mark.parametrize("field", ["gain", "bias", "noise_variance"])
def test_a_number_out_of_proportion_to_the_images_is_refused(bench, field):
    with pytest.raises(FusionError, match="out of all proportion"):
        bench.fuse(LINEAR | {"msi": {"response": RESPONSE, field: 1e14}})


def test_a_low_rank_is_warned_of(bench):
    assert "poor-fit" in bench.fuse({"method": {"name": "cp", "rank": 2}}).warnings


def test_a_ratio_of_one_is_not_deblurred_and_is_warned_of(bench):
    hsi = noisy(bench.truth, 38)
    result = bench.fuse(LINEAR, bench.save_hsi(hsi, FINE))
    assert bench.psnr(result) > psnr(hsi, bench.truth) + 1
    assert "nothing-to-sharpen" in result.warnings


def test_one_band_is_denoised_with_a_warning_unless_its_noise_is_stated(bench):
    truth = bench.truth[10:11, :48, :48]
    hsi, spec = noisy(truth, 30), {"method": {"name": "denoise"}}
    guessed = bench.fuse(spec, bench.save(hsi), [])
    variance = float(np.var(hsi - truth))
    stated = bench.fuse(spec | {"hsi": {"noise_variance": variance}}, bench.save(hsi), [])
    assert (guessed.warnings, stated.warnings) == ({"noise-uncertain"}, set())
    assert min(psnr(each.cube, truth) for each in (guessed, stated)) > psnr(hsi, truth)


def test_consistency_covers_every_tile(bench, plain, monkeypatch):
    monkeypatch.setattr(Linear, "tile_side", 24)
    tiled = bench.fuse(LINEAR | {"msi": {"response": RESPONSE}}).report
    assert tiled.tiles == 4
    for name in ("hsi", "msi"):
        parts, whole = (getattr(r.metrics.consistency, name) for r in (tiled, plain.report))
        assert parts.psnr_db == pytest.approx(whole.psnr_db, abs=0.2)


def test_bad_bands_are_in_no_metric(bench):
    spec = LINEAR | {"hsi": {"bad_bands": [3]}}
    metrics = bench.fuse(spec, reference=bench.save(bench.truth)).report.metrics
    for group in (metrics.reference, metrics.consistency.hsi, metrics.reduced_resolution):
        for each in (group, group.cubic):
            assert [value is None for value in each.per_band.rmse[1:4]] == [False, True, False]


def test_a_missing_test_says_why(bench, plain):
    small = bench.fuse(
        LINEAR, bench.save_hsi(bench.hsi[:, :12, :12]), bench.save(bench.msi[:, :36, :36])
    )
    assert "fewer than" in small.report.metrics.reduced_resolution_missing
    assert plain.report.metrics.reduced_resolution_missing is None


@pytest.mark.parametrize(
    "spec",
    [
        {"hsi": {"psf": {"kernel": [1e308, 1e308]}}},
        {"hsi": {"psf": {"kernel": [1e-320]}}},
        {"hsi": {"shift_msi_pixels": [1e300, 0]}},
        {"hsi": {"noise_variance": 1e300}},
        {"msi": {"response": {"matrix": [[1e300]]}}},
        {"msi": {"gain": 1e-300}},
        {"output": {"bbox": [-1e308, -1e308, 1e308, 1e308]}},
    ],
)
def test_absurd_numbers_are_refused(spec):
    with pytest.raises(ValidationError):
        Spec.model_validate(spec)
