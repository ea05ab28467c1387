"""Subspace plug-and-play ADMM with scene-adapted priors.

The priors act on U, where X = X0 + S U. X0 is the guide's mean, or zero without it, and S S' is
the covariance of the HSI's detail that X0 leaves, so that no weight needs tuning. ADMM
then minimises, over the (dimension, rows, columns) image U,

    1/2 |H - D X|^2 + 1/2 |M - R X|^2 + sum_k phi_k(U) + psi(X),

where each phi_k is the function whose proximal map is a denoiser with frozen weights (Teodoro,
Bioucas-Dias and Figueiredo, 2017), and psi penalises negative reflectance. The guide is the MSI's
whole contribution, so with it the term in M is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from fusion.calibration.observation import Observation
from fusion.methods.base import Components
from fusion.methods.closed_form import LinearSolver, learn_baseline
from fusion.methods.msi_residual import MsiResidual
from fusion.methods.pair import PairMethod
from fusion.methods.solution import Convergence, Solution
from fusion.numerics.admm import DataTerms, Denoiser, admm
from fusion.numerics.kriging import residual_kernel
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import add_mixed, mix
from fusion.priors.bounds import LowerBounds
from fusion.priors.dictionary import DictionaryPrior
from fusion.priors.mixture import Count
from fusion.priors.spatial import SpatialPrior, imitation, leading_axis
from fusion.priors.spectral import SpectralPrior
from fusion.priors.stencil import SIDE
from fusion.regression.affine import Affine
from fusion.regression.baseline import Baseline
from fusion.regression.data import RegressionData
from fusion.regression.fit import Predictor, ResidualCovariance, regress
from fusion.regression.guide import Guide
from fusion.scene.scene import Scene
from fusion.types import Array

PriorName = Literal["spatial", "spectral", "dictionary"]

_STRENGTH = 1.0
"""The denoisers' noise variance, 1 / rho, relative to the variance within a patch of U."""
_REFINED = 3
"""With the guide, the priors on patches act on so many components of U. More gain nothing."""
_FLOP_PER_VALUE = 500
"""Of one iteration, for each value of U."""


class Pnp(PairMethod):
    """Plug-and-play ADMM with priors learned from the scene. The most accurate method."""

    name: Literal["pnp"] = "pnp"
    priors: list[PriorName] = Field(default=["spatial"], min_length=1)
    """The denoisers to plug in."""
    guide: bool = True
    """Learn a prior mean from the MSI. Without it, only the denoisers act."""
    components: Components = 8
    """The size of each prior's Gaussian mixture. With `auto`, model selection sizes every
    mixture."""
    iterations: int = Field(default=2, ge=1, le=200)

    @property
    def msi_components(self) -> Count:
        """A full mixture denoises the MSI, since the guide would amplify its noise."""
        return "auto" if self.components == "auto" else 24

    @property
    def sharpener(self) -> type[Predictor]:
        """Coarser MSI bands are predicted as the HSI is."""
        return Guide if self.guide else Affine

    @property
    def takes_training(self) -> bool:
        """Only the priors on patches learn from another image."""
        return set(self.priors) != {"spectral"}

    def extra_flop(self, scene: Scene, shape: tuple[int, int]) -> float:
        """That of the further iterations."""
        further = self.iterations - Pnp().iterations
        components = self._refined or self.most_terms(shape)
        return further * _FLOP_PER_VALUE * components * shape[0] * shape[1]

    @property
    def _refined(self) -> int | None:
        return _REFINED if self.guide and "spectral" not in self.priors else None

    def learn_solver(
        self, sample: Sequence[Observation], rng: np.random.Generator, training: Array | None = None
    ) -> "PnpSolver":
        """Learn the prior mean, the covariance of what it leaves, and each prior."""
        examples = [observation.data for observation in sample]
        start = Guide.learn(examples, rng) if self.guide else LinearSolver.learn(sample, rng)
        if isinstance(start, Guide):
            field, baseline = start.field, learn_baseline(sample)
        else:
            baseline = start.baseline
            field = regress(examples, [observation.hsi[:0] for observation in sample], []).field
        axis = leading_axis([(observation.msi, observation.msi_valid) for observation in sample])
        bands = [(mix(axis, observation.msi), observation.msi_valid) for observation in sample]
        if training is not None:
            bands = [imitation(training, bands, rng)]
        spatial = spectral = None
        dictionary = DictionaryPrior.learn(bands, rng) if "dictionary" in self.priors else None
        if "spatial" in self.priors:
            spatial = SpatialPrior.learn(bands, self.components, rng)
        if "spectral" in self.priors:
            mean = start if isinstance(start, Guide) else _no_mean
            left = [data.residual(mean(data))[:, data.valid] for data in examples]
            spectra = mix(np.linalg.inv(field.root), np.hstack(left))
            spectral = SpectralPrior.learn(spectra, self.components, rng)
        residual = MsiResidual.learn(sample[0].calibration, 1 - baseline.share)
        refined = self._refined
        priors = spatial, dictionary, spectral
        return PnpSolver(start, field, baseline, axis, *priors, residual, refined, self.iterations)


