"""The prior that reflectance is not negative, as a proximal step."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion.calibration.observation import Observation
from fusion.numerics.operators import flat, mix
from fusion.quality.floor import find_floor
from fusion.types import Array

_BANDS = 12
"""How many bands are watched. Their neighbours follow them, since spectra are smooth."""
_SWEEPS = 2


@dataclass(frozen=True)
class LowerBounds:
    """The proximal map of a penalty on values below the floor. In each pixel v it minimises

        1/2 |u - v|^2 + sum_b min(a_b' u + c_b, 0)^2 / (2 rho),

    where a_b' u + c_b is band b's height above its floor, in deviations of its noise. So a value
    that is only as negative as noise moves little. The solver is coordinate ascent on the dual
    (Hildreth, 1957), run on the pixels that are below the floor alone.
    """

    slopes: Array
    """a, as (bands, dimension)."""
    heights: Array
    """c, as (bands, pixels)."""
    rho: float

    @classmethod
    def of(
        cls, observation: Observation, coefficients: Array, start: Array, root: Array, rho: float
    ) -> Self:
        """Bound X = coefficients + root (U - start) in the bands that the HSI shows darkest."""
        subspace, hsi = observation.subspace, observation.patch.padded_hsi
        levels = subspace.mean / subspace.noise
        darkest = levels + mix(subspace.basis, flat(observation.hsi[:, ::2, ::2])).min(axis=1)
        risks = darkest / np.sqrt(subspace.basis**2 @ subspace.variances + 1e-9)
        runs = np.array_split(np.arange(len(risks)), min(_BANDS, len(risks)))
        bands = np.array([run[risks[run].argmin()] for run in runs])
        slopes = (subspace.basis[bands] @ root).astype(np.float32)
        heights = mix(subspace.basis[bands], flat(coefficients))
        heights -= slopes @ flat(start)
        heights += levels[bands, None].astype(np.float32)
        image = hsi.image[np.flatnonzero(observation.calibration.hsi.live)[bands]]
        floor = find_floor(replace(hsi, image=image), subspace.noise[bands])
        if floor.spectra.any():
            heights[flat(floor.image()) < 0] = np.inf
        return cls(slopes, heights, rho)

    def __call__(self, image: Array) -> Array:
        """Move the pixels of a (dimension, rows, columns) image that are too low, in place."""
        values = flat(image)
        heights = self.slopes @ values
        heights += self.heights
        pixels = np.flatnonzero(heights.min(axis=0) < 0)
        heights = heights.take(pixels, axis=1)
        gram = self.slopes @ self.slopes.T + self.rho * np.eye(len(heights), dtype=np.float32)
        pushes = np.zeros_like(heights)
        for band in list(range(len(gram))) * _SWEEPS:
            step = (heights[band] + gram[band] @ pushes) / gram[band, band]
            pushes[band] -= np.minimum(step, pushes[band])
        values[:, pixels] += self.slopes.T @ pushes
        return values.reshape(image.shape)
