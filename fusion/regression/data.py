"""What a regression learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import flat
from fusion.scene.patches import LEAST_COVERAGE, SensorPatch
from fusion.types import Array, Mask


@dataclass(frozen=True)
class RegressionData:
    """A sharp image, and the coarse targets that are to be predicted from it."""

    sharp: Array
    """The predictors on the fine grid, as (bands, rows, columns), with any holes filled."""
    sharp_valid: Mask
    sensor: SensorPatch
    """The coarse sensor, whose degradation D takes the fine grid to that of the targets."""
    targets: Array
    """The coarse image, as (targets, coarse rows, coarse columns), with unit noise variance."""
    valid: Mask
    """The coarse pixels at which the targets were measured."""

    @cached_property
    def trusted(self) -> Mask:
        """The valid targets that see little of any hole in the sharp image."""
        if self.sharp_valid.all():
            return self.valid
        coverage = self.sensor.degradation(self.sharp_valid.astype(np.float32))
        return np.asarray(self.valid & (coverage >= LEAST_COVERAGE))

    def residual(self, prediction: LowRankCube) -> Array:
        """What a prediction on the fine grid leaves of the targets."""
        return np.asarray(self.targets - self.sensor.observe(prediction))


def sharp_pixels(examples: Sequence[RegressionData]) -> Array:
    """Gather the valid pixels of every example's sharp image, as (bands, pixels)."""
    return np.hstack(
        [flat(one.sharp).compress(one.sharp_valid.ravel(), axis=1) for one in examples]
    )
