"""What the pipeline asks of every method."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field

from fusion.calibration.calibrate import Calibration
from fusion.calibration.hsi import HsiModel, learn_hsi
from fusion.errors import FusionError
from fusion.methods.solution import Estimate
from fusion.numerics.operators import flat
from fusion.numerics.sampling import SpatialResponse
from fusion.numerics.statistics import subsample
from fusion.numerics.subspace import MOST_DIMENSIONS, SubspaceRule
from fusion.numerics.windows import Window
from fusion.quality.denoising_error import DenoisingError
from fusion.quality.uncertainty import Uncertainty
from fusion.scene.patches import PairPatch, SensorPatch
from fusion.scene.scene import Scene
from fusion.types import Document, Mask

Components = Annotated[int, Field(ge=1, le=64)] | Literal["auto"]

_MOST_SPECTRA = 20_000
"""The noise and the subspace gain nothing from more."""


class Model(Protocol):
    """What a method has learned of a scene: a small, frozen dataclass that solves any tile."""

    @property
    def hsi(self) -> HsiModel:
        """The HSI's live bands, noise and subspace."""

    @property
    def calibration(self) -> Calibration | None:
        """How the two sensors relate. An HSI alone has none."""

    @property
    def spatial(self) -> SpatialResponse:
        """Where the HSI's pixels lie on the output's grid, and their blur."""

    @property
    def margin(self) -> int:
        """The HSI pixels that it may need beyond a window."""

    @property
    def uncertainty(self) -> Uncertainty | DenoisingError:
        """What the sample shows of the result's error."""

    def covered(self, present: Mask) -> Mask:
        """The HSI pixels that get a result, from those that have data."""

    def solve(self, scene: Scene, padded_hsi: SensorPatch) -> Estimate:
        """Estimate the patch's window of the fine grid. Several threads may call it at once."""


class BaseMethod(Document):
    """A method's options, which are its part of the spec, and how it learns."""

    subspace: SubspaceRule = "svd"
    """How the spectral subspace is found."""
    dimension: int | None = Field(default=None, ge=1, le=64)
    """The subspace's size. By default, the directions that stand above the noise, up to 32."""

    tile_side: ClassVar[int] = 384
    """The side of a tile, in output pixels."""
    model_bytes: ClassVar[int] = 2 * 2**20
    """An upper estimate of the saved model."""

    @abstractmethod
    def check(self, scene: Scene) -> None:
        """Raise FusionError if the headers show inputs that this method cannot use."""

    @abstractmethod
    def learn(
        self, scene: Scene, output: Window, rng: np.random.Generator
    ) -> tuple[Model, list[PairPatch]]:
        """The model for an output window, and the sample that it was learned from."""

    def extra_flop(self, scene: Scene, shape: tuple[int, int]) -> float:
        """Roughly the most arithmetic that these options add to the defaults', on one tile."""
        return 0

    def most_terms(self, shape: tuple[int, int]) -> int:
        """The most coefficient images of a tile's solution."""
        return self.dimension or MOST_DIMENSIONS

    def resolved(self, model: Model) -> Self:
        """These options, with each default that depends on the scene filled in."""
        return self.model_copy(update={"dimension": model.hsi.subspace.dimension})

    def _learn_hsi(
        self, scene: Scene, patches: Sequence[PairPatch], rng: np.random.Generator
    ) -> HsiModel:
        share = _MOST_SPECTRA // len(patches)
        spectra = np.hstack([subsample(flat(p.padded_hsi.image), share, rng) for p in patches])
        images = [patch.padded_hsi.image for patch in patches]
        return learn_hsi(
            spectra, scene.hsi_bands, scene.hsi_spec, self.subspace, self.dimension, images
        )


def invalid(detail: str) -> FusionError:
    """The error for a request that a method cannot serve."""
    return FusionError("invalid-request", detail)
