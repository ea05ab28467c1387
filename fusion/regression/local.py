"""A correction to a prior mean that varies from place to place.

Around each coarse pixel, the detail of what the mean leaves is regressed on that of the sharp
image. This fits what the learning sample never held, and what one function cannot tell apart.
"""

import numpy as np

from fusion.numerics.gaps import fill_smoothly
from fusion.numerics.least_squares import windowed_least_squares
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import flat
from fusion.regression.data import RegressionData
from fusion.regression.fit import ResidualCovariance
from fusion.types import Array

_FEATURES = 7
_COMPONENTS = 4
_WINDOW = 1.8
"""The deviation of the Gaussian window, in coarse pixels."""
_PRIOR = 0.7
"""The variance that the correction is expected to explain, over that of the residual."""


def corrected_locally(
    mean: LowRankCube, components: Array, data: RegressionData, field: ResidualCovariance
) -> LowRankCube:
    """Add to `mean` the windowed regression on the sharp image's principal `components`."""
    sensor, axes, features = data.sensor, field.axes[:, :_COMPONENTS], components[:_FEATURES]
    residual = field.along(data.residual(mean), sensor)[:_COMPONENTS]
    coarse = fill_smoothly(np.concatenate([sensor.degradation(features), residual]), data.trusted)
    spectrum = sensor.kriging.spectrum
    noise = (field.nugget / field.tau)[:_COMPONENTS].astype(np.float32)
    detail = sensor.kriging.filter(coarse, 1 / np.sqrt(spectrum + noise[0])) * data.trusted
    x = detail[: len(features)]

    ridge = (flat(x) ** 2).sum() / max(data.trusted.sum(), 1) / _PRIOR + 1e-20
    ridge = ridge * np.eye(len(x), dtype=np.float32)
    slopes = windowed_least_squares(x[:, None] * detail, _WINDOW, ridge)
    # A component that is mostly noise has little to correct.
    signal = (spectrum / (spectrum + noise[:, None, None])).mean(axis=(1, 2))
    correction = np.einsum("fkrc,frc->krc", sensor.cubic(slopes), features)
    return mean + LowRankCube(axes * signal, correction)
