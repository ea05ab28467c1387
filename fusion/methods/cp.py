"""Coupled CP factorisation: a CP model of each tile, fitted to both images.

STEREO (Kanatsoulis, Fu, Sidiropoulos and Ma, 2018) updates the factors A, B and C in turn, to

    minimise |HSI - [[P A, Q B, C]]|^2 + lambda |MSI - [[A, B, R C]]|^2.

P and Q degrade the rows and the columns, and R the bands. Each factor is (size, rank).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field

from fusion.calibration.calibrate import Calibration
from fusion.calibration.observation import Observation
from fusion.methods.base import Model
from fusion.methods.closed_form import LinearSolver
from fusion.methods.pair import PairMethod
from fusion.methods.solution import Convergence, Solution, Solver
from fusion.numerics.gaps import complete_pixels, fill_gaps
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import mix
from fusion.scene.scene import Scene
from fusion.tensor.als import best_als, with_spectra
from fusion.tensor.factors import Fit
from fusion.tensor.stereo import Coupling, paper_estimator, stereo
from fusion.types import Array

_RANK_PER_SIDE = 2.1
"""The default rank is no low one: a tile keeps nearly all of its linear solution's detail."""
_START_SWEEPS, _RELAXATION = 4, 1.5
_START_DIMENSIONS = 12
"""The leading coefficients, from which the start takes its spatial factors."""
_BALANCE = 0.15
"""Coefficients are divided by this power of their variance, so that weak ones get some rank."""
_RIDGE = 10.0
"""Relative to the precision of the linear solution's least certain component."""
_LEAST_SWEEP_FLOP = 1e7
"""What the calls of a sweep are worth, however small the tile."""


class Cp(PairMethod):
    """Coupled CP tensor factorisation (STEREO)."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: Literal["cp"] = "cp"
    estimator: Literal["anchored", "paper"] = "anchored"
    """`anchored` works on the subspace, from and near the linear solution. `paper` is STEREO
    unchanged: on all the bands, from uncoupled fits, with no ridge."""
    rank: int | None = Field(default=None, ge=1, le=512)
    """The rank of each tile's model. By default it follows from the tile's size."""
    weight: float | None = Field(default=None, ge=1e-9, le=1e9, alias="lambda")
    """The weight of the MSI's squared error against the HSI's. By default, the HSI's noise
    variance over the MSI's."""
    sweeps: int | None = Field(default=None, ge=1, le=5000)
    """The most coupled sweeps: by default 1, or 100 for the paper's estimator."""
    tolerance: float = Field(default=1e-6, ge=0)
    """Stop when a sweep lowers the cost by less than this share."""
    restarts: int | None = Field(default=None, ge=1, le=100)
    """Random starts of the uncoupled fit: by default 1, or 5 for the paper's estimator."""

    tile_side: ClassVar[int] = 160

    @property
    def adapts_to_land_cover(self) -> bool:
        """A blend of several clusters' models would be no CP model."""
        return False

    def extra_flop(self, scene: Scene, shape: tuple[int, int]) -> float:
        """That of the rank, the sweeps and the restarts, if no fit stops early."""
        usual = self.model_copy(update={"rank": None, "sweeps": None, "restarts": None})
        return self._flop(scene, shape) - usual._flop(scene, shape)

    def most_terms(self, shape: tuple[int, int]) -> int:
        """The paper's estimator keeps an image for each rank, and the anchored one for the mean."""
        return self._rank(shape) if self.estimator == "paper" else super().most_terms(shape) + 1

    def _rank(self, shape: tuple[int, int]) -> int:
        if self.estimator == "paper":
            return self.rank or min(shape) // 2
        return self.rank or round(_RANK_PER_SIDE * math.sqrt(math.prod(shape)))

    def _effort(self) -> tuple[int, int]:
        sweeps, restarts = (100, 5) if self.estimator == "paper" else (1, 1)
        return self.sweeps or sweeps, self.restarts or restarts

    def _flop(self, scene: Scene, shape: tuple[int, int]) -> float:
        """A sweep contracts its images twice, and decomposes three matrices of the rank's size."""
        (sweeps, restarts), rank = self._effort(), self._rank(shape)

        def sweep(bands: float, per_cube: int) -> float:
            return 4 * bands * math.prod(shape) * rank + per_cube * rank**3 + _LEAST_SWEEP_FLOP

        if self.estimator == "paper":
            bands = scene.msi_band_count + len(scene.hsi_bands) / scene.hsi.pixel_size**2
            start = sweeps * sweep(scene.msi_band_count, 2)
        else:
            bands = scene.msi_band_count + self.most_terms(shape)
            start = _START_SWEEPS * sweep(_START_DIMENSIONS, 2)
        return restarts * start + sweeps * sweep(bands, 45)

    def resolved(self, model: Model) -> Self:
        """With the weight, the sweeps and the restarts filled in too."""
        assert model.calibration
        return super().resolved(model)._with_defaults(model.calibration)

    def _with_defaults(self, calibration: Calibration) -> Self:
        sweeps, restarts = self._effort()
        defaults = {
            "weight": self.weight or _noise_ratio(calibration),
            "sweeps": sweeps,
            "restarts": restarts,
        }
        return self.model_copy(update=defaults)

    def learn_solver(
        self, sample: Sequence[Observation], rng: np.random.Generator, training: Array | None = None
    ) -> Solver:
        """Only the anchor is learned; each tile's factors are its own."""
        own = self._with_defaults(sample[0].calibration)
        assert own.weight and own.sweeps and own.restarts
        seed = int(rng.integers(2**32))
        paper = PaperSolver(own.rank, own.weight, own.sweeps, own.tolerance, own.restarts, seed)
        if self.estimator == "paper":
            return paper
        return AnchoredSolver(paper, LinearSolver.learn(sample, rng))


