"""Clusters of land cover must earn their place on held-out pixels."""

import numpy as np

from tests.calibration.trials import LINEAR
from tests.pairs import Bench, indian_pines


def test_clusters_are_kept_where_they_help(tmp_path, monkeypatch):
    fields, wavelengths = indian_pines()
    bench = Bench(tmp_path, np.dstack([fields, 0.3 * fields.transpose(0, 2, 1)]), wavelengths)
    clustered = bench.fuse(LINEAR)
    monkeypatch.setattr("fusion.methods.pair.find_clusters", lambda images: None)
    assert bench.psnr(clustered) > bench.psnr(bench.fuse(LINEAR)) + 1


def test_clusters_are_dropped_where_they_do_not_help(bench, monkeypatch):
    whole = bench.fuse(LINEAR)
    # Any split of this one landscape is now proposed.
    monkeypatch.setattr("fusion.calibration.land_cover._LEAST_GAIN", 0)
    monkeypatch.setattr("fusion.calibration.land_cover._MOST_BORDER", np.inf)
    assert np.array_equal(bench.fuse(LINEAR).cube, whole.cube)
    monkeypatch.setattr("fusion.methods.pair.clusters_help", lambda *_: True)
    assert bench.psnr(bench.fuse(LINEAR)) < bench.psnr(whole) - 0.3
