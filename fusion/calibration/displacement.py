"""Where each HSI pixel really looks: a smooth displacement, and a jitter of its own.

Relief, a rotation and a wrong pixel size are smooth. Gridding a swath by nearest neighbour moves
each pixel by itself. With m the blurred MSI and X the HSI's coefficients, both without their local
means, Gauss-Newton minimises

    sum_i w_i |m(i + smooth_i + jitter_i) - gain_i R X_i|^2 in the metric of C
        + |jitter|^2 / sigma^2 + the roughness of smooth and of gain.

R, the misfit's covariance C, sigma and Student's weights w are estimated anew in each round.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from fusion.calibration.agreement import clear_pixels
from fusion.calibration.alignment import Alignment, detail
from fusion.calibration.hsi import HsiModel
from fusion.calibration.lattice import Lattice
from fusion.calibration.noise import FAINTEST
from fusion.calibration.search import leading_components, local_shifts
from fusion.numerics.operators import blur, flat, mix
from fusion.numerics.robust import FREEDOM, least_trimmed_squares, student_weights
from fusion.numerics.smooth_fields import fit_smooth_fields
from fusion.numerics.statistics import fit_linear, inverse_root, with_constant
from fusion.types import Array

LEAST_PIXELS = 100
_ROUNDS = 10
_DOUBTS = (0.15, 0.1, 0.05)
"""How far off a new lattice may be in its first rounds, in its own pixels."""
_LATTICE_ROUNDS = (3, 6)
"""After so many rounds, a jitter is known well enough to look for its lattice."""

_COARSE_ROUNDS = (1.0, 1.0)
"""Blurs that widen the first rounds' reach, where the images start far apart."""
_FAR_APART = 0.1
"""The share of the MSI's detail that the HSI then leaves unexplained."""
_JITTERS = np.array([0, 0.02, 0.04, 0.07, 0.1, 0.14, 0.2, 0.29, 0.4], np.float32)
"""The candidates for sigma. Nearest-neighbour gridding gives 0.29."""
_LEAST_JITTER = 0.09
"""Any misfit grows with the contrast, and so passes for a smaller one. That only weighs pixels."""

_LEAST_EVIDENCE = 0.05
"""In nats for each pixel. Carrying the HSI costs more than a fainter displacement does."""
_SPARE_COMPONENTS = 8
"""The HSI's components that predict the MSI, beyond one for each of its bands."""
_CHANCE = 10
_SETTLED = 0.005


def fit_displacement(start: Alignment, hsi: HsiModel) -> Alignment:
    """The same images with the displacement that they show, which may be none."""
    if start.usable.sum() < LEAST_PIXELS:
        return start
    fit = _Fit(start)
    if not start.displaced and fit.unexplained() > _FAR_APART:
        if (moved_on := _by_blocks(start, hsi)) and (
            other := _Fit(moved_on)
        ).unexplained() < fit.unexplained():
            fit = other
        for scale in _COARSE_ROUNDS:
            fit.step(scale)
    for count in range(_ROUNDS):
        if count in _LATTICE_ROUNDS and fit.sigma > 2 * _LEAST_JITTER and not fit.lattice:
            fit = _on_lattice(fit)
        moved, evidence = fit.step(0)
        # The evidence grows as the fit closes in, so at first any that is beyond chance will do.
        needed = _CHANCE + _LEAST_EVIDENCE * start.usable.sum() * min(count / 3, 1)
        if not fit.lattice and evidence < needed:
            still, gain = 0 * start.smooth, fit.gain if fit.start is start else start.gain
            return replace(start, smooth=still, jitter=still, gain=gain)
        if moved < _SETTLED and (count > 2 or start.displaced):
            break
    return replace(
        fit.start, smooth=fit.fields[:2], jitter=fit.jitter, gain=fit.gain, lattice=fit.lattice
    )


def _by_blocks(start: Alignment, hsi: HsiModel) -> Alignment | None:
    """A start from the affine displacement that most of the patch's blocks agree on."""
    centres, shifts = local_shifts(*leading_components([start.patch], hsi))
    if not shifts.size:
        return None
    affine = np.pad(np.median(shifts, axis=1, keepdims=True), [(0, 0), (0, 2)])
    if len(shifts.T) >= 6:
        design = with_constant(centres)
        affine = least_trimmed_squares(
            design, shifts, [np.abs(shifts - affine[:, :1]).sum(axis=0)], 0.75
        )
    moved = replace(Alignment.of(start.patch, hsi, affine), reference=start.reference)
    return moved if moved.usable.sum() >= LEAST_PIXELS else None


