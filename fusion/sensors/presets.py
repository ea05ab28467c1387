"""The spectral responses of well-known sensors."""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from fusion.errors import FusionError
from fusion.sensors.edges import PUBLISHED_EDGES
from fusion.sensors.spec import Curve
from fusion.types import Document

BandKind = Literal["multispectral", "panchromatic", "cirrus"]
_KINDS: dict[str, BandKind] = {"PAN": "panchromatic", "B10": "cirrus"}


class SensorBand(Document):
    """One band of a preset: its response curve, and the centre and width that summarise it."""

    name: str
    kind: BandKind
    center_nm: float
    """Midway between the outermost points at half of the peak response."""
    fwhm_nm: float
    curve: Curve


class Sensor(Document):
    """A preset: the spectral responses of a known sensor's bands, and where they come from."""

    name: str
    title: str
    source: Literal["measured curves", "published band edges"]
    credit: str
    bands: list[SensorBand]

    def band(self, name: str) -> SensorBand:
        """Find a band by its name, whatever its case or zero padding."""
        key = name_key(name)
        for band in self.bands:
            if key == name_key(band.name) or (key, band.kind) == ("pan", "panchromatic"):
                return band
        known = ", ".join(band.name for band in self.bands)
        detail = f"{self.name} has no band {name[:40]!r}; use one of {known}"
        raise FusionError("invalid-response", detail)


def sensor_names() -> list[str]:
    """List the names that `sensor` accepts, those with measured curves first."""
    return list(_presets())


def sensor(name: str) -> Sensor:
    """Find a preset by its name, whatever its case or punctuation."""
    if found := _presets().get(name_key(name)):
        return found
    detail = (
        f"there is no sensor preset {name[:40]!r}; use one of {', '.join(sensor_names())}, "
        "or give the response as curves or as center_nm with fwhm_nm"
    )
    raise FusionError("invalid-response", detail)


def name_key(name: str) -> str:
    """A sensor's or a band's name without its case, accents, punctuation and zero padding."""
    plain = re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", name).lower())
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain)


@cache
def _presets() -> dict[str, Sensor]:
    return {preset.name: preset for preset in _measured() + _published()}


def _measured() -> list[Sensor]:
    sensors = json.loads(Path(__file__).with_name("measured.json").read_bytes())
    return [
        Sensor(
            name=name,
            title=entry["title"],
            source="measured curves",
            credit=entry["credit"],
            bands=[_measured_band(band, **data) for band, data in entry["bands"].items()],
        )
        for name, entry in sensors.items()
    ]


def _measured_band(name: str, kind: BandKind, first_nm: int, response: list[float]) -> SensorBand:
    wavelengths = list(range(first_nm, first_nm + len(response)))
    return _band(name, kind, Curve(wavelength_nm=wavelengths, response=response))


def _published() -> list[Sensor]:
    return [
        Sensor(
            name=name,
            title=title,
            source="published band edges",
            credit=f"Band edges published by {publisher}, with a flat response between them",
            bands=[
                _band(
                    band,
                    _KINDS.get(band, "multispectral"),
                    Curve(wavelength_nm=list(edges), response=[1, 1]),
                )
                for band, edges in bands.items()
            ],
        )
        for name, (title, publisher, bands) in PUBLISHED_EDGES.items()
    ]


def _band(name: str, kind: BandKind, curve: Curve) -> SensorBand:
    low, high = np.array(curve.wavelength_nm)[np.array(curve.response) >= 0.5][[0, -1]]
    return SensorBand(
        name=name, kind=kind, center_nm=(low + high) / 2, fwhm_nm=high - low, curve=curve
    )
