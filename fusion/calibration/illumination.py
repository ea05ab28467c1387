"""Gain and haze that vary over the scene: with the light, across seams and between parcels.

The MSI M becomes M + u (M + c), where c is a floor of brightness and the field u has a value for
every band and fine pixel. It must make the degraded MSI agree with what the HSI predicts of it.
Kriging through the blur gives the smoothest such field. Edge-stopping diffusion (Perona and Malik,
1990) and kriging then take turns, which gathers its changes on the edges where the MSI itself steps
the other way. If a smooth gain and a smooth, additive haze explain nearly all, they go first.
"""

import logging

import numpy as np

from fusion.calibration.alignment import detail
from fusion.numerics.gaps import complete_pixels, fill_nearest, fill_smoothly
from fusion.numerics.operators import blur, flat, mix
from fusion.numerics.robust import student_weights
from fusion.numerics.smooth_fields import fit_smooth_fields
from fusion.numerics.statistics import covariance, inverse_root, principal_axes
from fusion.scene.patches import LEAST_COVERAGE, SensorPatch
from fusion.types import Array, Mask

logger = logging.getLogger(__name__)

_LEAST_PIXELS = 36
_HAZE, _HAZE_LEAVES = 6.0, 0.06
"""The deviation of haze's blur in HSI pixels, and the most that it may leave of the misfit."""
_STEP = 0.1
"""The share of the field's variance that each later kriging expects to be missing."""
_FLOOR = 0.4
"""c, as a share of the band's mean, so that a dark pixel can be corrected too."""
_LEAST_EVIDENCE = 0.35
"""For a field, in nats for each HSI pixel."""
_RATIOS = np.logspace(-2, 6, 25)
"""The candidates for the field's variance over that of the white misfit."""
_TURNS, _DIFFUSIONS = 8, 10
_EDGE = 0.45
"""The step at which diffusion is halved, over the field's root mean square step."""
_GUIDANCE = 2.0


def equalised(
    image: Array, sensor: SensorPatch, trusted: Mask, noise: Array
) -> tuple[Array, float]:
    """MSI bands that agree with `sensor.image`, and the share by which they did not.

    `sensor` holds the HSI's prediction of those bands, and `noise` the deviation of each.
    """
    shown = complete_pixels(image)
    if not shown.all():
        trusted = trusted & (sensor.degradation(shown.astype(np.float32)) >= LEAST_COVERAGE)
    if trusted.sum() < _LEAST_PIXELS:
        return image, 0.0
    field = _Field(fill_nearest(image, shown), sensor, trusted, noise)
    if not field.ratios.size:
        return image, 0.0
    size = float(np.sqrt(np.mean(field.wanted[:, trusted] ** 2)))
    if (clearer := _without_haze(field.msi, sensor, trusted)) is not None:
        field = _Field(clearer, sensor, trusted, noise)
    return np.where(shown, field.applied(), np.float32(np.nan)), size


def _without_haze(msi: Array, sensor: SensorPatch, trusted: Mask) -> Array | None:
    """The bands without a smooth gain and a smooth haze, if those are most of the misfit."""
    degraded = sensor.degradation(msi)
    ours, left = (detail(image, trusted) for image in (sensor.image, degraded - sensor.image))
    # Only the detail tells gain from haze.
    whitening = inverse_root(covariance(left[:, trusted]))
    ours, left = mix(whitening, ours), mix(whitening, left)
    weighted = ours * student_weights(left)
    precision, rhs = ((weighted * x).sum(axis=0, keepdims=True) for x in (ours, left))
    gain = 1 + fit_smooth_fields(precision[None], rhs, 0 * rhs)[0].clip(-0.5, 1)

    left, haze = (degraded - gain * sensor.image) * trusted, np.zeros_like(degraded)
    share = blur(trusted.astype(np.float32), _HAZE) + 1e-3
    for _ in range(3):  # each pass gives back what the last one flattened
        haze += blur(left - haze * trusted, _HAZE) / share
    before, after = (x[:, trusted].var(axis=1) for x in (degraded - sensor.image, left - haze))
    if np.median(after / (before + 1e-30)) > _HAZE_LEAVES:
        return None
    return np.asarray((msi - sensor.cubic(haze)) / sensor.cubic(gain))


