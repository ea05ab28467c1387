"""The MSI's gain and bias, its tone curve, and light that varies over the scene."""

import re

import numpy as np
import pytest

from tests import conditions
from tests.calibration.trials import STATED, codes
from tests.pairs import RESPONSE

GAIN, BIAS = np.array([1.07, 0.95, 1.03, 1.2]), np.array([0.01, 0, -0.005, 0.02])


def scaled(bench, gain, bias):
    return bench.save((bench.msi.T * gain + bias).T.astype(np.float32))


def test_gain_and_bias_are_found_and_cost_nothing(bench, clean):
    result = bench.fuse(STATED, msi=scaled(bench, GAIN, BIAS))
    assert result.report.sensor_model.gain == pytest.approx(GAIN, rel=0.03)
    assert result.report.sensor_model.bias == pytest.approx(BIAS, abs=0.02)
    assert bench.psnr(result) > bench.psnr(clean) - 0.1


def test_digital_numbers_without_their_scale_are_corrected_with_a_warning(bench, clean):
    numbers = bench.save(np.round(bench.msi * 1e4 + 1000).astype(np.uint16), nodata=0)
    result = bench.fuse(STATED, msi=numbers)
    assert result.warnings == {"radiometry-mismatch"}
    assert bench.psnr(result) > bench.psnr(clean) - 0.1
    stated = {"msi": {"response": RESPONSE, "scale": 1e-4, "offset": -0.1}}
    assert not bench.fuse(stated, msi=numbers).warnings


def test_a_tone_curve_with_clipping_is_straightened(trials, monkeypatch):
    pair = conditions.tone_curve(trials.pair)
    assert (pair.msi() == pair.msi().max(axis=(1, 2), keepdims=True)).mean() > 0.015
    result = trials.fuse(pair)
    assert codes(result) == {"tone-curve"}
    assert trials.loss(result) < 0.85
    # The scene has little contrast, so a straight line is not far behind.
    monkeypatch.setattr("fusion.calibration.tone.ToneCurves.refitted", lambda self, *_: self)
    assert trials.loss(result) < trials.loss(trials.fuse(pair)) - 0.08


@pytest.mark.parametrize(
    ("condition", "options", "most_db"),
    [
        (conditions.gain_and_haze, {"gain": 0.1, "haze": 0.1}, 0.2),
        (conditions.seam, {}, 0.25),
        (conditions.seam, {"slope": 0}, 0.25),
        (conditions.parcels, {}, 0.35),
    ],
    ids=["smooth", "a slanting seam", "a seam along a column, which is no stripe", "parcels"],
)
def test_uneven_light_is_evened_out(trials, condition, options, most_db):
    pair = condition(trials.pair, **options)
    result = trials.fuse(pair)
    (correction,) = result.report.sensor_model.corrections
    assert correction.code == "gain-and-haze"
    gains = pair.light / trials.pair.light
    planted = (gains / gains.mean(axis=(1, 2), keepdims=True)).std()
    reported = float(re.search(r"([\d.]+)%", correction.message)[1]) / 100
    assert 0.5 < reported / planted < 1.1
    assert not result.warnings
    assert trials.loss(result) < most_db
