"""A large scene is scored on a sample, which must agree with all of it."""

import numpy as np
import pytest

from fusion.methods.linear import Linear
from fusion.pipeline.scores import consistency, reference


def test_sampled_scores_estimate_the_whole(bench, monkeypatch):
    def metrics():
        spec = {"method": {"name": "linear"}}
        return bench.fuse(spec, reference=bench.save(bench.truth)).report.metrics

    monkeypatch.setattr(Linear, "tile_side", 48)
    monkeypatch.setattr(reference, "_SIDE", 48)
    monkeypatch.setattr(reference, "_STRIPS", 2)
    whole = metrics()
    monkeypatch.setattr(consistency, "_LARGE", 0)
    monkeypatch.setattr(reference, "_LARGE", 0)
    sampled = metrics()

    assert sampled.reference.psnr_db == pytest.approx(whole.reference.psnr_db, abs=1e-4)
    assert sampled.reference.ssim != whole.reference.ssim
    assert sampled.reference.ssim == pytest.approx(whole.reference.ssim, abs=0.01)
    for name in ("hsi", "msi"):
        part, everything = (getattr(each.consistency, name) for each in (sampled, whole))
        assert part.rmse != everything.rmse
        assert part.rmse == pytest.approx(everything.rmse, rel=0.1)
        assert part.psnr_db == pytest.approx(everything.psnr_db, abs=0.7)


def test_a_large_scene_is_scored_wherever_its_data_lie(bench, monkeypatch):
    monkeypatch.setattr(consistency, "_LARGE", 0)
    hsi = np.full_like(bench.hsi, np.nan)
    hsi[:, :10] = bench.hsi[:, :10]
    found = bench.fuse({"method": {"name": "linear"}}, bench.save_hsi(hsi)).report.metrics
    assert found.consistency.hsi.psnr_db > 30 and found.consistency.msi.psnr_db > 30
