"""The expected squared error of a fused cube, as a few spectra times a few images.

With W the regression of the HSI's detail on the MSI's, a value's error has these parts:

- The detail that W leaves of the HSI, and detail too faint to show above its noise. The fine scale
  holds more of both, by the factor that the MSI shows for its own detail, and more still if what W
  leaves is rougher than the HSI. It lies where the ground is bright and busy, and where W fails.
- What the subspace leaves out, everywhere alike.
- The detail that W would have given, where the MSI is masked or weighted down, where the result
  departs from it, and along the edges of a change between the dates.

The factors and powers maximise the likelihood of true errors on simulated pairs, of six scenes with
several sensors, ratios and faults. A real sharp image would also have noise of its own, which is
not counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.calibration.alignment import detail
from fusion.calibration.change import msi_weight
from fusion.calibration.correction import Corrected
from fusion.calibration.observation import Observation
from fusion.numerics.gaps import occupied_pixels
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import blur, flat, mix
from fusion.numerics.statistics import fit_linear, inverse_root, principal_axes
from fusion.types import Array, Mask

_UNPREDICTED, _FAINT, _LEFT_OUT, _CHANGED = 1.0, 0.5, 24.0, 0.12
"""The factors of those parts. Their powers of the growth are 0.75, 1.5, 0.5 and 1."""
_POWERS = (0.27, 0.4, 0.27, 0.15, 0.2)
"""Of the signs of error in `_activity`."""
_NOISE_IN_DETAIL, _NOISE_IN_FINEST, _NOISE_IN_NEXT = 0.76, 0.52, 0.11
"""The share of white noise's variance that each filter keeps."""
_LEADING = 8
"""The components from which the result's own detail is read."""
_MOST_PATCHES = 6


@dataclass(frozen=True)
class Uncertainty:
    """What the sample shows of the error."""

    spectra: Array
    """(live bands, terms): each term's variance in physical units, where its image is one."""
    explained: Array
    """The share of each live band's detail that the MSI explains."""
    slopes: Array
    """W, as (dimension, MSI bands), in the observation's whitened units."""
    metric: Array
    """Takes coefficients to units in which every band has the same level."""
    whitening: Array
    """Whitens the MSI's fine detail."""
    left: float
    shown: float
    """The mean energies, in that metric, of the detail that W leaves and that it predicts."""

    @classmethod
    def learn(cls, sample: Sequence[Observation]) -> "Uncertainty":
        """From calibrated patches. Pixels that teach nothing count too, since they err most."""
        sample = [
            replace(o, hsi_valid=occupied_pixels(o.sensor.image)) for o in sample[:_MOST_PATCHES]
        ]
        subspace, masks = sample[0].subspace, [o.data.trusted for o in sample]
        coarse, msi = [o.hsi for o in sample], [o.sensor.degradation(o.denoised) for o in sample]
        hsi_detail, msi_detail = (
            _pixels(list(map(detail, x, masks)), masks) for x in (coarse, msi)
        )
        slopes = fit_linear(msi_detail, hsi_detail, np.ones(1))
        predicted, spectra = slopes @ msi_detail, subspace.spectra
        left, count = hsi_detail - predicted, hsi_detail.shape[1]
        values, axes = principal_axes(left @ left.T / max(count - len(msi_detail), 1))
        unpredicted = (spectra @ axes) ** 2 @ (values - _NOISE_IN_DETAIL).clip(0)
        shown = ((spectra @ (predicted @ predicted.T / count)) * spectra).sum(axis=1)

        growth, fine = _growth(sample)
        residuals = [x - mix(slopes, m) for x, m in zip(coarse, msi, strict=True)]
        rougher = np.clip(
            _roughness(residuals, masks, spectra) / _roughness(coarse, masks, spectra), 0.5, 3
        )
        busy = _UNPREDICTED * growth**0.75 * rougher**1.4 * unpredicted
        busy += _FAINT * growth**1.5 * (spectra**2).sum(axis=1)
        bands = len(spectra)
        hidden = _LEFT_OUT * growth**0.5 * (1 - subspace.dimension / bands) / max(bands, 50)
        terms = np.column_stack([busy, hidden * subspace.noise**2, growth * shown])
        metric = np.linalg.qr(spectra / subspace.levels[:, None]).R
        energies = [float((mix(metric, x) ** 2).sum() / count) + 1e-30 for x in (left, predicted)]
        whitening = inverse_root(fine + np.eye(len(fine)))
        return cls(
            terms, shown / (shown + unpredicted + 1e-60), slopes, metric, whitening, *energies
        )

    def __call__(
        self, cube: LowRankCube, observation: Observation, corrected: Corrected
    ) -> LowRankCube:
        """The variance of a tile's solution, on its window."""
        o, sensor, trusted = observation, observation.sensor, observation.data.trusted
        msi, through = sensor.degradation(o.denoised), np.linalg.qr(self.metric @ self.slopes).R
        whitened = cube.spectra / o.subspace.noise[:, None]
        onto = o.subspace.basis.T @ whitened
        # One pass over the cube gives all that is read from it.
        views = onto[:_LEADING], o.response @ onto, _strongest(cube, o.subspace.levels)
        edges = np.cumsum([len(view) for view in views[:-1]])
        leading, bands, strongest = np.split(mix(np.vstack(views), cube.coefficients), edges)

        def smooth(energy: Array, mask: Mask, sigma: float) -> Array:
            """A local mean over some HSI pixels, which tends to one far from them."""
            mean = (blur(energy * mask, sigma) + 0.01) / (
                blur(mask.astype(np.float32), sigma) + 0.01
            )
            return np.asarray(sensor.cubic(mean).clip(0))

        left = _energy(self.metric, detail(o.hsi - mix(self.slopes, msi), trusted)) / self.left
        fine, failing = o.denoised - sensor.cubic(msi), smooth(left, trusted, 1)
        activity = self._activity(o, leading, strongest, fine, failing)
        # Each tile has its own level, as far as its own residual shows one.
        activity *= (
            (1 + (left[trusted].mean() if trusted.any() else 1))
            / 2
            / activity[o.msi_valid | ~o.msi_valid.any()].mean()
        )

        unseen = 1 - sensor.cubic(msi_weight(corrected.disagreement)).clip(0, 1) * o.msi_valid
        lost = np.zeros_like(activity)
        if unseen.max() > 0.01:
            energy = _energy(self.metric, detail(o.hsi, o.hsi_valid)) / (self.left + self.shown)
            around = smooth(energy, o.hsi_valid, 1.5)
            lost, activity = unseen**2 * around, activity + unseen * (around - activity)
        if corrected.change is not None:
            change = corrected.change / o.calibration.msi.noise[: len(corrected.change), None, None]
            energy = _energy(through[:, : len(change)], detail(change, trusted)) / self.shown
            lost += _CHANGED * smooth(energy, trusted, 1)
        offset = o.response @ o.subspace.basis.T @ (o.subspace.mean / o.subspace.noise)
        departure = o.denoised - bands + offset[:, None, None].astype(np.float32)
        noise = 2 * (through**2).sum(axis=0) @ o.msi_variance.clip(max=4)
        lost += (
            (blur(_energy(through, departure), 1) - noise).clip(0) * o.msi_valid / (3 * self.shown)
        )
        return LowRankCube(self.spectra, np.array([activity, np.ones_like(lost), lost], np.float32))

    def _activity(
        self, o: Observation, leading: Array, strongest: Array, fine: Array, failing: Array
    ) -> Array:
        """Where on the fine grid errors gather, from five signs of them."""
        leading -= o.sensor.cubic(o.sensor.degradation(leading))
        leading -= mix(self.slopes[:_LEADING], fine)
        weights = o.subspace.variances[None, :_LEADING] ** -0.5
        signs = (
            blur(mix(weights, leading**2)[0], 1),
            _squares(strongest),
            blur(_squares(strongest - blur(strongest, 1)), 1),
            blur(_energy(self.whitening, fine), 0.7),
            failing,
        )
        logs = (
            power * np.log(x / (x.mean() + 1e-30) + 0.03)
            for x, power in zip(signs, _POWERS, strict=True)
        )
        return np.asarray(np.exp(sum(logs)))


