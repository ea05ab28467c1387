"""The subspace, against planted directions."""

import numpy as np

from fusion.numerics.subspace import find_subspace


def test_weak_directions_with_an_edge_are_found_better_than_by_plain_pca():
    rng, bands, pixels = np.random.default_rng(0), 120, 500
    waves = np.cos(np.outer(np.linspace(0, np.pi, bands), np.arange(4)))
    planted = np.linalg.qr(waves * np.where(np.arange(bands) < 50, 1, -1)[:, None])[0]
    # The last one lies below what plain PCA can tell from noise.
    signal = np.sqrt([100, 10, 2, 0.7])[:, None] * rng.standard_normal((4, pixels))
    moments = np.cov(planted @ signal + rng.standard_normal((bands, pixels)))

    found = find_subspace(np.zeros(bands), moments, pixels, np.ones(bands), np.arange(bands))
    plain = np.linalg.eigh(moments)[1][:, -found.dimension :]
    lost, lost_plainly = (4 - ((basis.T @ planted) ** 2).sum() for basis in (found.basis, plain))
    assert 4 <= found.dimension <= 7
    assert lost < 0.4 * lost_plainly
