"""How badly a sensor model explains a sample, and how that changes with its parameters.

Through the right model, the MSI's detail lies in the span of the HSI's. The misfit is what is left,
whitened, with clouds and change weighted out. Every parameter that holds for the whole scene is
fitted to it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from fusion.calibration.agreement import clear_pixels
from fusion.calibration.alignment import Alignment, detail
from fusion.calibration.noise import FAINTEST
from fusion.numerics.operators import flat
from fusion.numerics.robust import FREEDOM, student_weights
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.statistics import fit_linear, inverse_root, principal_axes
from fusion.types import Array, Mask

LEAST_PIXELS = 36
ENOUGH_PIXELS = 4000
_LEAST_GAIN = 0.05
"""The share of the misfit that another model must remove."""


class Misfit:
    """Samples are (variables, pixels), over the usable pixels of some aligned patches."""

    def __init__(self, alignments: Sequence[Alignment], masks: Sequence[Mask]) -> None:
        self.parts = [(a, mask) for a, mask in zip(alignments, masks, strict=True) if mask.any()]
        hsi = self.details(lambda a: a.hsi).astype(np.float64)
        self.design, self.weights = hsi[: hsi.shape[1] // 4], np.ones(hsi.shape[1])

    @classmethod
    def of(cls, alignments: Sequence[Alignment]) -> "Misfit | None":
        """None if too few pixels have data in both images."""
        # The outermost pixels are left out, since they see ground that the MSI does not hold.
        masks = [a.usable & ndimage.binary_erosion(a.inside(a.positions)) for a in alignments]
        if sum(mask.sum() for mask in masks) < LEAST_PIXELS:
            return None
        parts = zip(alignments, masks, strict=True)
        return cls(alignments, [clear_pixels(a.hsi, a.observe(a.msi), mask) for a, mask in parts])

    def details(self, image: Callable[[Alignment], Array]) -> Array:
        """The detail of an image that each patch gives on its HSI pixels."""
        return np.concatenate([detail(image(a), mask)[..., mask] for a, mask in self.parts], -1)

    def msi(self, *responses: SpatialResponse) -> Array:
        """(responses, bands, pixels): the MSI's detail, through each of these."""
        details = self.details(lambda a: a.observe(a.msi, *responses) / a.gain)
        return details.reshape(len(responses), -1, details.shape[-1])

    def linearised(self, here: Array, nudged: Array, by_band: bool = False) -> tuple[Array, Array]:
        """The whitened residuals of the MSI's detail `here`, and their change to each `nudged`.

        Their covariance is held, or `by_band` only each one's variance, which suits small steps
        and those that change how the bands relate.
        """
        whitening, spread = self._whitening(here := here.astype(np.float64))
        weights, stack = self.weights, np.concatenate([here[None], nudged]) / spread
        # At one covariance, or a wider blur would win by leaving less noise and less to explain.
        floor = (FAINTEST / 3) ** 2 * np.eye(len(here))
        covariances = (stack * (weights / weights.sum())) @ stack.transpose(0, 2, 1) + floor
        covariances *= np.eye(len(here)) if by_band else 1
        unit = inverse_root(covariances[0])
        values, axes = principal_axes(unit @ covariances @ unit.T)
        steadying = (axes / np.sqrt(values + 1e-12)[:, None]) @ axes.transpose(0, 2, 1)
        stack = (whitening @ np.linalg.inv(unit) @ steadying @ unit @ stack).reshape(
            -1, len(weights)
        )
        stack -= fit_linear(self.design, stack, weights) @ self.design
        stack = flat((stack * np.sqrt(weights)).reshape(-1, *here.shape))
        return stack[0], stack[1:] - stack[0]

    def unexplained(self, spatial: SpatialResponse) -> float:
        """The share of the MSI's detail that the HSI's leaves, in the median band."""
        whitening, _ = self._whitening(self.msi(spatial)[0].astype(np.float64))
        return float(np.median((np.linalg.inv(whitening) ** 2).sum(axis=1)))

    def cost(self, here: Array) -> float:
        """Minus the log likelihood of the MSI's detail, for each pixel, but for a constant."""
        whitening, spread = self._whitening(here.astype(np.float64))
        tails = (FREEDOM + len(here)) / 2 * -np.log(self.weights).mean()
        return float(np.log(spread).sum() - np.linalg.slogdet(whitening)[1] + tails)

    def _whitening(self, here: Array) -> tuple[Array, Array]:
        """Renew the weights. Gives each band's deviation last, and what whitens its misfit then."""
        floor = (FAINTEST / 3) ** 2 * np.eye(len(here))
        for _ in range(3):
            shares = self.weights / self.weights.sum()
            spread = np.sqrt(here**2 @ shares + 1e-60)[:, None]
            left = (here - fit_linear(self.design, here, shares) @ self.design) / spread
            whitening = inverse_root((left * shares) @ left.T + floor)
            self.weights = student_weights(whitening @ left)
        return whitening, spread

    def prefers(self, other: SpatialResponse, spatial: SpatialResponse, parameters: int) -> bool:
        """Whether it gains more than so many parameters would anyway."""
        both = self.msi(spatial, other)
        residuals, (change,) = self.linearised(both[0], both[1:])
        return improves(residuals, residuals + change, parameters, len(both[0]))


def improves(before: Array, after: Array, parameters: int, bands: int) -> bool:
    """Whether residuals fell by more than the parameters would gain on pixels not yet seen."""
    share = 1 - _LEAST_GAIN * min(3 / bands, 1) - 2 * parameters / len(before)
    return bool(after @ after < share * (before @ before))