def _on_lattice(fit: "_Fit") -> "_Fit":
    """The fit with its pixels on a swath's lattice, if one explains most of their jitter."""
    trial = copy(fit)
    trial.lattice = Lattice.find(fit.grid + fit.jitter, fit.known)
    for doubt in _DOUBTS if trial.lattice else ():
        trial.step(0, doubt)
        fit.step(0)
    return trial if trial.sigma < 0.6 * fit.sigma else fit


class _Fit:
    """The state of the iteration on one patch."""

    def __init__(self, start: Alignment) -> None:
        self.start, self.blurred = start, start.blurred(start.msi)
        self.fields = np.concatenate([start.smooth, start.gain[None] - 1])
        self.grid, self.jitter, self.lattice = np.mgrid[start.own], start.jitter, start.lattice
        self.expected = start.jitter if start.lattice else 0 * start.jitter
        self.known = np.zeros(start.own.shape)
        self.sigma = 0.0
        self.whitening: Array | None = None
        msi = start.read(self.blurred, start.smooth + start.jitter)
        hsi = start.hsi[: len(msi) + _SPARE_COMPONENTS]
        self.mask = clear_pixels(hsi, msi, start.usable)
        hsi, self.weights = hsi[: self.mask.sum() // 8], self.mask.astype(np.float32)
        self.hsi = detail(hsi, self.mask)
        self._msi: Array | None = detail(msi, self.mask)
        self.floor = np.diag((FAINTEST * msi[:, self.mask].std(axis=1) / 3) ** 2 + 1e-30)
        self.absorbed = np.zeros_like(self.floor)

    @property
    def msi(self) -> Array:
        """The MSI's detail where the pixels now look. A fit that ends has no need of it."""
        if self._msi is None:
            seen = self.start.read(self.blurred, self.fields[:2] + self.jitter)
            self._msi = detail(seen, self.mask)
        return self._msi

    @property
    def gain(self) -> Array:
        return np.asarray((1 + self.fields[2]).clip(0.3, 3))

    def unexplained(self) -> float:
        left = self._predicted(self.hsi, self.msi) - self.msi
        return float(
            np.median(
                (left**2 * self.weights).sum((1, 2))
                / ((self.msi**2 * self.weights).sum((1, 2)) + 1e-30)
            )
        )

    def step(self, scale: float, doubt: float = 0.03) -> tuple[float, float]:
        """One round: how far it moved the pixels, and the evidence for any displacement."""
        if self.lattice and self.whitening is not None:
            self._snap(self.lattice, self.whitening, doubt)
        before = self.fields[:2] + self.jitter
        positions = self.grid + before
        slopes = self.blurred.derivatives(positions, (1, 0), (0, 1))
        hsi, msi, used = self.hsi, self.msi, self.mask & self.start.inside(positions)
        if scale:
            hsi, msi, slopes = (blur(x * self.mask, scale) for x in (hsi, msi, slopes))
        predicted = self._predicted(hsi, msi)
        left, weights = predicted * self.gain - msi, self.weights * used
        covariance = flat(left * weights) @ flat(left).T / (weights.sum() + 1e-9)
        whitening = inverse_root(covariance + self.absorbed + self.floor)
        columns = np.array([mix(whitening, part) for part in (*slopes, -predicted)])
        total = mix(whitening, left) + (columns[:2] * (self.jitter - self.expected)[:, None]).sum(
            axis=0
        )

        jitter = _Jitter(columns[:2], total, weights, fixed=bool(scale))
        marginal, left = np.array([jitter.without(c) for c in columns]), jitter.without(total)
        self.weights = student_weights(left) * self.mask
        weighted = marginal * (self.weights * used / (1 + scale**2))
        precision = np.einsum("ibrc,jbrc->ijrc", weighted, marginal)
        rhs = (weighted * left).sum(axis=1) + (precision * self.fields).sum(axis=1)
        fields, evidence = fit_smooth_fields(precision, rhs, self.fields)
        total -= (columns * (fields - self.fields)[:, None]).sum(axis=0)
        self.sigma = float(jitter.sigma)
        real = bool(jitter.sigma > _LEAST_JITTER)
        self.fields, self.jitter = fields, self.expected + jitter.posterior(total) * (used & real)
        self.whitening, self.known = (
            whitening,
            used * np.exp(-2 * np.pi**2 * jitter.variances.mean(axis=0)),
        )
        root = np.linalg.inv(whitening)
        self.absorbed = root @ jitter.uncertainty(weights) @ root.T * real

        after = self.fields[:2] + self.jitter
        self._msi = None
        moved = np.sqrt(((after - before) ** 2 * weights).sum() / (weights.sum() + 1e-9))
        return float(moved), float(evidence[:2].sum()) + jitter.evidence * real

    def _snap(self, lattice: Lattice, whitening: Array, doubt: float) -> None:
        """Move each pixel to the likeliest of the swath's, and fit the lattice again."""
        smooth, (taken, costs) = self.fields[:2], lattice.candidates(self.grid, doubt)
        left = self._predicted(self.hsi, self.msi) * self.gain - self.msi
        wanted = left + self.blurred(self.grid + smooth + self.jitter)
        misfits = np.array(
            [
                (mix(whitening, wanted - self.blurred(lattice.points(t) + smooth)) ** 2).sum(axis=0)
                for t in taken
            ]
        )
        # The lattice's own error scales the misfit of every candidate.
        typical = np.median(misfits.min(axis=0)[self.mask]) / len(left)
        costs += (FREEDOM + len(left)) / 2 * np.log(FREEDOM * max(typical, 1) + misfits) * self.mask
        taken = np.take_along_axis(taken, costs.argmin(axis=0)[None, None], axis=0)[0]
        self.lattice = Lattice.fitted(self.grid, taken, self.mask)
        self.jitter = self.expected = (self.lattice.points(taken) - self.grid).astype(np.float32)
        self._msi = None
        self.absorbed = 0 * self.absorbed

    def _predicted(self, hsi: Array, msi: Array) -> Array:
        design, targets = flat(hsi).astype(np.float64), flat(msi / self.gain)
        return mix(fit_linear(design, targets, self.weights.ravel()), hsi)


class _Jitter:
    """Each pixel's 2 x 2 problem, along the two directions in which it is diagonal."""

    def __init__(self, slopes: Array, residual: Array, weights: Array, fixed: bool) -> None:
        down, across = slopes
        angle = np.arctan2(2 * (down * across).sum(axis=0), (down**2 - across**2).sum(axis=0)) / 2
        self.turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        self.slopes = (self.turn[:, :, None] * slopes).sum(axis=1)
        self.strengths = (self.slopes**2).sum(axis=1) + np.float32(1e-12)
        energies, evidence = self._along(residual) ** 2, []
        for sigma in _JITTERS[: 1 if fixed else None]:
            ratios = sigma**2 * self.strengths
            gains = energies * sigma**2 / (1 + ratios) * weights - np.log1p(ratios) * (weights > 0)
            evidence.append(float(gains.sum()) / 2)
        self.sigma, self.evidence = _JITTERS[np.argmax(evidence)], max(evidence)
        self.variances = self.sigma**2 / (1 + self.sigma**2 * self.strengths)

    def without(self, image: Array) -> Array:
        """Whitened once more, now against what the jitter could explain."""
        if not self.sigma:
            return image
        share = (1 - np.sqrt(self.variances) / self.sigma) / self.strengths
        return np.asarray(image - (self.slopes * (share * self._along(image))[:, None]).sum(axis=0))

    def posterior(self, residual: Array) -> Array:
        steps = self.variances * self._along(residual)
        return np.asarray((self.turn * steps[:, None]).sum(axis=0).clip(-0.75, 0.75))

    def uncertainty(self, weights: Array) -> Array:
        """The mean covariance of the misfit that fitting the jitter hides."""
        spread = self.slopes * np.sqrt(self.variances * (weights > 0))[:, None]
        return np.asarray(
            sum(flat(part) @ flat(part).T for part in spread) / (weights.sum() + 1e-9)
        )

    def _along(self, image: Array) -> Array:
        return np.asarray((self.slopes * image).sum(axis=1))
