"""Regression of a coarse image on fine features, through the degradation.

Each component of the target is X = W F + r, where r is the Gaussian field of
`fusion.numerics.kriging`. In the eigenbasis of D K D' the residual is white, so the fit is driven
by fine detail. Every variance is chosen by marginal likelihood (MacKay's updates), one for each
group of features.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from fusion.numerics.gaps import fill_smoothly
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import add_mixed, flat, mix
from fusion.numerics.statistics import inverse_cholesky, principal_axes
from fusion.regression.data import RegressionData
from fusion.scene.patches import SensorPatch
from fusion.types import Array

logger = logging.getLogger(__name__)

_BINS = 16
"""The number of bins, even in the logarithm, into which the eigenvalues of D K D' are pooled."""
_TAUS = np.logspace(-2, 10, 73)
"""The residual variances among which the likeliest is sought, over that of the noise."""
_UPDATES = 4
"""The number of MacKay's updates of the groups' variances."""
_BLURRED_AWAY = 2e-4
"""An eigenvalue of D K D' this small takes a blur more than about 1.3 coarse pixels wide."""
_SHRINK = 0.2
"""The factor on the likeliest prior variance of each group after the first."""
_FINE_PER_COARSE = 5.0
"""The most variance that a residual can have before the blur, over what it has after."""
_MOST_SHARE = 1.5
"""The most fine-scale variance that a later group may add, over what the first one leaves."""
_MOST_DEVIATIONS = 8
"""The largest residual that is kriged."""
_JUDGED = 3
"""The number of leading components on which the later groups are judged."""


@dataclass(frozen=True)
class ResidualCovariance:
    """The residual's covariance: independent fields along `axes`, each with the variance tau."""

    axes: Array
    tau: Array
    nugget: Array
    """Each one's white variance at the coarse scale. It is the noise's, one, unless the coarse
    image holds detail that its blur cannot explain, which must not be sharpened."""

    @property
    def root(self) -> Array:
        """A square root of the covariance of one pixel."""
        return np.asarray(self.axes * np.sqrt(self.tau))

    def along(self, residual: Array, sensor: SensorPatch) -> Array:
        """Turn a coarse residual to the axes, and cap what no Gaussian field would give.

        A cloud that only the HSI saw would be smeared far. Restoration puts it back in its place.
        """
        deviations = np.sqrt(self.tau * sensor.kriging.spectrum.mean() + self.nugget)
        limits = (_MOST_DEVIATIONS * deviations).astype(np.float32)[:, None, None]
        return np.asarray(mix(self.axes.T, residual).clip(-limits, limits))

    def correct(self, prediction: LowRankCube, data: RegressionData) -> Array:
        """A fine prediction, plus the posterior mean of its error given the coarse targets."""
        kriging, residual = data.sensor.kriging, self.along(data.residual(prediction), data.sensor)
        weights = kriging.weights(residual, self.tau / self.nugget, data.valid)
        # Turning back from the axes is far cheaper on the coarse grid.
        image = kriging.expand(mix(self.axes, weights))
        add_mixed(image, prediction.spectra, prediction.coefficients)
        return image


class Predictor(Protocol):
    """A learned function from a sharp image to the fine targets, with its residual's covariance."""

    @classmethod
    def learn(cls, examples: Sequence[RegressionData], rng: np.random.Generator) -> Self:
        """Fit one function to all the examples."""
        ...

    @property
    def field(self) -> ResidualCovariance:
        """The covariance of what the function leaves unexplained."""
        ...

    def __call__(self, data: RegressionData) -> LowRankCube:
        """Predict the fine targets, before the residual is kriged."""
        ...


@dataclass(frozen=True)
class Regression:
    """A fitted X = W [1, F] + r: the weights W, and the covariance of r."""

    weights: Array
    """W, as (targets, 1 + features). The first column is the constant."""
    field: ResidualCovariance

    def predict(self, features: Array) -> LowRankCube:
        """The targets that go with (features, rows, columns)."""
        ones = np.ones((1, *features.shape[1:]), np.float32)
        return LowRankCube(self.weights, np.concatenate([ones, features]))


