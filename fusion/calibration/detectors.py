"""Spectrometers of one HSI that lie a little apart, or differ in sharpness.

The HSI's detail is regressed on the MSI's. Where a run of bands has a shift or a blur of its own,
what is left of it follows the MSI's gradient or curvature. The band at which that steps is found by
generalised least squares across all the bands, in which neighbouring bands, being nearly alike,
measure each other. The runs are split until no step is left, and Gauss-Newton fits each one.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fusion.calibration.alignment import Alignment
from fusion.calibration.hsi import HsiModel
from fusion.calibration.misfit import Misfit
from fusion.calibration.registration import adjusted
from fusion.numerics.sampling import FWHM_PER_SIGMA, SpatialResponse
from fusion.numerics.statistics import covariance, fit_linear
from fusion.types import Array

_MOST_DETECTORS = 4
_LEAST_BANDS = 4
_LEAST_EVIDENCE = 0.1
"""For a step, in nats for each pixel."""
_LEAST_STEP = 0.04
"""In HSI pixels. Carrying a detector costs more than a smaller one does."""
_STEPS = 5
_STEP_PRECISION = 4.0
"""That of a prior of half an HSI pixel on each step."""
_BAND_PRIOR = 0.1
"""The deviation of an MSI band's own shift or blur, in HSI pixels."""


@dataclass(frozen=True)
class Detector:
    """A run of bands, and how it differs from the detector that the result is aligned with."""

    bands: Array
    """Their places among the live bands."""
    steps: Array
    """In HSI pixels: the shift of the rows and the columns, then what their FWHM adds."""

    @classmethod
    def whole(cls, hsi: HsiModel) -> "Detector":
        """The only detector of an HSI."""
        return cls(np.arange(len(hsi.order)), np.zeros(4))

    def components(self, hsi: HsiModel) -> Array:
        """The matrix from the HSI's coefficients to the principal components of these bands."""
        subspace = hsi.subspace
        spread = np.sqrt(subspace.variances)
        _, values, axes = np.linalg.svd(subspace.basis[self.bands] * spread, full_matrices=False)
        return np.asarray((values[:, None] * axes / spread)[: max((values > 1).sum(), 1)])

    def response(self, spatial: SpatialResponse) -> SpatialResponse:
        """This detector's spatial response, given that of the reference."""
        return adjusted(spatial, self.steps.tolist()) if self.steps.any() else spatial


def find_detectors(misfit: Misfit, hsi: HsiModel, spatial: SpatialResponse) -> tuple[Detector, ...]:
    """One detector with every band, unless the sample shows several.

    The first is the one that explains the MSI best, and the others are carried onto it.
    """
    count = len(hsi.order)
    whole = (Detector.whole(hsi),)
    if count < 2 * _LEAST_BANDS or len(misfit.weights) < 200:
        return whole
    fit, edges, steps = _Fit(misfit, hsi, spatial), [0, count], np.zeros((1, 4))
    gram, score = fit.linearised(edges, steps)
    while len(steps) < _MOST_DETECTORS and (
        edge := _best_split(gram, score, edges, len(misfit.weights))
    ):
        if not _best_split(*fit.plain, edges, len(misfit.weights)):
            break
        run = int(np.searchsorted(edges, edge))
        more, tried = sorted([*edges, edge]), np.insert(steps, run, steps[run - 1], axis=0)
        for _ in range(_STEPS):
            tried = tried + (update := _update(gram, score, more))
            gram, score = fit.linearised(more, tried)
            if np.abs(update).max() < _LEAST_STEP / 4:
                break
        if np.abs(np.diff(tried, axis=0)[:, :3] / [1, 1, 2]).max(axis=1).min() < _LEAST_STEP:
            break
        edges, steps = more, tried
    if len(steps) == 1:
        return whole
    detectors = [
        Detector(hsi.order[a:b], step) for (a, b), step in zip(pairwise(edges), steps, strict=True)
    ]
    msi = misfit.msi(spatial)[0] * fit.root

    def unexplained(detector: Detector) -> float:
        design = detector.components(hsi) @ fit.details * fit.root
        return float(
            np.linalg.slogdet(covariance(msi - fit_linear(design, msi, np.ones(1)) @ design))[1]
        )

    detectors.sort(key=unexplained)
    return tuple(Detector(one.bands, one.steps - detectors[0].steps) for one in detectors)