@dataclass(frozen=True)
class PaperSolver:
    """The maximum-likelihood estimator, on the images in their physical units."""

    rank: int | None
    weight: float
    sweeps: int
    tolerance: float
    restarts: int
    seed: int

    def __call__(self, observation: Observation) -> Solution:
        """Fit one tile from the best of several uncoupled starts."""
        calibration, degradation = observation.calibration, observation.sensor.degradation
        hsi = observation.sensor.image[calibration.hsi.live]
        response, bias = calibration.physical_response(stated=True)
        msi = (
            observation.msi * calibration.msi.noise[:, None, None]
            + calibration.msi.spectral.offset
            - bias
        )
        # Past a quarter of the HSI's pixels, the spectra are barely determined.
        rank = self.rank or max(
            1, min(min(msi.shape[1:]) // 2, int(observation.hsi_valid.sum()) // 4)
        )
        fit = paper_estimator(
            fill_gaps(hsi).astype(np.float64),
            msi.astype(np.float64),
            Coupling(degradation.p, degradation.q, response),
            self.weight,
            rank,
            self.restarts,
            np.random.default_rng(self.seed),
            self.sweeps,
            self.tolerance,
            (complete_pixels(hsi), observation.msi_valid),
        )
        a, b, c = (factor.astype(np.float32) for factor in fit.factors)
        return _solution(LowRankCube(c, a.T[:, :, None] * b.T[:, None]), fit, rank, bounded=False)


@dataclass(frozen=True)
class AnchoredSolver:
    """STEREO on the subspace, with a ridge towards the linear solution.

    The ridge is one more fully sharp image to fit, so its bands join the MSI's.
    """

    options: PaperSolver
    linear: LinearSolver

    def __call__(self, observation: Observation) -> Solution:
        """Fit one tile, from a CP model of its linear solution."""
        options, subspace, degradation = (
            self.options,
            observation.subspace,
            observation.sensor.degradation,
        )
        # The mean is modelled too, so that a stated rank is the result's own. Its part outside
        # the subspace is one more, constant, coefficient.
        mean = subspace.mean / subspace.noise
        inside = subspace.basis.T @ mean
        scales = np.append((subspace.variances / subspace.variances[0]) ** _BALANCE, 1)
        outside = np.linalg.norm(mean - subspace.basis @ inside) + 1e-9
        spectra = np.column_stack(
            [subspace.spectra, (subspace.mean - subspace.spectra @ inside) / outside]
        )
        lift = np.column_stack([np.append(inside, outside), np.eye(len(scales))[:, :-1]])
        hsi, anchor = (
            mix(lift, subspace.cube(x).coefficients)
            for x in (observation.hsi, self.linear.coefficients(observation))
        )

        rows, columns = anchor.shape[1:]
        rank = options.rank or round(_RANK_PER_SIDE * math.sqrt(rows * columns))
        rank = min(rank, len(anchor) * min(rows, columns))
        leading = mix(np.diag(1 / scales)[:_START_DIMENSIONS], anchor)
        rng = np.random.default_rng(options.seed)
        spatial = best_als(
            leading, rank, options.restarts, rng, _START_SWEEPS, 0, _RELAXATION
        ).factors
        start = with_spectra(anchor, spatial)

        trust = np.sqrt(
            options.weight / _noise_ratio(observation.calibration) / observation.msi_variance
        )
        response = np.pad(trust[:, None] * observation.response, [(0, 0), (0, 1)])
        msi = mix(
            np.diag(trust), observation.denoised + (observation.response @ inside)[:, None, None]
        )
        ridge = np.diag(np.sqrt(_RIDGE / self.linear.mean.field.tau[0]) / scales)
        fit = stereo(
            hsi,
            np.concatenate([msi.astype(np.float32), mix(ridge, anchor)]),
            Coupling(degradation.p, degradation.q, np.vstack([response, ridge]).astype(np.float32)),
            1.0,
            start,
            options.sweeps,
            options.tolerance,
            (observation.hsi_valid, np.ones_like(observation.msi_valid)),
        )
        cube = LowRankCube(spectra.astype(np.float32), fit.factors.tensor())
        return _solution(cube, fit, rank, bounded=not options.rank)


def _noise_ratio(calibration: Calibration) -> float:
    return float(np.mean(calibration.hsi.subspace.noise**2) / np.mean(calibration.msi.noise**2))


def _solution(cube: LowRankCube, fit: Fit, rank: int, *, bounded: bool) -> Solution:
    convergence = Convergence(iterations=fit.sweeps, residual=fit.change, rank=rank)
    return Solution(cube, convergence, bounded)
