"""The guide: a prior mean X0 = f(MSI), learned from the scene through the degradation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion.numerics.operators import across, add_mixed, blur, down, flat, mix
from fusion.numerics.statistics import fit_linear, subsample, with_constant
from fusion.numerics.threads import parallel_map
from fusion.regression.data import RegressionData, sharp_pixels
from fusion.regression.features import Features
from fusion.regression.fit import Regression, ResidualCovariance, regress
from fusion.regression.local import correct_locally
from fusion.types import Array

_DAMPING = 0.5
"""The deviation of the non-linear part's blur, in fine pixels, since edges mix linearly."""
_TRAINING_PIXELS = 4000
"""The number of fine pixels to which the features are adapted."""
_STRIDE = 7
"""Every so many fine pixels show how strong a feature is."""
_PIXELS_AT_ONCE = 4096
"""How many pixels' features are held at a time."""


@dataclass(frozen=True)
class Guide:
    """A kernel regression of the fine targets on the sharp image's `Features`.

        X0 = W [1, F(sharp)],   with W fitted by `regress` so that D X0 matches the coarse targets

    The features are computed on the fine grid and then degraded, so that a non-linear relation is
    learned at the scale at which it is applied.
    """

    features: Features
    linear: Regression
    """The affine function of the MSI's bands that is nearest to the fit."""
    nonlinear: Regression
    """What the fit on all the features adds to that."""

    @classmethod
    def learn(cls, examples: Sequence[RegressionData], rng: np.random.Generator) -> Self:
        """Adapt the features to the sharp images, and fit one W to all the examples."""
        pixels = sharp_pixels(examples)
        features = Features.learn(
            subsample(pixels, _TRAINING_PIXELS, rng), max(examples[0].sensor.ratio), rng
        )
        whitening, sizes = features.whitening()
        bands = len(pixels)

        def degrade(data: RegressionData) -> tuple[Array, Array]:
            """The degraded features, and a few fine ones."""
            p, q = data.sensor.degradation.p, data.sensor.degradation.q
            narrow, few = [], []
            for _, stack in _strips(features, data.sharp):
                narrow.append(across(stack, q))
                few.append(flat(stack)[:, ::_STRIDE].copy())
            degraded = down(p, np.concatenate(narrow, axis=1))
            return mix(whitening, degraded), np.hstack(few)

        degraded, few = zip(*parallel_map(degrade, examples), strict=True)
        fine = np.hstack(few)
        variances = mix(whitening, fine).var(axis=1)
        fit = regress(examples, degraded, sizes, variances)
        weights = np.column_stack([fit.weights[:, 0], fit.weights[:, 1:] @ whitening])

        predicted = replace(fit, weights=weights).predict(fine[:, None])[:, 0]
        # The first features are the principal components, which span the bands.
        linear = fit_linear(with_constant(fine[:bands]), predicted, np.ones(1))
        weights[:, : 1 + bands] -= linear
        return cls(features, replace(fit, weights=linear), replace(fit, weights=weights))

    @property
    def field(self) -> ResidualCovariance:
        """The covariance of what the non-linear fit leaves unexplained."""
        return self.nonlinear.field

    def __call__(self, data: RegressionData) -> Array:
        """Predict the fine (targets, rows, columns), damped at edges and corrected locally."""
        mean = np.empty((len(self.linear.weights), *data.sharp.shape[1:]), np.float32)
        for rows, stack in _strips(self.features, data.sharp):
            mean[:, rows] = self.nonlinear.predict(stack)
        mean, components = blur(mean, _DAMPING), self.features.components(data.sharp)
        add_mixed(mean, self.linear.weights, np.vstack([np.ones_like(mean[:1]), components]))
        correct_locally(mean, data, self.features.components, self.field)
        return mean


def _strips(features: Features, msi: Array) -> Iterator[tuple[slice, Array]]:
    """The features, a few rows at a time, since all at once would take much memory."""
    local = features.local(msi)
    step = max(_PIXELS_AT_ONCE // msi.shape[2], 1)
    for top in range(0, msi.shape[1], step):
        rows = slice(top, top + step)
        yield rows, features.stack(msi[:, rows], local[:, rows])
