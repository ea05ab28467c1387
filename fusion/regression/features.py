"""What the guide reads off the denoised MSI at each pixel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from fusion.numerics.operators import blur, flat, mix
from fusion.numerics.statistics import covariance, k_means, principal_axes
from fusion.types import Array

_LANDMARKS = 64
"""The most landmarks that a kernel has. Each gives one feature."""
_WHITENING = 0.35
"""Principal components are divided by this power of their variance: 0.5 would whiten them."""
_LENGTH = 1.15
"""The kernel's length scale, relative to the typical distance between two pixels' values."""
_REACH = 0.3
"""The deviation of the blur against which local contrast is measured, in HSI pixels."""
_MOST_CONTEXT = 6
"""The number of leading components whose contrast and gradients are features."""
_PIXELS_AT_ONCE = 2048
"""How many pixels' features are held at a time, so that they stay in the cache."""


@dataclass(frozen=True)
class Projection:
    """Takes pixels x to partly whitened principal components: matrix (x - mean)."""

    mean: Array
    matrix: Array

    @classmethod
    def learn(cls, samples: Array) -> "Projection":
        """Find the mean and the principal axes of (bands, pixels) samples. All axes are kept."""
        variances, axes = principal_axes(covariance(samples))
        scales = (variances + 1e-6 * (variances[0] + 1)) ** _WHITENING
        return cls(samples.mean(axis=1, keepdims=True), (axes / scales).T)

    def __call__(self, image: Array) -> Array:
        """Project an array whose first axis is the bands, keeping its shape."""
        return mix(self.matrix, flat(image) - self.mean).reshape(image.shape)


@dataclass(frozen=True)
class Cauchy:
    """The Cauchy kernel between each pixel and some landmarks (Nyström's method).

    k(x, landmark) = 1 / (1 + scale^2 |x - landmark|^2)
    """

    landmarks: Array
    scale: float

    @classmethod
    def learn(cls, samples: Array, rng: np.random.Generator) -> "Cauchy":
        """Place the landmarks by k-means on (bands, pixels) samples, whose spread sets `scale`."""
        # One band has no chromaticity, so its samples do not vary at all.
        length = max(_LENGTH * np.sqrt(2 * samples.var(axis=1).sum()), 1e-2)
        return cls(k_means(samples, _LANDMARKS, rng)[0], float(1 / length))

    @property
    def whitening(self) -> Array:
        """The matrix that takes kernel values to features whose inner product is the kernel."""
        gram = 1 / (self.denominators @ self.lifted(self.landmarks.astype(np.float64)))
        values, axes = principal_axes(gram)
        return np.asarray((axes[:, values > 1e-5] / np.sqrt(values[values > 1e-5])).T)

    def lifted(self, points: Array) -> Array:
        """Extend (bands, pixels) points to [x, |x|^2, 1], in which 1 / k is linear."""
        points = points * self.scale
        return np.vstack([points, (points**2).sum(axis=0), np.ones_like(points[0])])

    @property
    def denominators(self) -> Array:
        """The matrix from lifted points to 1 / k, as (landmarks, bands + 2)."""
        *points, squares, ones = self.lifted(self.landmarks.astype(np.float64))
        return np.column_stack([-2 * np.transpose(points), ones, 1 + squares])


@dataclass(frozen=True)
class Shading:
    """Splits a pixel into its brightness and a chromaticity that shadow does not change."""

    black: Array
    scale: Array

    @classmethod
    def learn(cls, samples: Array) -> "Shading":
        """Estimate each band's black level from (bands, pixels), and scale its mean to one."""
        # From the darkest pixels, so that an offset in the file makes no difference.
        black = np.quantile(samples, 0.005, axis=1, keepdims=True).astype(np.float32)
        black -= 0.5 * samples.std(axis=1, keepdims=True) + 1
        return cls(black, 1 / (samples.mean(axis=1, keepdims=True) - black))

    def __call__(self, pixels: Array) -> tuple[Array, Array]:
        """Return the brightness, (pixels,), and the chromaticity, (bands, pixels)."""
        lit = (pixels - self.black) * self.scale
        brightness = lit.mean(axis=0).clip(0.05)
        return brightness, lit / brightness


@dataclass(frozen=True)
class Features:
    """The guide's features F, in five groups that each have a prior variance of their own.

    They are the principal components, their local contrast, their gradients, kernel values of the
    colour, and kernel values of the chromaticity times the brightness.
    """

    components: Projection
    colour: Cauchy
    shading: Shading
    chromaticity: Projection
    hue: Cauchy
    reach: float
    """The deviation of the blur against which local contrast is measured, in fine pixels."""

    @classmethod
    def learn(cls, samples: Array, ratio: float, rng: np.random.Generator) -> "Features":
        """Adapt the features to (bands, pixels) samples. An HSI pixel is `ratio` fine ones wide."""
        components, shading = Projection.learn(samples), Shading.learn(samples)
        chroma = shading(samples)[1]
        chromaticity = Projection.learn(chroma)
        colour, hue = (Cauchy.learn(x, rng) for x in (components(samples), chromaticity(chroma)))
        return cls(components, colour, shading, chromaticity, hue, _REACH * ratio)

    def whitening(self) -> tuple[Array, list[int]]:
        """Return the matrix that gives a group's features one prior variance, and the sizes."""
        bands = len(self.components.matrix)
        context = min(bands, _MOST_CONTEXT)
        blocks = [np.eye(bands), np.eye(context), np.eye(2 * context)]
        blocks += [self.colour.whitening, self.hue.whitening]
        return block_diag(*blocks), [len(block) for block in blocks]

    def strips(self, msi: Array) -> Iterator[tuple[slice, Array]]:
        """Yield some rows and their (features, rows, columns). The next strip overwrites them."""
        components = self.components(msi)
        leading = components[:_MOST_CONTEXT]
        slopes = np.gradient(leading, axis=(1, 2))
        local = np.concatenate([components, leading - blur(leading, self.reach), *slopes])
        brightness, chroma = self.shading(flat(msi))
        colour = self.colour.lifted(flat(components))
        hue = self.hue.lifted(self.chromaticity(chroma)) / brightness
        matrices = [kernel.denominators.astype(np.float32) for kernel in (self.colour, self.hue)]
        first, second, count = np.cumsum([len(local), *map(len, matrices)])
        _, height, width = msi.shape
        step = max(_PIXELS_AT_ONCE // width, 1)
        buffer = np.empty((count, step * width), np.float32)
        for top in range(0, height, step):
            pixels = slice(top * width, min(top + step, height) * width)
            strip = buffer[:, : pixels.stop - pixels.start]
            strip[:first] = flat(local)[:, pixels]
            np.matmul(matrices[0], colour[:, pixels], out=strip[first:second])
            np.matmul(matrices[1], hue[:, pixels], out=strip[second:])
            np.divide(1, strip[first:], out=strip[first:])
            yield slice(top, top + step), strip.reshape(count, -1, width)
