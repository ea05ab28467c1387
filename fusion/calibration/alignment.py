"""A patch's two images side by side, with each HSI pixel's true position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from fusion.calibration.forward import BlurredImage
from fusion.calibration.hsi import HsiModel
from fusion.calibration.lattice import Lattice
from fusion.numerics.gaps import complete_pixels, fill_nearest
from fusion.numerics.operators import Degradation, blur, mix
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.windows import Window
from fusion.scene.patches import LEAST_COVERAGE, PairPatch
from fusion.types import Array, Mask

_NOWHERE = np.zeros((2, 3))
MARGIN = 3
"""HSI pixels around the window, which a displacement may bring into it."""

_DETAIL = 1.0
"""The deviation of the blur that parts detail from haze and light, in HSI pixels."""


def detail(image: Array, mask: Mask) -> Array:
    """An image without its local mean over the marked pixels; zero at the others."""
    if not mask.any():
        return np.zeros_like(image)
    weights = mask.astype(np.float32)
    image = image.copy() if mask.all() else np.where(mask, image, 0)
    # Without its level, or rounding would scale with that.
    image -= image.sum(axis=(-2, -1), keepdims=True) / weights.sum()
    image *= weights
    smooth = blur(image, _DETAIL)
    smooth *= weights / (blur(weights, _DETAIL) + 1e-6)
    return np.asarray(np.subtract(image, smooth, out=image))


@dataclass(frozen=True)
class Alignment:
    """Images and fields lie on the HSI pixels `own`. Lengths are in HSI pixels."""

    patch: PairPatch
    own: Window
    coefficients: Array
    valid: Mask
    smooth: Array
    """The displacement's smooth part, as (2, rows, columns)."""
    jitter: Array
    """The part of it that is each pixel's own."""
    gain: Array
    """The contrast of the MSI's detail, over its mean."""
    lattice: Lattice | None = None
    """The swath whose pixels the jitter follows, if there is one."""
    reference: Array | None = None
    """Takes the coefficients to those of the detector that is aligned, if there are several."""

    @classmethod
    def of(cls, patch: PairPatch, hsi: HsiModel, affine: Array = _NOWHERE) -> "Alignment":
        """With each pixel i displaced by `affine` @ [1, i], and none by default."""
        corners = np.array([(span.start, span.stop) for span in patch.hsi.own])
        moves = affine[:, :1] + affine[:, 1:] @ np.reshape(np.meshgrid(*corners), (2, 4))
        rows, columns = -moves.mean(axis=1).round().astype(int)
        margin = MARGIN + round(np.ptp(moves, axis=1).max() / 2)
        pixels = patch.padded_hsi.cut(patch.hsi.own.move((rows, columns)).grow((margin, margin)))
        smooth = (
            mix(affine[:, 1:], np.mgrid[pixels.own].astype(np.float32)) + affine[:, :1, None]
        ).astype(np.float32)
        return cls(
            patch,
            pixels.own,
            *hsi.project(pixels.image),
            smooth,
            0 * smooth,
            np.ones_like(smooth[0]),
        )

    @property
    def spatial(self) -> SpatialResponse:
        """The response that the displacement is counted from."""
        return self.patch.padded_hsi.spatial

    @property
    def hsi(self) -> Array:
        """The components of the HSI that `positions` hold for."""
        return (
            self.coefficients if self.reference is None else mix(self.reference, self.coefficients)
        )

    @property
    def displaced(self) -> bool:
        """Whether any pixel lies off its nominal place."""
        return bool(self.smooth.any() or self.jitter.any())

    @cached_property
    def positions(self) -> Array:
        """Where each pixel really looks."""
        return np.asarray(np.mgrid[self.own] + self.smooth + self.jitter)

    @cached_property
    def msi(self) -> Array:
        """The fine MSI bands, with their holes filled."""
        image = self.patch.msi[0].image
        return fill_nearest(image, complete_pixels(image))

    @cached_property
    def usable(self) -> Mask:
        """The pixels that have data, and whose ground the MSI shows."""
        usable = self.valid & self.inside(self.positions)
        if not (shown := complete_pixels(self.patch.msi[0].image)).all():
            usable &= self.observe(shown[None].astype(np.float32))[0] >= LEAST_COVERAGE
        return np.asarray(usable)

    def inside(self, positions: Array) -> Mask:
        """Which positions lie among the pixels that the window explains."""
        rows, columns = (
            (at > span.start - 0.5) & (at < span.stop - 0.5)
            for at, span in zip(positions, self.patch.hsi.own, strict=True)
        )
        return np.asarray(rows & columns)

    def blurred(self, image: Array, *responses: SpatialResponse) -> BlurredImage:
        """A fine image of the window, behind this blur, or behind each of some others."""
        return BlurredImage(image, responses or [self.spatial], self.patch.padded_hsi.fine)

    def observe(self, image: Array, *responses: SpatialResponse) -> Array:
        """A fine image as the HSI's pixels would show it, through this response or some others."""
        if self.displaced or self.patch.resampling:
            return self.read(self.blurred(image, *responses), self.smooth + self.jitter)
        fine = self.patch.padded_hsi.fine
        seen = (Degradation.of(one, self.own, fine)(image) for one in responses or [self.spatial])
        return np.concatenate(list(seen))

    def read(self, blurred: BlurredImage, displacement: Array) -> Array:
        """The pixels under some displacement, resampled as the HSI's were, if they were."""
        plain = blurred(np.mgrid[self.own] + displacement)
        if not (resampling := self.patch.resampling):
            return plain
        ratio, corner = (
            np.reshape(pair, (2, 1, 1)) for pair in (self.spatial.ratio, self.own.corner)
        )

        def at(centres: Array) -> Array:
            places = np.nan_to_num(centres) / ratio - 0.5
            moves = [
                ndimage.map_coordinates(d, places - corner, order=1, mode="nearest")
                for d in displacement
            ]
            return blurred(places + moves)

        resampled = resampling(at, len(plain), self.own)
        return np.where(np.isnan(resampled), plain, resampled)
