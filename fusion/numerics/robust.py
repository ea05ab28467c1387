"""Linear fits that a minority of outliers does not move. Samples are (variables, observations)."""

from collections.abc import Callable, Iterable

import numpy as np

from fusion.numerics.statistics import fit_linear
from fusion.types import Array

Reweigh = Callable[[Array, Array], Array]

_SIGMA_PER_MEDIAN = 1.4826
FREEDOM = 4
"""The degrees of freedom of Student's distribution."""


def robust_scale(residuals: Array) -> Array:
    """The standard deviation along the last axis, whatever a minority of outliers does."""
    # A vectorised sort is several times faster than `median`.
    sizes, count = np.sort(np.abs(residuals)), residuals.shape[-1]
    median = (sizes[..., (count - 1) // 2] + sizes[..., count // 2]) / 2
    return np.asarray(_SIGMA_PER_MEDIAN * median + 1e-20)


def inlier_scale(residuals: Array, weights: Array) -> Array:
    """The robust scale of the observations that have counted most so far."""
    return robust_scale(residuals.compress(weights >= 0.5 * weights.max(), axis=-1))


def inlier_weights(residuals: Array, previous: Array) -> Array:
    """For each observation: near one in the bulk, and falling fast past five deviations."""
    size = ((residuals / inlier_scale(residuals, previous)[:, None]) ** 2).mean(axis=0)
    return np.asarray(1 / (1 + (size / 25) ** 2))


def robust_fit(
    design: Array,
    targets: Array,
    weights: Array,
    rounds: int = 3,
    reweigh: Reweigh = inlier_weights,
) -> tuple[Array, Array]:
    """M in targets = M design, and each observation's weight, by reweighted least squares.

    Each round fits under the last weights, and `reweigh(residuals, weights)` gives the next.
    """
    for _ in range(rounds):
        fit = fit_linear(design, targets, weights)
        weights = reweigh(targets - fit @ design, weights)
    return fit, weights


def least_trimmed_squares(
    design: Array, targets: Array, starts: Iterable[Array], share: float
) -> Array:
    """The M that fits some `share` of the observations best (Rousseeuw and Van Driessen, 2006).

    Each start orders the observations, and the first fit is to the lowest.
    """

    def quantile(values: Array) -> float:
        return float(np.sort(values)[int(share * (len(values) - 1))])

    def lowest(order: Array) -> Array:
        return np.asarray(order <= quantile(order))

    def cost(fit: Array) -> float:
        return quantile(((targets - fit @ design) ** 2).sum(axis=0))

    def trim(residuals: Array, _: Array) -> Array:
        return lowest((residuals**2).sum(axis=0))

    return min((robust_fit(design, targets, lowest(o), 4, trim)[0] for o in starts), key=cost)


def student_weights(whitened: Array) -> Array:
    """Each observation's weight under Student's distribution, from residuals of unit covariance."""
    return np.asarray((FREEDOM + len(whitened)) / (FREEDOM + (whitened**2).sum(axis=0)))
