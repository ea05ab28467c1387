"""What the methods that fuse a pair share: the sample, its calibration, and land cover."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fusion.calibration.alignment import MARGIN
from fusion.calibration.calibrate import Calibration, calibrate
from fusion.calibration.change import disagreement_at
from fusion.calibration.hsi import HsiModel
from fusion.calibration.land_cover import LandCoverClusters, find_clusters
from fusion.calibration.observation import Observation, Observer
from fusion.calibration.registration import stated_response
from fusion.calibration.search import RADIUS
from fusion.methods.base import BaseMethod, invalid
from fusion.methods.cluster_models import ClusteredSolver, Learner
from fusion.methods.cluster_trial import clusters_help
from fusion.methods.solution import Estimate, Solver
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.threads import parallel_map
from fusion.numerics.windows import Window
from fusion.priors.mixture import Count
from fusion.quality.restoration import noise_levels, restored
from fusion.quality.uncertainty import Uncertainty
from fusion.regression.affine import Affine
from fusion.regression.fit import Predictor
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.scene.sample import draw_sample
from fusion.scene.scene import Scene
from fusion.scene.training import read_training
from fusion.types import Array, Mask

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairModel:
    """The `Model` of a pair: the observer calibrates a tile, and the solver fuses it."""

    observer: Observer
    solver: Solver
    levels: Array
    """The noise's variance at each scale of the restoration."""
    uncertainty: Uncertainty

    @property
    def margin(self) -> int:
        """The whole radius of the search, if the sample was displaced."""
        return RADIUS if self.calibration.displaced else MARGIN

    @property
    def calibration(self) -> Calibration:
        """How the two sensors relate."""
        return self.observer.calibration

    @property
    def hsi(self) -> HsiModel:
        """The HSI's live bands, noise and subspace."""
        return self.calibration.hsi

    @property
    def spatial(self) -> SpatialResponse:
        """The HSI's calibrated shift and blur."""
        return self.calibration.spatial

    def covered(self, present: Mask) -> Mask:
        """No HSI pixel is made up from the MSI alone."""
        return present

    def solve(self, scene: Scene, padded_hsi: SensorPatch) -> Estimate:
        """Read the MSI under a patch of the HSI, and fuse the two."""
        delivered = scene.patch(padded_hsi)
        corrected = self.calibration.correct(delivered)
        patch, residual = corrected.patch, corrected.patch.hsi.nearest(corrected.disagreement[None])
        solution = self.solver(observation := self.observer(patch))
        variance = self.uncertainty(solution.cube, observation, corrected)
        if solution.bounded or scene.exact:
            levels = None if scene.exact else self.levels
            cube = restored(
                solution.cube, patch.hsi, self.hsi, levels, solution.convergence.fallback
            )
            solution = replace(solution, cube=cube, bounded=not scene.exact)
        if share := solution.convergence.fallback:  # the brightness is still used
            residual = np.maximum(residual, disagreement_at(1 - share / 2))
        msi = delivered.msi[0].image[self.calibration.live_msi[0]]
        return Estimate(
            solution, patch.padded_hsi, residual, variance, corrected.sizes, msi, patch=patch
        )


class PairMethod(BaseMethod):
    """A method that sharpens an HSI with an MSI. It only has to learn a solver."""

    name: str

    @property
    def msi_components(self) -> Count:
        """The size of the mixture that denoises the MSI; one makes it a Wiener filter."""
        return 1

    @property
    def sharpener(self) -> type[Predictor]:
        """What brings coarser MSI bands to the fine grid."""
        return Affine

    @property
    def adapts_to_land_cover(self) -> bool:
        """Whether unlike stretches of land cover may each have a model of their own."""
        return True

    @property
    def takes_training(self) -> bool:
        """Whether the solver can learn from a training raster."""
        return False

    @abstractmethod
    def learn_solver(
        self, sample: Sequence[Observation], rng: np.random.Generator, training: Array | None = None
    ) -> Solver:
        """Learn from calibrated patches of the scene."""

    def check(self, scene: Scene) -> None:
        """Refuse a job without an MSI, or with a training raster that would go unused."""
        if not scene.msi:
            raise invalid(f"the method {self.name} needs an MSI; send one, or choose denoise")
        if scene.training and not self.takes_training:
            raise invalid(
                "only denoise, and pnp's spatial and dictionary priors, learn from a training "
                "raster; leave it out, or choose one of them"
            )

    def learn(
        self,
        scene: Scene,
        output: Window,
        rng: np.random.Generator,
        spatial: SpatialResponse | None = None,
    ) -> tuple[PairModel, list[PairPatch]]:
        """Calibrate a sample, and learn from it. A known `spatial` response is not estimated."""
        start = spatial or stated_response(scene.nominal_response, scene.hsi_spec)
        patches = draw_sample(scene, output, start, margin=RADIUS)
        training = read_training(scene.training) if scene.training else None
        calibration, patches = calibrate(
            scene, patches, partial(self._learn_hsi, scene, rng=rng), spatial
        )

        learner = Learner(
            scene.msi_spec,
            self.subspace,
            self.dimension,
            partial(
                Observer.learn, rng=rng, components=self.msi_components, sharpener=self.sharpener
            ),
            partial(self.learn_solver, rng=rng, training=training),
            rng,
        )
        observer, sample = learner.observer(patches, calibration)
        live, subspace = calibration.hsi.live, calibration.hsi.subspace
        levels = noise_levels([patch.hsi.image[live] for patch in patches[:4]], subspace)
        logger.debug("The subspace has %d dimensions", subspace.dimension)
        clusters = _clusters(patches, calibration) if self.adapts_to_land_cover else None
        solver: Solver
        if clusters and clusters_help(clusters, patches, calibration, learner):
            more = draw_sample(scene, output, calibration.spatial, RADIUS, len(clusters))
            more = parallel_map(lambda patch: calibration.correct(patch).patch, more)
            # The clusters have observers of their own, so the scene's can be the plainest.
            observer, parts = Observer.learn(more, calibration, rng)
            solver = ClusteredSolver.learn(_clusters(more, calibration) or clusters, parts, learner)
        else:
            solver = learner.solver(sample)
        model = PairModel(observer, solver, levels, Uncertainty.learn(sample))
        return model, [observation.patch for observation in sample]


def _clusters(patches: list[PairPatch], calibration: Calibration) -> LandCoverClusters | None:
    return find_clusters([calibration.hsi.project(patch.hsi.image) for patch in patches])