def _strongest(cube: LowRankCube, levels: Array) -> Array:
    """The four combinations of a cube's terms that hold most, with all its bands at one level."""
    shapes = np.linalg.qr(cube.spectra / levels[:, None]).R
    few = shapes @ flat(cube.coefficients[:, ::7, ::7])
    return np.asarray(principal_axes(few @ few.T)[1][:, :4].T @ shapes)


def _growth(sample: Sequence[Observation]) -> tuple[float, Array]:
    """The MSI's fine detail over its coarse detail, without noise, and the former's covariance."""
    degraded, masks = (
        [o.sensor.degradation(o.msi) for o in sample],
        [o.data.trusted for o in sample],
    )
    coarse = _pixels(list(map(detail, degraded, masks)), masks)
    beyond = [o.msi - o.sensor.cubic(x) for o, x in zip(sample, degraded, strict=True)]
    fine = _pixels(beyond, [o.msi_valid for o in sample])
    covariance = fine @ fine.T / fine.shape[1]
    values, axes = principal_axes(coarse @ coarse.T / coarse.shape[1])
    passed = np.prod([(axis.taps**2).sum() for axis in sample[0].sensor.spatial])
    above = np.diag(axes.T @ covariance @ axes) - 1 + passed, values - 0.55 * passed
    # Weak components count as much as strong ones, since they are more like what W leaves.
    weights = above[0].clip(0) / (above[0].clip(0) + 3) * (above[1] > 0) + 1e-9
    ratios = (above[0] / above[1].clip(1e-9)).clip(1, 50)
    return float(np.exp(np.average(np.log(ratios), weights=weights))), covariance


def _roughness(images: Sequence[Array], masks: Sequence[Mask], spectra: Array) -> float:
    """The energy of coefficients' finest detail over that of the next octaves, without noise."""
    smooth = [blur(image, 0.7) for image in images]
    finest = _pixels([a - b for a, b in zip(images, smooth, strict=True)], masks)
    following = _pixels([b - blur(a, 2) for a, b in zip(images, smooth, strict=True)], masks)
    values, axes = principal_axes(finest @ finest.T / finest.shape[1])
    weights = ((spectra @ axes) ** 2).sum(axis=0)
    energies = values - _NOISE_IN_FINEST, ((axes.T @ following) ** 2).mean(axis=1) - _NOISE_IN_NEXT
    first, second = (float(weights @ energy.clip(0)) / weights.sum() + 1e-9 for energy in energies)
    return float(first / second)


def _pixels(images: Sequence[Array], masks: Sequence[Mask]) -> Array:
    return np.hstack([x[:, mask] for x, mask in zip(images, masks, strict=True)], dtype=np.float64)


def _energy(matrix: Array, image: Array) -> Array:
    return _squares(mix(matrix, image))


def _squares(image: Array) -> Array:
    return np.asarray(np.einsum("brc,brc->rc", image, image))
