"""What the spec states about an image, which wins over what its files do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.errors import FusionError
from fusion.products.product import Part
from fusion.raster.bands import Band
from fusion.raster.file import Encoding
from fusion.sensors.spec import HsiSpec, ImageSpec, MsiSpec, Response, per_band

_PER_BAND_FIELDS = (
    "scale",
    "offset",
    "noise_variance",
    "wavelengths_nm",
    "fwhm_nm",
    "gain",
    "bias",
)


def taken_fields(parts: Sequence[Part], response: Response | None, spec: ImageSpec) -> list[str]:
    """The fields that the product states and the spec does not."""
    bands = [band for part in parts for band in part.bands]
    stated = {
        "wavelengths_nm": any(band.wavelength_nm for band in bands),
        "fwhm_nm": any(band.fwhm_nm for band in bands),
        "bad_bands": not all(band.good for band in bands),
        "scale": any(scale != 1 for part in parts for scale in part.encoding.scale),
        "offset": any(any(part.encoding.offset) for part in parts),
        "nodata": any(part.encoding.nodata is not None for part in parts),
        "response": response is not None,
    }
    return [field for field, has in stated.items() if has and getattr(spec, field, True) is None]


def check_lengths(spec: ImageSpec, name: str, count: int) -> None:
    """Refuse a list in the spec that does not have one value for each of `count` bands."""
    for field in _PER_BAND_FIELDS:
        values = getattr(spec, field, None)
        if isinstance(values, list) and len(values) != count:
            detail = (
                f"{name}.{field} has {len(values)} values but the {name} has {count} bands; "
                "give one value for each band"
            )
            raise FusionError("invalid-request", detail)


def stated_bands(bands: Sequence[Band], spec: HsiSpec, name: str) -> list[Band]:
    """The bands with the spec's wavelengths, widths and bad bands."""
    bad = set(spec.bad_bands or ())
    if max(bad, default=0) > len(bands):
        detail = f"{name}.bad_bands names band {max(bad)}; use numbers from 1 to {len(bands)}"
        raise FusionError("invalid-request", detail)
    indexes = range(len(bands))
    centres = _stated(spec.wavelengths_nm, indexes) or [band.wavelength_nm for band in bands]
    widths = _stated(spec.fwhm_nm, indexes) or [band.fwhm_nm for band in bands]
    return [
        replace(
            bands[i],
            wavelength_nm=centres[i] or None,
            fwhm_nm=widths[i] or None,
            good=bands[i].good and i + 1 not in bad,
        )
        for i in indexes
    ]


def stated_encoding(part: Part, spec: ImageSpec, indexes: range) -> Encoding:
    """The encoding of a part that holds these of the image's bands."""
    nodata = part.encoding.nodata if spec.nodata is None else spec.nodata
    # Sentinel-2 and Landsat fill with zero, which Sentinel-2's files do not declare.
    if nodata is None and isinstance(spec, MsiSpec) and part.dtype == "uint16":
        nodata = 0
    return Encoding(
        scale=_stated(spec.scale, indexes) or part.encoding.scale,
        offset=_stated(spec.offset, indexes) or part.encoding.offset,
        nodata=nodata,
    )


def _stated(value: float | list[float] | None, indexes: range) -> tuple[float, ...]:
    """The spec's value for each of these bands, or nothing if it is silent."""
    values = per_band(value, np.array(indexes, int))
    return () if values is None else tuple(values.tolist())
