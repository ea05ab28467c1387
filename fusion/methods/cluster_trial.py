"""Whether a scene's clusters of land cover are worth a model each."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from fusion.calibration.calibrate import Calibration
from fusion.calibration.land_cover import LandCoverClusters
from fusion.calibration.observation import Observation, Observer
from fusion.methods.closed_form import LinearSolver
from fusion.methods.cluster_models import ClusteredSolver, Learner
from fusion.methods.solution import Solver
from fusion.scene.patches import PairPatch

logger = logging.getLogger(__name__)

_HELD_OUT = np.s_[:, 1::4, 1::4]
_HANDICAP = 0.2
"""In decibels. Clusters that tie here gain about 0.3 dB on the fine grid."""


def clusters_help(
    clusters: LandCoverClusters,
    patches: list[PairPatch],
    calibration: Calibration,
    learner: Learner,
) -> bool:
    """Tell whether they predict held-out HSI pixels as well as one model of the whole scene.

    The closed form stands in for every method, at a third of the time.
    """
    plain = replace(
        learner,
        observer=partial(Observer.learn, rng=learner.rng),
        solver=partial(LinearSolver.learn, rng=learner.rng),
    )
    _, sample = plain.observer(list(map(_without_held_out, patches)), calibration)
    truths = {patch.hsi.fine.corner: patch for patch in patches}
    solvers = plain.solver(sample), ClusteredSolver.learn(clusters, sample, plain)
    whole, apart = (_held_out_error(solver, sample, truths) for solver in solvers)
    logger.debug("%d clusters of land cover gain %.2f dB", len(clusters), whole - apart)
    return apart < whole + _HANDICAP


def _without_held_out(patch: PairPatch) -> PairPatch:
    image = patch.hsi.image.copy()
    image[_HELD_OUT] = np.nan
    return replace(patch, padded_hsi=replace(patch.hsi, image=image))


def _held_out_error(
    solver: Solver, sample: list[Observation], truths: dict[tuple[int, int], PairPatch]
) -> float:
    """In decibels, as a mean over the bands. `truths` are the whole patches, by their corner."""
    squares = []
    for observation in sample:
        sensor, live = observation.sensor, observation.calibration.hsi.live
        truth = truths[sensor.fine.corner].hsi.image[_HELD_OUT][live]
        errors = sensor.observe(solver(observation).cube)[_HELD_OUT] - truth
        squares.append(np.nansum(errors**2, axis=(1, 2)))
    return float(10 * np.log10(np.sum(squares, axis=0) + 1e-60).mean())
