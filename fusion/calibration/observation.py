"""A patch as the methods want it: whitened, on the subspace, with its holes marked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion.calibration.calibrate import Calibration
from fusion.calibration.outliers import gross_outliers
from fusion.errors import FusionError
from fusion.numerics.gaps import complete_pixels, fill_nearest
from fusion.numerics.operators import mix
from fusion.numerics.subspace import Subspace
from fusion.numerics.threads import parallel_map
from fusion.priors.mixture import Count
from fusion.priors.patches import PatchDenoiser
from fusion.regression.affine import Affine
from fusion.regression.data import RegressionData
from fusion.regression.fit import Predictor
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.types import Array, Mask


@dataclass(frozen=True)
class Observation:
    """hsi = D X + noise of unit variance, and msi = response X + noise of `msi_variance`."""

    patch: PairPatch
    calibration: Calibration
    hsi: Array
    hsi_valid: Mask
    msi: Array
    """Every live band on the fine grid. In a hole it only repeats what the HSI says."""
    msi_valid: Mask
    msi_variance: Array
    denoised: Array
    """The same bands with less noise."""

    @property
    def sensor(self) -> SensorPatch:
        """The HSI's pixels, with their degradation D."""
        return self.patch.hsi

    @property
    def subspace(self) -> Subspace:
        """The spectra that X combines."""
        return self.calibration.hsi.subspace

    @property
    def response(self) -> Array:
        """The matrix from X to the whitened MSI, as (bands, dimension)."""
        return np.asarray(
            self.calibration.msi.spectral.matrix / self.calibration.msi.noise[:, None]
        )

    @cached_property
    def data(self) -> RegressionData:
        """The HSI, to be predicted from the MSI."""
        return RegressionData(self.denoised, self.msi_valid, self.sensor, self.hsi, self.hsi_valid)


@dataclass(frozen=True)
class Observer:
    """Turns a calibrated patch into an `Observation`."""

    calibration: Calibration
    denoiser: PatchDenoiser
    sharpeners: tuple[Predictor, ...]
    """Each group of coarser MSI bands, regressed on the fine ones through its own blur."""

    @classmethod
    def learn(
        cls,
        patches: Sequence[PairPatch],
        calibration: Calibration,
        rng: np.random.Generator,
        components: Count = 1,
        sharpener: type[Predictor] = Affine,
    ) -> tuple["Observer", list[Observation]]:
        """The observer, and what it makes of the sample. The defaults are the plainest."""
        sample = [_observe(patch, calibration) for patch in patches]
        sample = [observation for observation in sample if observation.data.trusted.any()]
        if not sample:
            detail = "the images agree nowhere once masks and change are left out; check the masks"
            raise FusionError("no-valid-data", detail)
        sample = _without_outliers(sample)
        denoiser = PatchDenoiser.learn([(s.msi, s.msi_valid) for s in sample], components, rng)
        sample = parallel_map(
            lambda observation: replace(observation, denoised=denoiser(observation.msi)), sample
        )
        sharpeners = tuple(
            sharpener.learn([_coarse_data(observation, group) for observation in sample], rng)
            for group in range(1, len(sample[0].patch.msi))
        )
        observer = cls(calibration, denoiser, sharpeners)
        return observer, parallel_map(observer._sharpen, sample)

    def __call__(self, patch: PairPatch) -> Observation:
        """Whiten and project the patch, and denoise its MSI."""
        observation = _observe(patch, self.calibration)
        return self._sharpen(replace(observation, denoised=self.denoiser(observation.msi)))

    def _sharpen(self, observation: Observation) -> Observation:
        """Add the coarser bands. Their detail is inferred, so their variance is larger."""
        if not self.sharpeners:
            return observation
        images, doubts = [], [np.zeros(len(observation.msi))]
        for group, sharpener in enumerate(self.sharpeners, start=1):
            data = _coarse_data(observation, group)
            images.append(sharpener.field.correct(sharpener(data), data))
            doubts.append((sharpener.field.root**2).sum(axis=1))
        return replace(
            observation,
            msi=np.concatenate([observation.msi, *images]),
            denoised=np.concatenate([observation.denoised, *images]),
            msi_variance=self.calibration.msi.mismatch + np.concatenate(doubts),
        )


def _observe(patch: PairPatch, calibration: Calibration) -> Observation:
    """Observe the fine bands alone."""
    hsi, hsi_valid = calibration.hsi.project(patch.hsi.image)
    hsi = fill_nearest(hsi, hsi_valid)
    msi = _whitened(patch, 0, calibration)
    msi_valid = complete_pixels(msi)
    variance = calibration.msi.mismatch[: len(msi)]
    observation = Observation(patch, calibration, hsi, hsi_valid, msi, msi_valid, variance, msi)
    if not msi_valid.all():
        np.copyto(
            msi, patch.hsi.cubic(mix(observation.response[: len(msi)], hsi)), where=~msi_valid
        )
    return observation


def _without_outliers(sample: list[Observation]) -> list[Observation]:
    """They are fused like any other pixel, but a few of them would rule what is learned."""
    degraded = [observation.sensor.degradation(observation.msi) for observation in sample]
    marks = gross_outliers([s.hsi for s in sample], degraded, [s.data.trusted for s in sample])
    cleaned = [replace(s, hsi_valid=s.hsi_valid & ~m) for s, m in zip(sample, marks, strict=True)]
    return [observation for observation in cleaned if observation.data.trusted.any()] or sample


def _whitened(patch: PairPatch, group: int, calibration: Calibration) -> Array:
    start = sum(len(sensor.image) for sensor in patch.msi[:group])
    bands = slice(start, start + len(patch.msi[group].image))
    centred = patch.msi[group].image - calibration.msi.spectral.offset[bands]
    return np.asarray(centred / calibration.msi.noise[bands, None, None])


def _coarse_data(observation: Observation, group: int) -> RegressionData:
    image = _whitened(observation.patch, group, observation.calibration)
    valid = complete_pixels(image)
    targets = np.where(valid, image, 0)
    return RegressionData(
        observation.denoised, observation.msi_valid, observation.patch.msi[group], targets, valid
    )
