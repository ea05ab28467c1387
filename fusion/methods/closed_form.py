"""The closed form: regress the HSI on the MSI, and krige what is left.

With H the HSI's (dimension, rows, columns) coefficients, M the denoised MSI and D the degradation,

    X = W M + K D' (D K D' + I / tau)^-1 (H - D W M).

W and tau maximise the marginal likelihood of H. This is regression kriging, as Wang, Shi, Atkinson
and Zhao (2015) use it for downscaling.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusion.calibration.observation import Observation
from fusion.methods.solution import Convergence, Solution
from fusion.regression.affine import Affine
from fusion.regression.baseline import Baseline
from fusion.types import Array


def learn_baseline(sample: Sequence[Observation]) -> Baseline:
    """Learn what a regression falls back to, from the detail of the MSI as it was delivered."""
    calibration = sample[0].calibration
    passed = np.prod([(axis.taps**2).sum() for axis in calibration.spatial])
    # Noise, of the MSI or of the HSI carried through the response, is no disagreement.
    bands = zip(calibration.delivered.bands, passed * calibration.msi.variance, strict=True)
    shares = [
        max(b.misfit**2 - b.row @ b.row - noise, 0) / (b.spread**2 + 1e-30) for b, noise in bands
    ]
    examples = [observation.data for observation in sample]
    return Baseline.learn(examples, sample[0].subspace, float(np.sqrt(np.median(shares))))


@dataclass(frozen=True)
class LinearSolver:
    """The `Solver` of `linear`, and the start or the yardstick of other methods."""

    mean: Affine
    baseline: Baseline

    @classmethod
    def learn(cls, sample: Sequence[Observation], rng: np.random.Generator) -> "LinearSolver":
        """Fit the regression, and the covariance of what it leaves."""
        examples = [observation.data for observation in sample]
        return cls(Affine.learn(examples, rng), learn_baseline(sample))

    def coefficients(self, observation: Observation) -> Array:
        """X on the fine grid, as (dimension, rows, columns)."""
        return self.mean.field.correct(self.mean(observation.data), observation.data)

    def __call__(self, observation: Observation) -> Solution:
        """Fuse one calibrated tile."""
        cube = observation.subspace.cube(self.coefficients(observation))
        cube = self.baseline.blend(cube, observation.data)
        return Solution(cube, Convergence(fallback=self.baseline.share))
