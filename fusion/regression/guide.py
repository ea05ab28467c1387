"""The guide: a prior mean X0 = f(MSI), learned from the scene through the degradation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import across, blur, down, flat, mix
from fusion.numerics.statistics import (
    covariance,
    fit_linear,
    principal_axes,
    subsample,
    with_constant,
)
from fusion.numerics.threads import parallel_map
from fusion.regression.data import RegressionData, sharp_pixels
from fusion.regression.features import Features
from fusion.regression.fit import Regression, ResidualCovariance, regress
from fusion.regression.local import corrected_locally
from fusion.types import Array

_DAMPING = 0.5
"""The deviation of the non-linear part's blur, in fine pixels, since edges mix linearly."""
_RANK = 12
"""The number of directions that the non-linear part keeps. More add nothing."""
_TRAINING_PIXELS = 4000
"""The number of fine pixels to which the features are adapted."""
_STRIDE, _ENOUGH_PIXELS = 7, 5000
"""Every so many fine pixels show how strong a feature is, or fewer in a large sample."""


@dataclass(frozen=True)
class Guide:
    """A kernel regression of the fine targets on the sharp image's `Features`.

        X0 = W [1, F(sharp)],   with W fitted by `regress` so that D X0 matches the coarse targets

    The features are computed on the fine grid and then degraded, so that a non-linear relation is
    learned at the scale at which it is applied.
    """

    features: Features
    nonlinear: Regression
    """What the fit adds to its nearest affine function, along that addition's principal axes."""
    mixing: Array
    """Takes [1, the sharp image's components, that addition] to the targets."""

    @classmethod
    def learn(cls, examples: Sequence[RegressionData], rng: np.random.Generator) -> Self:
        """Adapt the features to the sharp images, and fit one W to all the examples."""
        pixels = sharp_pixels(examples)
        features = Features.learn(
            subsample(pixels, _TRAINING_PIXELS, rng), max(examples[0].sensor.ratio), rng
        )
        whitening, sizes = features.whitening()
        bands, stride = len(pixels), max(_STRIDE, pixels.shape[1] // _ENOUGH_PIXELS)

        def degrade(data: RegressionData) -> tuple[Array, Array]:
            """The degraded features, and a few fine ones."""
            p, q = data.sensor.degradation.p, data.sensor.degradation.q
            narrow, few = [], []
            for _, stack in features.strips(data.sharp):
                narrow.append(across(stack, q))
                few.append(flat(stack)[:, ::stride].copy())
            degraded = down(p, np.concatenate(narrow, axis=1))
            return mix(whitening, degraded), np.hstack(few)

        degraded, few = zip(*parallel_map(degrade, examples), strict=True)
        fine = np.hstack(few)
        variances = mix(whitening, fine).var(axis=1)
        fit = regress(examples, degraded, sizes, variances)
        weights = np.column_stack([fit.weights[:, 0], fit.weights[:, 1:] @ whitening])

        predicted = mix(weights[:, 1:], fine) + weights[:, :1]
        # The first features are the principal components, which span the bands.
        linear = fit_linear(design := with_constant(fine[:bands]), predicted, np.ones(1))
        weights[:, : 1 + bands] -= linear
        axes = principal_axes(covariance(predicted - linear @ design))[1][:, :_RANK]
        return cls(features, replace(fit, weights=axes.T @ weights), np.hstack([linear, axes]))

    @property
    def field(self) -> ResidualCovariance:
        """The covariance of what the non-linear fit leaves unexplained."""
        return self.nonlinear.field

    def __call__(self, data: RegressionData) -> LowRankCube:
        """Predict the fine targets, damped at edges and corrected locally."""
        weights = self.nonlinear.weights.astype(np.float32)
        added = np.empty((len(weights), *data.sharp.shape[1:]), np.float32)
        for rows, strip in self.features.strips(data.sharp):
            np.matmul(weights[:, 1:], flat(strip), out=flat(added[:, rows]))
        added += weights[:, :1, None]
        components = self.features.components(data.sharp)
        terms = np.concatenate([np.ones_like(added[:1]), components, blur(added, _DAMPING)])
        return corrected_locally(LowRankCube(self.mixing, terms), components, data, self.field)
