"""Learning each cluster as a scene of its own, and joining their results along the borders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from fusion.calibration.calibrate import Calibration
from fusion.calibration.land_cover import NO_CLUSTER, LandCoverClusters
from fusion.calibration.msi import learn_msi
from fusion.calibration.observation import Observation, Observer
from fusion.methods.solution import Convergence, Solution, Solver
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import blur, flat
from fusion.numerics.statistics import subsample
from fusion.numerics.subspace import SubspaceRule
from fusion.numerics.windows import Window
from fusion.priors.mixture import Mixture, fit_mixture
from fusion.scene.patches import LEAST_COVERAGE, PairPatch, SensorPatch
from fusion.sensors.spec import MsiSpec
from fusion.types import Array, Mask

_COLOURS = 8
_LEAST_SHARE = 0.02
_LEAST_PIXELS = 16


@dataclass(frozen=True)
class Learner:
    """How each cluster's model is learned."""

    spec: MsiSpec
    subspace: SubspaceRule
    dimension: int | None
    observer: Callable[[Sequence[PairPatch], Calibration], tuple[Observer, list[Observation]]]
    solver: Callable[[Sequence[Observation]], Solver]
    rng: np.random.Generator


@dataclass(frozen=True)
class ClusterModel:
    """The model of one cluster of land cover."""

    observer: Observer
    solver: Solver
    colours: Mixture
    """A mixture on the cluster's MSI pixels, as the whole scene's observer sees them."""

    @classmethod
    def learn(
        cls,
        sample: Sequence[tuple[Observation, Mask]],
        learner: Learner,
    ) -> "ClusterModel":
        """From observations of the whole scene, each with the HSI pixels of the cluster."""
        calibration = sample[0][0].calibration
        # The MSI is kept one HSI pixel further, since the outermost ones see that ground too.
        patches = [
            _only(
                observation,
                pixels,
                observation.sensor.nearest(ndimage.binary_dilation(pixels, np.ones((3, 3)))),
            )
            for observation, pixels in sample
        ]
        spectra = np.hstack([observation.sensor.image[:, pixels] for observation, pixels in sample])
        hsi = calibration.hsi.refitted(spectra, learner.subspace, learner.dimension)
        msi = learn_msi(
            patches, hsi, calibration.msi.response, calibration.msi.indexes, learner.spec
        )
        calibration = replace(calibration, hsi=hsi, msi=msi)
        observer, own = learner.observer(patches, calibration)
        colours = np.hstack(
            [
                observation.msi[:, observation.sensor.nearest(pixels)]
                for observation, pixels in sample
            ]
        )
        mixture = fit_mixture(subsample(colours, 4000, learner.rng), _COLOURS, learner.rng)
        return cls(observer, learner.solver(own), mixture)


@dataclass(frozen=True)
class ClusteredSolver:
    """A `Solver` that hands each cluster's pixels to that cluster's model."""

    clusters: LandCoverClusters
    models: tuple[ClusterModel, ...]

    @classmethod
    def learn(
        cls,
        clusters: LandCoverClusters,
        sample: Sequence[Observation],
        learner: Learner,
    ) -> "ClusteredSolver":
        """Learn a model for each cluster that the sample holds enough of."""
        labels = [clusters.label(observation.hsi, observation.hsi_valid) for observation in sample]
        parts = [
            [
                (observation, pixels)
                for observation, label in zip(sample, labels, strict=True)
                if (pixels := (label == cluster) & observation.data.trusted).sum() >= _LEAST_PIXELS
            ]
            for cluster in range(len(clusters))
        ]
        kept = [cluster for cluster, part in enumerate(parts) if part]
        models = tuple(ClusterModel.learn(parts[cluster], learner) for cluster in kept)
        return cls(LandCoverClusters(clusters.roots[kept], clusters.levels[kept]), models)

    def __call__(self, observation: Observation) -> Solution:
        """Solve each cluster in the tile, and blend them along their borders."""
        labels = self.clusters.label(observation.hsi, observation.hsi_valid)
        present = np.unique(labels[observation.hsi_valid & (labels != NO_CLUSTER)])
        if len(present) < 2:
            model = self.models[present[0] if len(present) else 0]
            return model.solver(model.observer(observation.patch))

        cubes, endings = [], []
        for cluster, share in zip(present, self._shares(observation, labels, present), strict=True):
            model, patch = self.models[cluster], _only(observation, labels == cluster, share > 0)
            solution = model.solver(model.observer(patch))
            place = patch.hsi.fine.relative_to(observation.sensor.fine)
            placed = np.zeros((len(solution.cube.coefficients), *share.shape), np.float32)
            placed[:, *place] = solution.cube.coefficients * share[place]
            cubes.append(LowRankCube(solution.cube.spectra, placed))
            endings.append(solution.convergence)
        return Solution(sum(cubes[1:], cubes[0]), Convergence.worst(endings))

    def _shares(self, observation: Observation, labels: Array, present: Array) -> Array:
        """Each cluster's share of each fine pixel. Along a border, the MSI's colours decide."""
        distances = np.array(
            [ndimage.distance_transform_edt(labels != cluster) for cluster in present]
        )
        near = np.where(labels == NO_CLUSTER, distances < distances.min(axis=0) + 2, distances == 0)
        near |= distances == distances.min(axis=0)
        allowed = ~observation.sensor.nearest(~near)
        closeness = observation.sensor.cubic(-distances.clip(max=6).astype(np.float32))
        joint = (
            self.models[cluster].colours.log_joint(flat(observation.msi)) for cluster in present
        )
        fits = np.array([part.max(axis=0) for part in joint]).reshape(allowed.shape)
        fits = (fits - np.where(allowed, fits, -np.inf).max(axis=0)).clip(
            -6, 0
        ) * observation.msi_valid
        scores = np.where(allowed, 2 * blur(fits, 0.7) + closeness, -np.inf)
        shares = np.exp(scores - scores.max(axis=0))
        shares[shares < _LEAST_SHARE] = 0
        return np.asarray(shares / shares.sum(axis=0))


def _only(observation: Observation, coarse: Mask, fine: Mask) -> PairPatch:
    """The patch around some pixels of each image, with all the others masked."""
    sensor = observation.sensor
    sensors: list[SensorPatch] = []
    for msi in observation.patch.msi:
        whole_pixels = (
            msi.degradation(fine.astype(np.float32)) >= LEAST_COVERAGE if sensors else fine
        )
        sensors.append(replace(msi, image=np.where(whole_pixels, msi.image, np.nan)))
    hsi = replace(sensor, image=np.where(coarse, sensor.image, np.nan))
    patch = replace(observation.patch, padded_hsi=hsi, msi=tuple(sensors))
    return patch.within(_around(fine | sensor.nearest(coarse), sensor.fine, sensor.ratio))


def _around(mask: Mask, frame: Window, ratio: tuple[float, float]) -> Window:
    box = Window(*ndimage.find_objects(mask.astype(np.int8))[0])
    margin = int(3 * ratio[0]), int(3 * ratio[1])
    return box.grow(margin).move(frame.corner).intersect(frame)