class _Field:
    """The field u, as components along those spectral `axes` in which it shows."""

    def __init__(self, msi: Array, sensor: SensorPatch, trusted: Mask, noise: Array) -> None:
        self.msi, self.sensor, self.trusted = msi, sensor, trusted
        black = np.quantile(sensor.image[:, trusted], 0.01, axis=1).clip(max=0)
        self.lit = (msi - black.astype(np.float32)[:, None, None]).clip(0)
        self.lit += _FLOOR * self.lit.mean(axis=(1, 2), keepdims=True) + np.float32(1e-18)
        self.level = sensor.degradation(self.lit)
        self.wanted = (sensor.image - sensor.degradation(msi)) / self.level
        scale = noise * np.sqrt((self.level[:, trusted] ** -2.0).mean(axis=1)) + 1e-9
        samples = self.wanted[:, trusted] / scale[:, None]
        axes = scale[:, None] * principal_axes(samples @ samples.T)[1]
        unmix = np.linalg.inv(axes)
        ratios, evidence = _likeliest(sensor, fill_smoothly(mix(unmix, self.wanted), trusted))
        logger.debug("Evidence for fields of gain: %s", evidence)
        shows = evidence > _LEAST_EVIDENCE
        self.axes, self.unmix, self.ratios = axes[:, shows], unmix[shows], ratios[shows]

    def applied(self) -> Array:
        """The corrected bands."""
        if not self.ratios.size:
            return self.msi
        mean = self.unmix @ self.wanted[:, self.trusted].mean(axis=1)
        field = np.multiply.outer(mean.astype(np.float32), np.ones_like(self.msi[0]))
        field, edges = (
            self._kriged(self._kriged(field, 1), _STEP),
            _Edges(self.msi, self.lit, self.axes),
        )
        for _ in range(_TURNS):
            field = self._kriged(edges.diffused(field), _STEP)
        return np.asarray(self.msi + mix(self.axes, field) * self.lit)

    def _kriged(self, field: Array, share: float) -> Array:
        reached = self.sensor.degradation(mix(self.axes, field) * self.lit) / self.level
        left = fill_smoothly(mix(self.unmix, self.wanted - reached), self.trusted)
        everywhere = np.ones_like(self.trusted)
        return np.asarray(field + self.sensor.kriging.spread(left, share * self.ratios, everywhere))


def _likeliest(sensor: SensorPatch, components: Array) -> tuple[Array, Array]:
    """Each component's likeliest ratio of a kriged field to white misfit, and its evidence."""
    energies = flat(sensor.kriging.rotate(components)) ** 2 + 1e-20
    shapes = _RATIOS[:, None] * sensor.kriging.spectrum.ravel() + 1
    white = (energies @ (1 / shapes).T / energies.shape[1]).clip(1)
    costs = (
        np.log(white)
        + np.log(shapes).mean(axis=1)
        + energies @ (1 / shapes).T / energies.shape[1] / white
    )
    return _RATIOS[costs.argmin(axis=1)], (costs[:, 0] - costs.min(axis=1)) / 2


class _Edges:
    """Diffusion that stops at the field's steps, the more so where the MSI shows them too."""

    def __init__(self, msi: Array, lit: Array, axes: Array) -> None:
        steps = _steps(msi) / lit
        whitening = inverse_root(covariance(np.hstack([flat(step) for step in steps])))
        white = np.array([mix(whitening, step) for step in steps])
        self.metric = (axes.T @ axes).astype(np.float32)
        self.contrast = ((whitening @ axes).T @ (whitening @ axes)).astype(np.float32)
        activity = blur((white**2).mean(axis=(0, 1)), 2.0) + 0.1
        self.msi = np.array([mix((whitening @ axes).T, step) for step in white]) / np.sqrt(activity)

    def diffused(self, field: Array) -> Array:
        steps = _steps(field)
        sizes, contrasts = (
            np.array([(mix(m, step) * step).sum(axis=0) for step in steps])
            for m in (self.metric, self.contrast)
        )
        # In deviations: how clearly the MSI steps against the field.
        shown = (self.msi * steps).sum(axis=1).clip(max=0) ** 2 / (contrasts + 1e-20)
        sizes = (sizes + 0.5 * sizes[::-1]) / (_EDGE**2 * sizes.sum(axis=0).mean() + 1e-30)
        flow = 0.24 / (1 + sizes * (1 + _GUIDANCE * shown) / (1 + _GUIDANCE / 2))
        flow[0, -1] = flow[1, :, -1] = 0  # so the image can be one long line, which is faster
        lines, flows = flat(field).copy(), flat(flow).astype(np.float32)
        for line in lines:
            change = np.zeros_like(line)
            for _ in range(_DIFFUSIONS):
                change *= 0.7  # momentum
                for rate, step in zip(flows, (field.shape[2], 1), strict=True):
                    moved = line[step:] - line[:-step]
                    moved *= rate[:-step]
                    change[:-step] += moved
                    change[step:] -= moved
                line += change
        return lines.reshape(field.shape)


def _steps(image: Array) -> Array:
    """(2, bands, rows, columns): the difference to the next row, and to the next column."""
    steps = np.zeros((2, *image.shape), np.float32)
    steps[0, :, :-1], steps[1, :, :, :-1] = np.diff(image, axis=1), np.diff(image, axis=2)
    return steps