@dataclass(frozen=True)
class PnpSolver:
    """The `Solver` of `pnp`."""

    start: Guide | LinearSolver
    field: ResidualCovariance
    baseline: Baseline
    axis: Array
    """The combination of MSI bands whose patches freeze the priors on patches."""
    spatial: SpatialPrior | None
    dictionary: DictionaryPrior | None
    spectral: SpectralPrior | None
    msi_residual: MsiResidual
    refined: int | None
    """How many leading components ADMM works on, if not all."""
    iterations: int

    def __call__(self, observation: Observation) -> Solution:
        """Krige what the prior mean leaves, and refine that by ADMM."""
        field, data, axes = self.field, observation.data, self.field.axes[:, : self.refined]
        if isinstance(self.start, Guide):
            mean = self.start(data)
            coefficients = field.correct(mean, data)
        else:
            mean, coefficients = _no_mean(data), self.start.coefficients(observation)
        # ADMM works along the axes, and on the leading ones alone.
        leading = LowRankCube(axes, mix(axes.T @ mean.spectra, mean.coefficients))
        hsi = field.along(data.residual(leading), data.sensor)[: self.refined]
        start = mix(axes.T, coefficients) - leading.coefficients
        start /= np.sqrt(field.tau[: self.refined, None, None]).astype(np.float32)
        solution, change = self._admm(observation, hsi, coefficients, start)
        add_mixed(coefficients, field.root[:, : self.refined], solution - start)
        cube = self.baseline.blend(observation.subspace.cube(coefficients), observation.data)
        cube += self.msi_residual(observation, coefficients)
        convergence = Convergence(
            iterations=self.iterations,
            residual=change,
            components=len(self.spatial.mixture.weights) if self.spatial else None,
            fallback=self.baseline.share,
        )
        return Solution(cube, convergence)

    def _admm(
        self, observation: Observation, hsi: Array, coefficients: Array, start: Array
    ) -> tuple[Array, float]:
        """Freeze the priors on this tile, and iterate from `start`, the U of these coefficients."""
        field, sensor, leading = self.field, observation.sensor, slice(self.refined)
        root, whitening = field.root[:, leading], np.diag(field.nugget[leading] ** -0.5)
        # The guide has used the MSI, which must not count twice.
        bands = slice(0 if isinstance(self.start, Guide) else None)
        trust = (1 / np.sqrt(observation.msi_variance[bands])).astype(np.float32)
        terms = DataTerms(
            sensor.degradation,
            hsi=(
                whitening * np.sqrt(field.tau[leading]),
                mix(whitening, hsi),
                observation.hsi_valid,
            ),
            msi=(
                trust[:, None] * observation.response[bands] @ root,
                trust[:, None, None] * observation.msi[bands],
                observation.msi_valid,
            ),
        )
        noise_variance = _STRENGTH * _patch_variance(sensor.ratio)
        band, on_patches = mix(self.axis, observation.msi), (self.spatial, self.dictionary)
        denoisers: list[Denoiser] = [prior.freeze(band, _STRENGTH) for prior in on_patches if prior]
        if self.spectral:
            denoisers.append(self.spectral.freeze(start, noise_variance))
        rho = 1 / noise_variance
        bounds = LowerBounds.of(observation, coefficients, start, root, rho * len(denoisers))
        return admm(terms, denoisers, start, rho, self.iterations, bounds)


def _no_mean(data: RegressionData) -> LowRankCube:
    return LowRankCube(np.zeros((len(data.targets), 0)), data.sharp[:0])


def _patch_variance(ratio: tuple[float, float]) -> float:
    """Of U about a patch's mean, under the kriging kernel that S was fitted with."""
    rows, columns = (residual_kernel(SIDE, pixel) for pixel in ratio)
    return float(rows[0, 0] * columns[0, 0] - rows.mean() * columns.mean())
