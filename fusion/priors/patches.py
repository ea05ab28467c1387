"""Denoising an image with a Gaussian mixture on its patches, across all its bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusion.numerics.operators import flat
from fusion.numerics.statistics import covariance, principal_axes
from fusion.priors.mixture import Count, Mixture, fit_mixture
from fusion.types import Array, Mask

_FAINTEST_DIRECTION = 1.1
"""Directions of the patches with less variance than this are noise, and are dropped."""
_TELLING = 12
"""So many leading directions choose a patch's component. All of them would gain 0.03 dB."""
_PIXELS_AT_ONCE = 8192
"""How many patches are filtered together, which bounds the memory."""


def patches_of(image: Array, side: int) -> Array:
    """Return every patch inside the image, as (bands * side * side, rows, columns)."""
    windows = sliding_window_view(image, (side, side), (1, 2)).transpose(0, 3, 4, 1, 2)
    return windows.reshape(-1, *windows.shape[3:])


def sample_patches(
    images: Sequence[tuple[Array, Mask]], side: int, count: int, rng: np.random.Generator
) -> Array:
    """Draw about `count` patches around valid pixels, as (bands * side * side, patches).

    Each may also come turned by half a circle, which doubles what a small image offers.
    """
    total = sum(int(valid.sum()) for _, valid in images)
    parts = []
    for image, valid in images:
        padded = np.pad(image, [(0, 0), *[(side // 2, (side - 1) // 2)] * 2], "symmetric")
        windows = sliding_window_view(padded, (side, side), (1, 2)).transpose(0, 3, 4, 1, 2)
        for turned in (windows, windows[:, ::-1, ::-1]):
            chosen = rng.random(valid.shape) * 2 * total < count
            parts.append(turned[..., valid & chosen].reshape(len(image) * side**2, -1))
    return np.ascontiguousarray(np.hstack(parts))


@dataclass(frozen=True)
class PatchDenoiser:
    """Denoises a (bands, rows, columns) image whose noise is white and of unit variance.

    Each patch y, in its leading principal directions, takes the Wiener estimate of the mixture's
    likeliest component k:

        x = mean_k + F_k (y - mean_k),   F_k = C_k (C_k + I)^-1

    Overlapping estimates are averaged with the weights 1 / (trace(F_k) + 1). The mixture is learned
    from the noisy image itself (Teodoro et al., 2015).
    """

    side: int
    mean: Array
    directions: Array
    """The principal directions that are kept, as (patch values, directions)."""
    mixture: Mixture

    @classmethod
    def learn(
        cls,
        images: Sequence[tuple[Array, Mask]],
        components: Count,
        rng: np.random.Generator,
        side: int = 3,
        training_patches: int = 16_000,
        most_directions: int = 64,
    ) -> "PatchDenoiser":
        """Fit the directions and the mixture to patches of noisy images, each with its mask."""
        patches = sample_patches(images, side, training_patches, rng)
        mean = patches.mean(axis=1, keepdims=True)
        variances, axes = principal_axes(covariance(patches))
        kept = int(np.clip((variances > _FAINTEST_DIRECTION).sum(), 1, most_directions))
        if variances[min(kept, len(variances) - 1)] > 4:  # a clean image: dropping would blur it
            kept = int((variances > 4).sum())
        directions = axes[:, :kept].astype(np.float32)
        mixture = fit_mixture(directions.T @ (patches - mean), components, rng, _TELLING)
        return cls(side, mean, directions, mixture)

    def __call__(self, image: Array) -> Array:
        """Each patch is filtered by its likeliest component, and weighted by its precision."""
        side, (bands, rows, columns) = self.side, image.shape
        padded = np.pad(image, [(0, 0), *[(side - 1, side - 1)] * 2], "symmetric")
        total, weight = np.zeros_like(padded), np.zeros_like(padded[0])
        step = max(_PIXELS_AT_ONCE // columns, 1)
        for top in range(0, rows + side - 1, step):
            patches = patches_of(padded[:, top : top + step + side - 1], side)
            height, width = patches.shape[1:]
            estimates, precisions = self._filter(flat(patches) - self.mean)
            estimates = estimates.reshape(bands, side, side, height, width)
            for i, j in np.ndindex(side, side):
                place = np.s_[top + i : top + i + height, j : j + width]
                total[:, *place] += estimates[:, i, j]
                weight[place] += precisions.reshape(height, width)
        inside = np.s_[side - 1 : side - 1 + rows, side - 1 : side - 1 + columns]
        return np.asarray(total[:, *inside] / weight[inside])

    def _filter(self, centred: Array) -> tuple[Array, Array]:
        """The patches' estimates times their precisions, and those precisions."""
        matrices, offsets, precisions = self._filters
        if len(matrices) == 1:
            return matrices[0] @ centred + offsets[0], np.full_like(centred[0], precisions[0])
        leading = self.directions[:, : self._telling.means.shape[1]].T @ centred
        labels = self._telling.likeliest(leading)
        order = np.argsort(labels, kind="stable")
        patches, edges = (
            centred.take(order, axis=1),
            np.searchsorted(labels[order], range(len(matrices) + 1)),
        )
        for matrix, offset, (start, stop) in zip(matrices, offsets, pairwise(edges), strict=True):
            np.add(matrix @ patches[:, start:stop], offset, out=centred[:, start:stop])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return centred.take(places, axis=1), precisions[labels]

    @cached_property
    def _telling(self) -> Mixture:
        """The mixture on the leading directions, which suffice to choose the component."""
        return self.mixture.marginal(_TELLING)

    @cached_property
    def _filters(self) -> tuple[Array, Array, Array]:
        """Each component's estimate as an affine map of a centred patch, times its precision."""
        wiener, means = self.mixture.filters(), self.mixture.means[..., None]
        precisions = 1 / (np.trace(wiener, axis1=1, axis2=2) + 1)
        matrices = self.directions @ wiener @ self.directions.T
        offsets = self.mean + self.directions @ (means - wiener @ means)
        weighted = (precisions[:, None, None] * part for part in (matrices, offsets))
        matrices, offsets, precisions = (x.astype(np.float32) for x in (*weighted, precisions))
        return matrices, offsets, precisions
