"""The whole sensor model, from the spec where it speaks and from the sample where it does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.calibration.correction import Corrected, correct_hsi, correct_msi
from fusion.calibration.hsi import HsiModel, live_bands
from fusion.calibration.joint_fit import fit_sensors
from fusion.calibration.msi import MsiModel, fit_response, learn_msi, msi_groups
from fusion.calibration.radiometry import SpectralResponse
from fusion.calibration.search import agreement, leading_components
from fusion.calibration.sensors import Sensors
from fusion.errors import FusionError
from fusion.numerics.operators import flat
from fusion.numerics.sampling import SpatialResponse
from fusion.scene.patches import PairPatch
from fusion.scene.scene import Scene
from fusion.sensors.response import response_matrix
from fusion.sensors.spec import MsiSpec
from fusion.types import Array, Mask

_LEAST_AGREEMENT, _LEAST_ONCE_PLACED = 0.1, 0.7
"""A fitted displacement makes any two images agree a little."""


@dataclass(frozen=True)
class Calibration:
    """How to correct a patch, and the model of both images once they are corrected."""

    sensors: Sensors
    found_response: SpatialResponse | None
    """The HSI's shift and blur as the data alone show them, if there are enough."""
    live_msi: tuple[Mask, ...]
    """For each group of MSI bands."""
    delivered: SpectralResponse
    """The MSI before its gain is evened out, on the coefficients of `sensors.hsi`."""
    hsi: HsiModel
    msi: MsiModel
    displaced: bool
    """Whether the sample showed a displacement that varies."""

    @property
    def spatial(self) -> SpatialResponse:
        """The HSI's shift and blur that are used."""
        return self.sensors.spatial

    def physical_response(self, stated: bool = False) -> tuple[Array, Array]:
        """R and the bias of MSI = R Z + bias: as fitted, or as `stated` where there is one."""
        subspace = self.hsi.subspace
        response = self.msi.spectral.matrix @ (subspace.basis.T / subspace.noise)
        for place, band in enumerate(self.msi.spectral.bands):
            if stated and band.gain is not None:
                response[place] = band.gain * self.msi.response[place]
        bias = self.msi.spectral.offset - (response @ subspace.mean)[:, None, None]
        return response, bias.astype(np.float32)

    def correct(self, patch: PairPatch) -> Corrected:
        """A patch as it was read, made into what ideal sensors would have delivered."""
        placed = correct_hsi(patch.with_msi_bands(self.live_msi), self.sensors)
        return correct_msi(placed, self.delivered)


def calibrate(
    scene: Scene,
    patches: Sequence[PairPatch],
    learn_hsi: Callable[[Sequence[PairPatch]], HsiModel],
    spatial: SpatialResponse | None = None,
) -> tuple[Calibration, list[PairPatch]]:
    """Fit the model to a sample, and correct it. With a known `spatial`, sensors count as ideal."""
    hsi, spec = learn_hsi(patches), scene.msi_spec
    groups = msi_groups(patches)
    live_msi = tuple(live_bands(np.hstack([flat(s.image) for s in group])) for group in groups)
    if not live_msi[0].any():
        detail = "the finest MSI bands are constant or empty; check their nodata value and mask"
        raise FusionError("no-valid-data", detail)
    indexes = np.concatenate([layer.band_indexes for layer in scene.msi])[np.concatenate(live_msi)]
    patches = [patch.with_msi_bands(live_msi) for patch in patches]
    response = np.zeros((len(indexes), len(hsi.live)))
    if spec.response:
        response = response_matrix(spec.response, scene.hsi_bands, scene.msi_band_count, hsi.live)[
            indexes
        ]
    response = response[:, hsi.live]

    sensors = Sensors.plain(patches, hsi, tracks=not (spatial or scene.hsi_spec.shift_msi_pixels))
    sensors, found = (
        (sensors, spatial) if spatial else fit_sensors(patches, sensors, scene.hsi_spec)
    )
    patches = [patch for patch in patches if not patch.through(sensors.spatial).hsi.own.is_empty]
    # The patches are so small that threads would only wait for each other.
    placed = [correct_hsi(patch, sensors) for patch in patches]
    if found and not spatial:
        _require_same_ground(
            [p.through(found) for p in patches], [one.patch for one in placed], hsi
        )
    patches = [one.patch for one in placed]
    delivered = fit_response(patches, hsi, response, indexes, MsiSpec(), uneven=True)
    patches = [correct_msi(one, delivered).patch for one in placed]
    displaced = any(one.sizes.displacement for one in placed)
    if sensors.striped or sensors.detectors[1:] or displaced:
        # What was corrected took up directions of the subspace.
        hsi = again if np.array_equal((again := learn_hsi(patches)).live, hsi.live) else hsi
    msi = learn_msi(patches, hsi, response, indexes, spec)
    return Calibration(sensors, found, live_msi, delivered, hsi, msi, displaced), patches


def _require_same_ground(shifted: list[PairPatch], placed: list[PairPatch], hsi: HsiModel) -> None:
    def agree(patches: list[PairPatch], least: float) -> bool:
        patches = [replace(p, padded_hsi=p.hsi) for p in patches if not p.hsi.own.is_empty]
        return not patches or agreement(leading_components(patches, hsi)) > least

    if not (agree(shifted, _LEAST_AGREEMENT) or agree(placed, _LEAST_ONCE_PLACED)):
        raise FusionError(
            "images-do-not-match",
            "the detail of the HSI is not that of the MSI at any shift near their georeferencing; "
            "check that they show the same ground, mask clouds, or give hsi.shift_msi_pixels",
        )
