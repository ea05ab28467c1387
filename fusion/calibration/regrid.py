"""Carrying the HSI from where its pixels really look onto a regular grid with one blur.

The separable solvers need such a grid. A sensor's pixels are aliased, so no interpolation T gives
what it would have seen elsewhere. But the sharp MSI can be sampled both ways, and a regression W
takes what T loses of it to the HSI's coefficients X:

    X' = T X + W (nominal MSI - T true MSI).

T is ordinary kriging from the pixels around, so it also serves for copies, gaps and another blur.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from fusion.calibration.alignment import Alignment, detail
from fusion.calibration.detectors import Detector
from fusion.calibration.hsi import HsiModel
from fusion.numerics.least_squares import solve_each
from fusion.numerics.operators import Degradation, flat, mix
from fusion.numerics.robust import robust_fit
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.regression.features import Projection
from fusion.scene.patches import PairPatch
from fusion.types import Array, Mask

_NEIGHBOURS = np.array([p for p in np.ndindex(4, 4) if set(p) - {0, 3}]).T - 1
"""The twelve pixels around a place, from the one above and left of it."""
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
    places = flat(np.mgrid[target.own]) + centre[:, None]
    around, offsets = _around(a, places)
    squares = (offsets**2).sum(axis=0)
    nearest = np.take_along_axis(around, squares.argmin(axis=0)[None], axis=0)[0]
    image = flat(a.patch.padded_hsi.cut(a.own).image).take(nearest, axis=1)
    own = flat(a.coefficients).take(nearest, axis=1)
    details = detail(a.coefficients, usable)[:, usable]
    # A component that is mostly noise stays with its pixel, so that the noise stays white.
    signal = (1 - 1 / (details**2).mean(axis=1)).clip(0)
    for detector, moved in zip(detectors, moves, strict=True):
        true = a.observe(features, detector.response(a.spatial))
        slopes, trust = _regression(detail(true, usable)[:, usable], details, usable, len(a.msi))
        if moved:
            wide = (spatial.rows.fwhm + spatial.columns.fwhm) / 2
            neighbours = _around(a, places - detector.steps[:2, None], instead=nearest)
            carry = _kriging(*neighbours, a.valid.size, wide + detector.steps[2], wide)
        else:
            carry = sparse.eye_array(a.valid.size, format="csr", dtype=np.float32)[nearest]
        lost = flat(nominal) - (carry @ flat(true).T).T
        sizes = abs(carry)
        lost *= sizes @ trust.ravel() / sizes.sum(axis=1)
        change = (carry @ flat(a.coefficients).T).T + mix(slopes, lost) - own
        bands = np.flatnonzero(hsi.live)[detector.bands]
        image[bands] += mix(subspace.spectra[detector.bands] * signal, change)
    image[:, squares.min(axis=0) > _FARTHEST**2] = np.nan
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


def _around(a: Alignment, places: Array, instead: Array | None = None) -> tuple[Array, Array]:
    """The (neighbours, places) pixels around (2, places), and how far they look from each.

    Where one has no data, the place's pixel `instead` counts once more.
    """
    corner = np.reshape(a.own.corner, (2, 1))

    def pixels(at: Array) -> Array:
        return np.asarray(np.ravel_multi_index(tuple(at.astype(np.intp)), a.own.shape, mode="clip"))

    at = places - corner
    for _ in range(3):  # this inverts the displacement, as far as it is smooth
        at = places - corner - flat(a.smooth).take(pixels(at + 0.5), axis=1)
    found = pixels(np.floor(at)[:, None] + _NEIGHBOURS[..., None])
    if instead is not None and not a.valid.all():
        found = np.where(a.valid.ravel()[found], found, instead)
    return found, (flat(a.positions).take(found, axis=1) - places[:, None]).astype(np.float32)


def _kriging(
    neighbours: Array, offsets: Array, pixels: int, fwhm: float, wanted: float
) -> sparse.csr_array:
    """T, from the neighbours of each place, behind one blur, to the places, behind another."""
    count, places = neighbours.shape
    systems = np.ones((count, count + 2, places), np.float32)
    for row, (down, across) in enumerate(offsets.swapaxes(0, 1)):
        squares = (offsets[0, row:] - down) ** 2 + (offsets[1, row:] - across) ** 2
        systems[row, row:count] = _covariance(squares, fwhm, fwhm)
        systems[row, row] += _NUGGET
    systems[:, count] = _covariance((offsets**2).sum(axis=0), fwhm, wanted)
    simple, level = solve_each(systems).swapaxes(0, 1)
    weights = simple + level * ((1 - simple.sum(axis=0)) / level.sum(axis=0))
    starts = np.arange(0, weights.size + 1, count)
    return sparse.csr_array((weights.T.ravel(), neighbours.T.ravel(), starts), (places, pixels))


def _covariance(squares: Array, first: float, second: float) -> Array:
    """The covariance of two pixels with these FWHM, at these squared distances."""
    widths = _SCALES + np.float32((first**2 + second**2) / FWHM_PER_SIGMA**2)
    terms = zip(_SHARES * _SCALES / widths, widths, strict=True)
    return np.asarray(
        sum(height * np.exp((squares / (-2 * width)).clip(-30)) for height, width in terms)
    )
