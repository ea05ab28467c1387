"""Carrying the HSI from where its pixels really look onto a regular grid with one blur.

The separable solvers need such a grid. A sensor's pixels are aliased, so no interpolation T gives
what it would have seen elsewhere. But the sharp MSI can be sampled both ways, and a regression W
takes what T loses of it to the HSI's coefficients X:

    X' = T X + W (nominal MSI - T true MSI).

T is ordinary kriging from the nearest pixels, so it also serves for copies, gaps and another blur.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from fusion.calibration.alignment import Alignment, detail
from fusion.calibration.detectors import Detector
from fusion.calibration.hsi import HsiModel
from fusion.numerics.operators import Degradation, flat, mix
from fusion.numerics.robust import robust_fit
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.regression.features import Projection
from fusion.scene.patches import PairPatch
from fusion.types import Array, Mask

_NEIGHBOURS = 12
_SCALES = np.array([0.03, 0.3, 3.0], np.float32)
_SHARES = np.array([0.2, 0.35, 0.45], np.float32)
"""The squared lengths and the shares of Gaussians that add up to the kriging kernel."""
_NUGGET = 0.003
_FARTHEST = 1.5
"""In HSI pixels. Ground that is farther from every pixel was not measured."""


def regrid(
    alignment: Alignment,
    detectors: Sequence[Detector],
    hsi: HsiModel,
    onto: SpatialResponse | None = None,
) -> PairPatch:
    """The patch with every band on one grid: `onto`, or the nearest to the true positions."""
    a, usable, subspace = alignment, alignment.usable, hsi.subspace
    moves = [detector.steps.any() or a.displaced for detector in detectors]
    if not (any(moves) or a.patch.resampling) or usable.sum() < 4 * len(a.msi) + 24:
        return a.patch
    mean = a.smooth[:, usable].mean(axis=1) * a.spatial.ratio
    spatial = onto or a.spatial.at(a.spatial.origin + mean)
    centre = np.divide(spatial.shift_from(a.spatial), spatial.ratio)
    patch = a.patch.through(spatial)
    target = patch.padded_hsi.cut(patch.hsi.own.grow((2, 2)))
    features = _features(a.msi)
    nominal = Degradation.of(spatial, target.own, target.fine)(features)
    places = flat(np.mgrid[target.own]).T + centre
    source = flat(a.patch.padded_hsi.cut(a.own).image)

    distances, nearest = cKDTree(flat(a.positions).T, balanced_tree=False).query(places)
    image = source[:, nearest]
    details = detail(a.coefficients, usable)[:, usable]
    # A component that is mostly noise stays with its pixel, so that the noise stays white.
    signal = (1 - 1 / (details**2).mean(axis=1)).clip(0)
    for detector, moved in zip(detectors, moves, strict=True):
        true = a.observe(features, detector.response(a.spatial))
        slopes, trust = _regression(detail(true, usable)[:, usable], details, usable, len(a.msi))
        if moved:
            wide = (spatial.rows.fwhm + spatial.columns.fwhm) / 2
            positions = flat(a.positions).T + detector.steps[:2]
            carry = _kriging(positions, a.valid.ravel(), places, wide + detector.steps[2], wide)
        else:
            carry = sparse.eye_array(a.valid.size, format="csr", dtype=np.float32)[nearest]
        lost = flat(nominal) - (carry @ flat(true).T).T
        lost *= abs(carry) @ trust.ravel() / abs(carry).sum(axis=1)
        carried = (carry @ flat(a.coefficients).T).T + mix(slopes, lost)
        change = carried - flat(a.coefficients)[:, nearest]
        image[np.flatnonzero(hsi.live)[detector.bands]] += mix(
            subspace.spectra[detector.bands] * signal, change
        )
    image[:, distances > _FARTHEST] = np.nan
    return replace(
        patch, padded_hsi=replace(target, image=image.reshape(target.image.shape)), resampling=None
    )


def _features(msi: Array) -> Array:
    """The bands, and the products of their leading components: slopes differ by land cover."""
    scaled = msi / (msi.std(axis=(1, 2), keepdims=True) + 1e-30)
    leading = Projection.learn(flat(scaled)[:, ::7])(scaled)[:3]
    first, second = np.tril_indices(len(leading))
    return np.concatenate([msi, leading[first] * leading[second]])


def _regression(msi: Array, hsi: Array, usable: Mask, bands: int) -> tuple[Array, Array]:
    """W from the details of the usable pixels, and an image of how far each can be trusted."""
    msi, hsi = msi.astype(np.float64), hsi.astype(np.float64)
    _, weights = robust_fit(hsi[: len(msi.T) // 8], msi[:bands], np.ones(len(msi.T)))
    trust = np.zeros(usable.shape, np.float32)
    trust[usable] = weights
    return robust_fit(msi, hsi, weights, rounds=1)[0], trust


def _kriging(
    positions: Array, valid: Mask, places: Array, fwhm: float, wanted: float
) -> sparse.csr_array:
    """T, from the valid ones of (pixels, 2) positions behind one blur, to places behind another."""
    known = np.flatnonzero(valid)
    count = min(_NEIGHBOURS, len(known))
    neighbours = known[
        cKDTree(positions[known], balanced_tree=False).query(places, list(range(1, count + 1)))[1]
    ]
    down, across = (positions[neighbours] - places[:, None]).astype(np.float32).transpose(2, 0, 1)
    between = (down[:, None] - down[..., None]) ** 2 + (across[:, None] - across[..., None]) ** 2
    system = _covariance(between, fwhm, fwhm) + np.float32(_NUGGET) * np.eye(
        count, dtype=np.float32
    )
    sides = np.stack([_covariance(down**2 + across**2, fwhm, wanted), np.ones_like(down)], axis=2)
    simple, level = np.linalg.solve(system, sides).transpose(2, 0, 1)
    weights = simple + level * ((1 - simple.sum(axis=1)) / level.sum(axis=1))[:, None]
    starts = np.arange(0, weights.size + 1, count)
    return sparse.csr_array(
        (weights.ravel(), neighbours.ravel(), starts), (len(places), len(valid))
    )


def _covariance(squares: Array, first: float, second: float) -> Array:
    """The covariance of two pixels with these FWHM, at these squared distances."""
    widths = _SCALES + np.float32((first**2 + second**2) / FWHM_PER_SIGMA**2)
    terms = zip(_SHARES * _SCALES / widths, widths, strict=True)
    return np.asarray(
        sum(height * np.exp((squares / (-2 * width)).clip(-30)) for height, width in terms)
    )
