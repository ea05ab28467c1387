"""Pixels without data: finding them, and giving them values that filters can pass over."""

import numpy as np
from scipy import ndimage

from fusion.numerics.operators import blur
from fusion.types import Array, Mask


def fill_nearest(image: Array, valid: Mask) -> Array:
    """Give each invalid pixel its nearest valid one's values, or zero if there is none."""
    if valid.all():
        return image
    if not valid.any():
        return np.zeros_like(image)
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return np.ascontiguousarray(image[:, nearest[0], nearest[1]])


def fill_smoothly(image: Array, valid: Mask) -> Array:
    """Fill as `fill_nearest` does, without edges where one neighbour takes over from another."""
    filled = fill_nearest(image, valid)
    for sigma in () if valid.all() else (3.0, 1.5, 0.8):
        filled = np.where(valid, filled, blur(filled, sigma))
    return filled


def fill_gaps(image: Array) -> Array:
    """Give each NaN its nearest value in the same band, or zero if the band has none."""
    if not has_gaps(image):
        return image
    image = fill_nearest(image, occupied_pixels(image)).copy()
    for index in np.flatnonzero(np.isnan(image).any(axis=(1, 2))):
        image[index] = fill_nearest(image[index, None], ~np.isnan(image[index]))[0]
    return image


def has_gaps(image: Array) -> bool:
    """Tell whether any value is NaN, without making a mask of them."""
    return bool(np.isnan(image.min(initial=0)))


def complete_pixels(image: Array) -> Mask:
    """Mark the pixels that have a value in every band."""
    return np.asarray(~np.isnan(image.min(axis=0, initial=0)))


def occupied_pixels(image: Array) -> Mask:
    """Mark the pixels that have a value in any band."""
    if len(image) and not has_gaps(image[0]):
        return np.ones(image.shape[1:], bool)
    return np.asarray(~np.isnan(image).all(axis=0))
