"""Fitting the parts of the sensor model that hold for the whole scene, in turns.

One fault that is left out passes for another: a displacement reads as a wide blur, and a blur as a
low gain. So each part is fitted with all the others in place, until none has more to find.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.calibration.alignment import Alignment
from fusion.calibration.detectors import find_detectors
from fusion.calibration.misfit import ENOUGH_PIXELS, Misfit
from fusion.calibration.registration import adjusted, fit_spatial, gaussian_like, refine
from fusion.calibration.regrid import regrid
from fusion.calibration.search import leading_components, whole_pixel_shift
from fusion.calibration.sensors import Sensors
from fusion.calibration.stripes import striped_axis
from fusion.numerics.gaps import fill_gaps
from fusion.numerics.sampling import SpatialResponse
from fusion.scene.patches import PairPatch
from fusion.sensors.spec import HsiSpec
from fusion.types import Array

logger = logging.getLogger(__name__)

_TURNS = 4
_SETTLED = 0.015
"""In HSI pixels."""
_POOR_FIT = 0.05
_EVEN = 0.01
"""A gain that varies less than this misleads no other part."""


def fit_sensors(
    patches: Sequence[PairPatch], start: Sensors, spec: HsiSpec
) -> tuple[Sensors, SpatialResponse | None]:
    """The sensors, which respect the spec, and the spatial response that the data alone show.

    That is None if too few pixels have data in both images.
    """
    hsi, shift = start.hsi, whole_pixel_shift(leading_components(patches, start.hsi))
    found = adjusted(start.spatial, [*shift, 0, 0])
    patches, alignments = _enough(patches, found, start)
    if not (misfit := Misfit.of(alignments)):
        return start, None
    stated = start.spatial if spec.psf else None
    nominal, found = found, fit_spatial(misfit, found, stated)
    # A blur that was widened to hide a displacement would keep it hidden.
    if poor := misfit.unexplained(found) > _POOR_FIT:
        found = refine(misfit, nominal, free=2)
    sensors = replace(start, spatial=found)
    alignments = [Alignment.of(patch.through(sensors.spatial), hsi) for patch in patches]
    sensors = replace(sensors, striped=striped_axis(alignments[:2], hsi))

    for turn in range(_TURNS):
        alignments = list(map(sensors.align, patches, alignments))
        if not (misfit := Misfit.of(alignments)):
            break
        displaced = any(alignment.displaced for alignment in alignments)
        uneven = any(alignment.gain.std() > _EVEN for alignment in alignments)
        before, last = sensors, turn == _TURNS - 1
        # The blur's shape is slow to fit, so it waits until the pixels are in place.
        if displaced and not last:
            found = refine(misfit, gaussian_like(found))
            last = bool(turn) and _settled(sensors, found)
        if (last or not displaced) and (turn or poor or uneven or sensors.striped):
            found = fit_spatial(misfit, found, stated)
        delivered = dict(zip(map(id, alignments), patches, strict=True))
        sensors = _refitted(replace(sensors, spatial=found), misfit, delivered, turn)
        logger.debug("Turn %d: %s, %d detectors", turn, found, len(sensors.detectors))
        doubtful = displaced or ((uneven or poor) and not turn) or sensors.detectors[1:]
        known = last and len(sensors.detectors) == len(before.detectors)
        if not (sensors.tone.found or sensors.optics.found) and (known or not doubtful):
            break
    blur = start.spatial if spec.psf and spec.psf.kernel else found
    origin = (start.spatial if spec.shift_msi_pixels else found).origin
    return replace(sensors, spatial=blur.at(origin)), found


def _settled(sensors: Sensors, found: SpatialResponse) -> bool:
    """Whether a turn left the blur where it was, and no part needs further steps of its own."""
    moves = np.divide(found.shift_from(sensors.spatial), found.ratio)
    widths = [a.fwhm - b.fwhm for a, b in zip(found, sensors.spatial, strict=True)]
    still = np.abs([*moves, *np.divide(widths, 2)]).max() < _SETTLED
    return bool(still and not (sensors.tone.found or sensors.optics.found))


def _enough(
    patches: Sequence[PairPatch], spatial: SpatialResponse, sensors: Sensors
) -> tuple[list[PairPatch], list[Alignment]]:
    """The first patches that hold enough pixels under this response, and their alignments."""
    kept, alignments, pixels = [], [], 0
    for patch in patches:
        if pixels < ENOUGH_PIXELS and not patch.through(spatial).hsi.own.is_empty:
            kept.append(patch)
            alignments.append(Alignment.of(patch.through(spatial), sensors.hsi))
            pixels += int(alignments[-1].usable.sum())
    return kept, alignments


def _refitted(
    sensors: Sensors, misfit: Misfit, delivered: dict[int, PairPatch], turn: int
) -> Sensors:
    """With new tone curves, detectors and optics of the MSI's bands."""
    hsi, spatial = sensors.hsi, sensors.spatial

    def tone_terms(a: Alignment) -> Array:
        terms = sensors.tone.terms(fill_gaps(delivered[id(a)].msi[0].image))
        observed = a.observe(np.concatenate([sensors.optics.correct(t) for t in terms]), spatial)
        return np.asarray(observed.reshape(len(terms), -1, *a.own.shape) / a.gain)

    tone = sensors.tone.refitted(misfit, misfit.details(tone_terms))
    if tone.found and not turn:  # the rest would be fitted to a curve that is gone
        return replace(sensors, tone=tone)
    detectors = find_detectors(misfit, hsi, spatial)
    if len(detectors) != len(sensors.detectors):
        return replace(sensors, tone=tone, detectors=detectors)
    if detectors[1:]:
        # An MSI band would seem to lie apart if the detector that sees it does.
        placed = (replace(a, patch=a.patch.through(spatial)) for a, _ in misfit.parts)
        patches = [regrid(a, detectors, hsi, spatial) for a in placed]
        misfit = Misfit.of([Alignment.of(patch, hsi) for patch in patches]) or misfit
    optics = sensors.optics.refitted(misfit, spatial) if len(tone.low) > 1 else sensors.optics
    return replace(sensors, tone=tone, detectors=detectors, optics=optics)
