"""The plainest prior mean: an affine function of the sharp image's bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fusion.numerics.low_rank import LowRankCube
from fusion.regression.data import RegressionData, sharp_pixels
from fusion.regression.features import Projection
from fusion.regression.fit import Regression, ResidualCovariance, regress
from fusion.regression.local import corrected_locally


@dataclass(frozen=True)
class Affine:
    """The prior mean X0 = W [1, principal components of the sharp image], with W from `regress`."""

    components: Projection
    regression: Regression

    @classmethod
    def learn(cls, examples: Sequence[RegressionData], rng: np.random.Generator) -> Self:
        """Fit W through each example's degradation. Nothing is random, so `rng` is not used."""
        components = Projection.learn(sharp_pixels(examples))
        features = [components(data.sensor.degradation(data.sharp)) for data in examples]
        return cls(components, regress(examples, features, [len(components.matrix)]))

    @property
    def field(self) -> ResidualCovariance:
        """The covariance of what the fit leaves unexplained."""
        return self.regression.field

    def __call__(self, data: RegressionData) -> LowRankCube:
        """Predict the fine targets, with the slopes corrected locally."""
        components = self.components(data.sharp)
        return corrected_locally(self.regression.predict(components), components, data, self.field)