class _Fit:
    """The normal equations of a shift and a blur for every band, in order of wavelength."""

    def __init__(self, misfit: Misfit, hsi: HsiModel, spatial: SpatialResponse) -> None:
        self.misfit, self.spatial, self.basis = misfit, spatial, hsi.subspace.basis[hsi.order]
        self.details = details = misfit.details(lambda a: a.coefficients).astype(np.float64)
        self.root = np.sqrt(
            misfit.weights / (1 + (details**2).mean(axis=0) / (details**2).mean() / 4)
        )

    def linearised(self, edges: list[int], steps: Array) -> tuple[Array, Array]:
        """The Gram matrix as (3, 3, bands, bands), and the right side as (3, bands)."""
        sampled = np.array([self._msi(adjusted(self.spatial, step.tolist())) for step in steps])
        # Only inner products matter, and a few rotated samples have those of all the pixels.
        stack = np.vstack([self.details, sampled.reshape(-1, len(self.root))]) * self.root
        details, rest = np.split(np.transpose(np.linalg.qr(stack.T, "r")), [len(self.details)])
        sampled = rest.reshape(*sampled.shape[:-1], -1)
        left, slopes, weights_of_runs = [], [], []
        for (start, stop), (msi, *changes) in zip(pairwise(edges), sampled, strict=True):
            weights = fit_linear(msi, bands := self.basis[start:stop] @ details, np.ones(1))
            changes = np.concatenate(changes)
            changes -= fit_linear(msi, changes, np.ones(1)) @ msi
            weights_of_runs.append(weights)
            left.append(bands - weights @ msi)
            slopes.append(weights @ changes.reshape(3, *msi.shape))
        residual, jacobian = np.concatenate(left), np.concatenate(slopes, axis=1)
        noise = np.mean(self.root**2)
        precision = np.linalg.inv(
            residual @ residual.T / len(self.root)
            + noise * (np.eye(len(residual)) - 0.9 * self.basis @ self.basis.T)
        )
        products = jacobian[:, None] @ jacobian.transpose(0, 2, 1)
        gram, score = products * precision, (jacobian * (precision @ residual)).sum(axis=2)

        # The MSI's bands may lie apart too. Their own parameters are marginalised out.
        weights, count = np.concatenate(weights_of_runs), len(msi)
        pulled = np.tile(precision @ weights, 3)
        own = (
            changes @ changes.T * np.tile(weights.T @ pulled, (3, 1))
            + np.eye(3 * count) / _BAND_PRIOR**2
        )
        cross = (jacobian @ changes.T * pulled).reshape(-1, 3 * count)
        solved = np.linalg.solve(
            own, np.column_stack([cross.T, (residual @ changes.T * pulled).sum(axis=0)])
        )
        shared = (cross @ solved[:, :-1]).reshape(3, len(residual), 3, -1).transpose(0, 2, 1, 3)
        self.plain = gram, score
        return gram - shared, score - (cross @ solved[:, -1]).reshape(score.shape)

    def _msi(self, spatial: SpatialResponse) -> Array:
        """The MSI's detail, and its derivatives by each shift and by the FWHM."""

        def sampled(a: Alignment) -> Array:
            blurred = a.blurred(a.msi, spatial)
            down, across, *bends = blurred.derivatives(a.positions, (1, 0), (0, 1), (2, 0), (0, 2))
            wider = (
                sum(b * axis.fwhm for b, axis in zip(bends, spatial, strict=True))
                / FWHM_PER_SIGMA**2
            )
            return np.asarray(
                np.array([a.read(blurred, a.smooth + a.jitter), down, across, wider]) / a.gain
            )

        return self.misfit.details(sampled).astype(np.float64)


def _update(gram: Array, score: Array, edges: list[int]) -> Array:
    """The step of the parameters that each run of bands shares."""
    starts = edges[:-1]
    gram = np.add.reduceat(np.add.reduceat(gram, starts, axis=2), starts, axis=3)
    rhs = np.add.reduceat(score, starts, axis=1).T.ravel()
    system = gram.transpose(2, 0, 3, 1).reshape(len(rhs), -1) + _STEP_PRECISION * np.eye(len(rhs))
    return np.asarray(np.linalg.solve(system, rhs).reshape(-1, 3)[:, [0, 1, 2, 2]].clip(-0.5, 0.5))


def _best_split(gram: Array, score: Array, edges: list[int], pixels: int) -> int | None:
    sums = np.pad(gram.cumsum(axis=2).cumsum(axis=3), [(0, 0), (0, 0), (1, 0), (1, 0)])
    scores = np.pad(score.cumsum(axis=1), [(0, 0), (1, 0)])

    def evidence(ends: Array) -> Array:
        """For each row of (splits, edges)."""
        blocks = np.diff(np.diff(sums[:, :, ends[:, :, None], ends[:, None]], axis=3), axis=4)
        rhs = np.diff(scores[:, ends]).transpose(1, 2, 0).reshape(len(ends), -1, 1)
        systems = blocks.transpose(2, 3, 0, 4, 1).reshape(len(ends), rhs.shape[1], -1)
        steps = np.linalg.solve(systems + _STEP_PRECISION * np.eye(rhs.shape[1]), rhs)
        return np.asarray((rhs * steps).sum(axis=(1, 2)) / 2)

    bands = np.arange(edges[-1])
    free = bands[np.abs(bands[:, None] - edges).min(axis=1) >= _LEAST_BANDS]
    if not len(free):
        return None
    splits = np.sort(np.column_stack([np.tile(edges, (len(free), 1)), free]))
    gains = evidence(splits) - evidence(np.array([edges]))
    return int(free[gains.argmax()]) if gains.max() > _LEAST_EVIDENCE * pixels + 20 else None
