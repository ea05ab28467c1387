"""Each band's noise, from what the other bands cannot predict of it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from fusion.numerics.gaps import complete_pixels
from fusion.numerics.operators import flat, mix
from fusion.numerics.statistics import covariance
from fusion.types import Array, Mask

FAINTEST = 1e-3
"""Noise counts as at least this share of a band's spread, which float32 can still whiten."""
_FLATTEST_SHARE = 0.1
_COARSE, _NEXT_FINEST = [1, 2, 3, 4, 6], [5, 7]
"""Places among the nine cosines of a patch."""
_LEAST_SHARE = 0.3
"""The share of the flattest patches' finest cosine that is always taken for noise."""
_LEAST_IN_STEPS = 0.6
"""The share of its variance that noise shows in a step, even if resampling has smoothed it."""
_MOST_STEPS = 4000
_MANY_PATCHES = 400
_MOST_PATCHES = 40_000


def predict_bands(moments: Array, pixels: int, order: Array) -> tuple[Array, Array]:
    """From a covariance: the regression of each band on the others, and the variance it leaves.

    Where pixels are few, a band is regressed on its neighbours in `order` alone.
    """
    spread = np.sqrt(np.diag(moments)) + 1e-30
    correlation = moments / np.outer(spread, spread)
    predictor, variances = np.zeros_like(moments), np.zeros(len(moments))
    for bands in np.array_split(order, math.ceil(len(order) / max(pixels // 2, 1))):
        block = np.ix_(bands, bands)
        precision = np.linalg.inv(correlation[block] + 1e-9 * np.eye(len(bands)))
        predictor[block] = np.eye(len(bands)) - precision / np.diag(precision)[:, None]
        variances[bands] = pixels / max(pixels - len(bands), 1) / np.diag(precision)
    return predictor * spread[:, None] / spread, variances * spread**2


def flat_patch_variance(images: Sequence[Array]) -> Array:
    """Each band's noise variance, for images with few bands. Zero if no patch shows any.

    The finest cosine of a 3 x 3 patch holds the least texture. It is read on the flattest patches,
    which are chosen by their coarse cosines so that the choice does not depend on its noise. Noise
    is equal in all cosines and texture is not, so what texture is left is extrapolated away.
    """
    bands = len(images[0])
    step = math.ceil(math.sqrt(sum(image[0].size for image in images) / _MOST_PATCHES))
    parts = [
        sliding_window_view(image, (3, 3), (1, 2))[:, ::step, ::step].reshape(bands, -1, 9)
        for image in images
        if min(image.shape[1:]) >= 3
    ]
    patches = np.concatenate([np.zeros((bands, 0, 9), np.float32), *parts], axis=1)
    cosine = fft.dct(np.eye(3, dtype=np.float32), norm="ortho", axis=0)
    cosines = (patches - patches[..., 4:5]) @ np.kron(cosine, cosine).T
    # Saturated and filled patches are flat, but have no noise to read.
    activity = np.einsum("bpc,bpc->bp", *[cosines[..., _COARSE]] * 2)
    usable = np.flatnonzero(complete_pixels(cosines[..., 0]) & (activity > 0).all(axis=0))
    if len(usable) < 2:
        return np.zeros(bands)
    activity = activity[:, usable]
    ranking = usable[np.argsort((activity / activity.mean(axis=1, keepdims=True)).sum(axis=0))]
    chosen = ranking[: max(int(_FLATTEST_SHARE * len(usable)), 20 * bands)]
    predictor, left = predict_bands(
        covariance(cosines[:, chosen, 8]), len(chosen), np.arange(bands)
    )
    if len(usable) < _MANY_PATCHES:
        return left
    groups = np.array_split(ranking[: len(ranking) * 2 // 3], 4)
    unpredicted = np.eye(bands) - predictor
    powers = np.array([(mix(unpredicted, cosines[:, group]) ** 2).mean(axis=1) for group in groups])
    finest, next_finest = powers[..., 8], powers[..., _NEXT_FINEST].mean(axis=2)
    slope = ((finest[-1] - finest[0]) / (np.ptp(next_finest, axis=0) + 1e-30)).clip(0, 0.5)
    texture = slope / (1 - slope) * (next_finest[0] - finest[0]).clip(0)
    return np.asarray(np.maximum(left - texture, _LEAST_SHARE * left))


def step_variance(images: Sequence[Array], live: Mask, order: Array) -> Array:
    """A ceiling on each live band's noise variance, from the steps between neighbouring pixels.

    The other bands cannot predict a material that only one band shows, but unlike noise it is the
    same in the next pixel. Zero if there are too few steps.
    """
    stride = 2 + sum(image[0].size for image in images) // (2 * _MOST_STEPS)
    steps = np.hstack([flat(np.diff(image[:, ::stride], axis=2)[live]) for image in images])
    steps = steps[:, complete_pixels(steps)][:, :: 1 + steps.shape[1] // _MOST_STEPS]
    if steps.shape[1] < 4 * len(steps):
        return np.zeros(len(steps))
    return np.asarray(
        predict_bands(covariance(steps), steps.shape[1], order)[1] / 2 / _LEAST_IN_STEPS
    )
