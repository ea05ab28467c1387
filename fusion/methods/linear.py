"""The method `linear`: the closed form alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fusion.calibration.observation import Observation
from fusion.methods.closed_form import LinearSolver
from fusion.methods.pair import PairMethod
from fusion.types import Array


class Linear(PairMethod):
    """Regression on the MSI and kriging, in closed form. The fastest method."""

    name: Literal["linear"] = "linear"

    def learn_solver(
        self, sample: Sequence[Observation], rng: np.random.Generator, training: Array | None = None
    ) -> LinearSolver:
        """The closed form has no options."""
        return LinearSolver.learn(sample, rng)