def regress(
    examples: Sequence[RegressionData],
    features: Sequence[Array],
    sizes: Sequence[int],
    fine_variances: Array | None = None,
) -> Regression:
    """Fit each example's targets to its degraded features, in groups of these sizes.

    The axes are the principal directions of what the first group leaves. Along each of them, with y
    the targets and G = [1, D F], the weights w minimise

        (y - G w)' (tau D K D' + nugget I)^-1 (y - G w) + sum_g |w_g|^2 / variance_g.

    The update is variance_g <- |w_g|^2 / gamma_g, where gamma_g counts the weights of group g that
    the data determine (MacKay, 1992, "Bayesian interpolation"). It alternates with a search for tau
    and the nugget. Each of `features` is (sum(sizes), coarse rows, coarse columns).

    The later groups need each feature's `fine_variances`. Marginal likelihood overfits them, since
    a feature that is faint after the blur is strong before it, so their priors are held down.
    What they add to the fit on the first group is then scaled by `_held_out_share`.
    """
    moments = _Moments.of(examples, features)
    groups = np.repeat(np.arange(len(sizes) + 1), [1, *sizes])
    count, base = len(groups), int((groups < 2).sum())
    identity = np.eye(len(moments.grams[0]))

    gram = moments.weighted(1 / (moments.spectrum + moments.spectrum[len(moments.spectrum) // 10]))
    left = identity[count:].copy()
    left[:, :base] = -np.linalg.lstsq(gram[:base, :base], gram[:base, count:], rcond=1e-12)[0].T
    axes = principal_axes(left @ gram @ left.T)[1]

    strengths: Array = np.zeros(len(sizes) + 1)
    if fine_variances is not None:
        strengths = np.bincount(groups[1:], fine_variances)
    starts = axes.T @ left
    share = _held_out_share(moments, starts[:_JUDGED], groups, strengths) if count > base else 1.0
    fits = (_fit_component(moments, start, groups, strengths, share) for start in starts)
    weights, tau, nugget = map(np.array, zip(*fits, strict=True))
    return Regression(axes @ weights, ResidualCovariance(axes, tau, nugget))


@dataclass(frozen=True)
class _Moments:
    """Gram matrices of [1, features, targets], one for each band of the spectrum of D K D'."""

    grams: Array
    spectrum: Array
    """Each band's mean eigenvalue. They rise, so the finest detail comes first."""
    counts: Array

    @classmethod
    def of(cls, examples: Sequence[RegressionData], features: Sequence[Array]) -> Self:
        rotated = []
        for data, degraded in zip(examples, features, strict=True):
            ones = np.ones_like(data.targets[:1])
            stack = np.concatenate([ones, degraded, data.targets])
            # A hole's features and targets are interpolated alike, which keeps their relation.
            rotated.append(flat(data.sensor.kriging.rotate(fill_smoothly(stack, data.trusted))))
        spectrum = np.concatenate([data.sensor.kriging.spectrum.ravel() for data in examples])
        levels = np.log(spectrum / spectrum.min())
        bins = (levels * _BINS / (levels.max() + 1e-3)).astype(int)
        members = [bins == index for index in np.unique(bins)]
        samples = np.hstack(rotated)
        parts = (samples.compress(member, axis=1).astype(np.float64) for member in members)
        return cls(
            np.array([part @ part.T for part in parts]),
            np.array([spectrum[member].mean() for member in members], np.float64),
            np.array([member.sum() for member in members]),
        )

    def __getitem__(self, bands: slice) -> "_Moments":
        return _Moments(self.grams[bands], self.spectrum[bands], self.counts[bands])

    @cached_property
    def total(self) -> Array:
        return np.asarray(self.grams.sum(axis=0))

    def weighted(self, weights: Array) -> Array:
        return np.tensordot(weights, self.grams, 1)

    def likeliest(self, combination: Array, fitted: float = 0) -> tuple[float, float]:
        """tau and the nugget of the residual that is this combination of the variables."""
        energies = (
            flat(self.grams)
            @ np.outer(combination, combination).ravel()
            / max(1 - fitted / self.counts.sum(), 0.1)
        )
        shapes = _TAUS[:, None] * self.spectrum + 1
        levels = (self.counts * np.log(shapes)).sum(axis=1)
        scaled, count = (energies / shapes).sum(axis=1), self.counts.sum()
        nuggets = (scaled / count).clip(1)
        plain, free = levels + scaled, levels + scaled / nuggets + count * np.log(nuggets)
        # Only where the blur leaves no signal can a white level be told from fine detail.
        if self.spectrum[0] > _BLURRED_AWAY or plain.min() - free.min() < 20:
            return float(_TAUS[plain.argmin()]), 1.0
        best = free.argmin()
        return float(_TAUS[best] * nuggets[best]), float(nuggets[best])


def _held_out_share(moments: _Moments, starts: Array, groups: Array, strengths: Array) -> float:
    """How much of what the later groups add still holds for finer detail than they learned from.

    The finer half of the targets' detail is held out, and both fits are made on the rest. The
    share, from zero to one, is that of their blend with the least error on what was held out.
    """
    split = int(np.searchsorted(moments.counts.cumsum(), moments.counts.sum() / 2)) + 1
    if split >= len(moments.counts):
        return 1.0
    held, kept, count = moments[:split], moments[split:], len(groups)
    needed = offered = 1e-30
    for start in starts:
        weights, tau, nugget = _fit_component(kept, start, groups, strengths, 1.0)
        gram = kept.weighted(1 / (tau * kept.spectrum + nugget))[:count]
        plain = _first_group_alone(gram[:, :count], gram[:, count:] @ start[count:], groups)
        gram = held.weighted(tau / (tau * held.spectrum + nugget))[:count]
        added = weights - plain
        needed += added @ gram @ np.append(-plain, start[count:])
        offered += added @ gram[:, :count] @ added
    logger.debug("Held-out detail bears out %.2f of the non-linear fit", needed / offered)
    return float(np.clip(needed / offered, 0, 1))


def _fit_component(
    moments: _Moments, start: Array, groups: Array, strengths: Array, share: float
) -> tuple[Array, float, float]:
    """The weights, tau and nugget of the component whose first residual is `start`."""
    count = len(groups)
    axis, (tau, nugget) = start[count:], moments.likeliest(start)
    total = moments.total
    energy = axis @ total[count:, count:] @ axis
    variances = 0.1 * (energy + 1e-9) / (np.bincount(groups, np.diag(total)[:count]) + 1e-9)
    left = min(tau, _FINE_PER_COARSE * (start @ total @ start) / moments.counts.sum())
    ceiling = _MOST_SHARE * left / (strengths[2:] + 1e-20)
    for update in range(_UPDATES):
        if update % 2 == 0:
            gram = moments.weighted(1 / (tau * moments.spectrum + nugget))
            gram, rhs = gram[:count, :count], gram[:count, count:] @ axis
        variances[0] = 1e6 / gram[0, 0]  # the constant is free
        # The posterior's covariance is root root'.
        root = inverse_cholesky(_regularised(gram, variances[groups]))
        weights, spreads = root @ (root.T @ rhs), np.vecdot(root, root)
        determined = np.bincount(groups, 1 - spreads / variances[groups]).clip(1e-9)
        variances[1:] = (np.bincount(groups, weights**2) / determined).clip(1e-20)[1:]
        if update % 2:
            tau, nugget = moments.likeliest(np.append(-weights, axis), determined.sum())
    variances[2:] = np.minimum(_SHRINK * variances[2:], ceiling)
    weights = np.linalg.solve(_regularised(gram, variances[groups]), rhs)
    if share < 1:
        plain = _first_group_alone(gram, rhs, groups)
        weights = plain + share * (weights - plain)
    return weights, *moments.likeliest(np.append(-weights, axis))


def _first_group_alone(gram: Array, rhs: Array, groups: Array) -> Array:
    first, weights = groups < 2, np.zeros(len(groups))
    weights[first] = np.linalg.lstsq(gram[np.ix_(first, first)], rhs[first], rcond=1e-12)[0]
    return weights


def _regularised(gram: Array, variances: Array) -> Array:
    return np.asarray(gram + np.diag(1 / variances + 1e-12 * np.diag(gram)))
