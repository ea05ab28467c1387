"""Denoising and inpainting an HSI alone, after FastHyDe (Zhuang and Bioucas-Dias, 2018).

The bands are whitened and projected on the subspace, each pixel from the bands that it has. The
eigen-images are then denoised by a Gaussian mixture on their patches: with x a patch of the
(dimension, rows, columns) coefficients and (mu, C) its likeliest component, the estimate
mu + C (C + I)^-1 (x - mu) minimises the expected squared error under that component.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from scipy import ndimage

from fusion.calibration.correction import Sizes
from fusion.calibration.hsi import HsiModel
from fusion.methods.base import BaseMethod, Components, invalid
from fusion.methods.solution import Convergence, Estimate, Solution
from fusion.numerics.gaps import fill_smoothly
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.operators import blur
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.statistics import covariance
from fusion.numerics.subspace import Subspace, find_subspace
from fusion.numerics.windows import Window
from fusion.priors.patches import PatchDenoiser
from fusion.quality.denoising_error import DenoisingError
from fusion.quality.restoration import Residual, noise_levels, significant
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.scene.sample import draw_sample
from fusion.scene.scene import Scene
from fusion.scene.training import read_training
from fusion.types import Array, Mask

_WIDEST_GAP = 4
"""Dead pixels and lines up to this wide are inpainted. A larger hole stays without data."""
_SMOOTHING = 1.0
_SIDE = 2
"""The side of a patch. It spans every eigen-image, so a larger one has more values than can be
learned."""
_PATCHES, _DIRECTIONS = 42_000, 128


class Denoise(BaseMethod):
    """Denoising and inpainting, for an HSI that is sent alone."""

    name: Literal["denoise"] = "denoise"
    components: Components = 64
    """The size of the Gaussian mixture, or `auto` to choose by model selection."""

    tile_side: ClassVar[int] = 160
    """Its tiles hold every band at full size, and should still fit the cache."""
    model_bytes: ClassVar[int] = 10 * 2**20

    def check(self, scene: Scene) -> None:
        """Refuse an MSI, and a training raster with other bands than the HSI's."""
        if scene.msi or scene.msi_spec.response:
            raise invalid("the method denoise takes an HSI alone; leave the MSI out, or fuse")
        if scene.training and len(scene.training.bands) != len(scene.hsi_bands):
            raise invalid(
                f"the training raster has {len(scene.training.bands)} bands and the HSI has "
                f"{len(scene.hsi_bands)}; for denoise, send a clean cube with the HSI's bands "
                "and units"
            )

    def learn(
        self, scene: Scene, output: Window, rng: np.random.Generator
    ) -> tuple["Denoiser", list[PairPatch]]:
        """Learn the subspace and the mixture, from the HSI or from the training raster."""
        # With no MSI, the HSI is the only teacher of a much larger mixture.
        sample = draw_sample(scene, output, scene.nominal_response, margin=0, budgets=3)
        hsi, images = self._learn_hsi(scene, sample, rng), [p.padded_hsi.image for p in sample]
        training = read_training(scene.training) if scene.training else None
        hsi = replace(hsi, subspace=self._smooth_subspace(images, hsi))
        examples = [hsi.project(image) for image in (images if training is None else [training])]
        if training is not None:  # it is clean, and the mixture is learned under unit noise
            examples = [(x + rng.standard_normal(x.shape, np.float32), ok) for x, ok in examples]
        examples = [(fill_smoothly(x, valid), valid) for x, valid in examples]
        patches = PatchDenoiser.learn(examples, self.components, rng, _SIDE, _PATCHES, _DIRECTIONS)
        few = [fill_smoothly(*hsi.project(image))[:, :64, :64] for image in images[:4]]
        error = DenoisingError.learn(hsi.subspace, few, [patches(x) for x in few])
        levels = noise_levels([image[hsi.live] for image in images[:4]], hsi.subspace)
        return Denoiser(hsi, scene.nominal_response, patches, levels, error), sample

    def _smooth_subspace(self, images: Sequence[Array], hsi: HsiModel) -> Subspace:
        """A slight blur lifts faint, smooth components above the noise."""
        if self.subspace == "hysime":
            return hsi.subspace
        known, parts = hsi.subspace, []
        for image in images:
            coefficients, valid = hsi.project(image)
            guess = known.cube(fill_smoothly(coefficients, valid)).image()
            whole = np.where(np.isnan(image[hsi.live]), guess, image[hsi.live])
            parts.append(blur(whole, _SMOOTHING)[:, valid])
        samples, passed = np.hstack(parts), 1 / (4 * np.pi * _SMOOTHING**2)
        independent = max(int(2 * passed * samples.shape[1]), 1)
        noise = known.noise * np.sqrt(passed)
        found = find_subspace(
            known.mean, covariance(samples), independent, noise, hsi.order, None, self.dimension
        )
        if found.dimension < known.dimension:  # too few pixels for the blur to pay
            return known
        variances = ((found.variances - 1) * passed).clip(0) + 1
        return replace(found, noise=known.noise, variances=variances)


@dataclass(frozen=True)
class Denoiser:
    """The `Model` of an HSI alone."""

    hsi: HsiModel
    spatial: SpatialResponse
    patches: PatchDenoiser
    levels: Array
    """The noise's variance at each scale of the restoration."""
    uncertainty: DenoisingError
    calibration: None = None
    margin: int = 0

    def covered(self, present: Mask) -> Mask:
        """The pixels that have data, and the narrow gaps between them, which are inpainted."""
        square = np.ones((_WIDEST_GAP + 1,) * 2)
        return np.asarray(~ndimage.binary_opening(~present, square))

    def solve(self, scene: Scene, padded_hsi: SensorPatch) -> Estimate:
        """Denoise the patch's window."""
        image = padded_hsi.cut(padded_hsi.fine).image
        coefficients, valid = self.hsi.project(image)
        coefficients = fill_smoothly(coefficients, valid)
        for _ in range(0 if valid.all() else 10):
            coefficients = np.where(valid, coefficients, blur(coefficients, 0.6))
        subspace, denoised = self.hsi.subspace, self.patches(coefficients)
        cube = subspace.cube(denoised)
        residual = Residual.of(self.hsi.used_bands(image), cube.image(), subspace.noise)
        lacking = (
            LowRankCube.of(residual.image)
            if scene.exact
            else significant(residual, self.levels, self.hsi)
        )
        cube += replace(
            lacking, spectra=(subspace.noise[:, None] * lacking.spectra).astype(np.float32)
        )
        convergence = Convergence(components=len(self.patches.mixture.weights))
        variance = self.uncertainty(coefficients, denoised, valid)
        solution = Solution(cube, convergence, bounded=not scene.exact)
        return Estimate(solution, padded_hsi, np.zeros_like(image[:1]), variance, Sizes())
