"""Reading wavelengths, names and units from tags, in all the ways that providers spell them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rasterio.io import DatasetReader

from fusion.raster.bands import Band, WavelengthSource

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NANOMETRES = r"nm|nanomet(?:er|re)s?"
_MICROMETRES = r"[uµμ]m|micromet(?:er|re)s?|microns?"
_QUANTITY = re.compile(rf"(?<![\d.])({_NUMBER})\s*({_NANOMETRES}|{_MICROMETRES})?(?![a-z])")
_UNIT = f"{_NANOMETRES}|{_MICROMETRES}"
_RANGE = re.compile(
    rf"(?<![\d.])(\d+\.?\d*|\.\d+)\s*({_UNIT})?\s*(?:-|\u2013|to)\s*(\d+\.?\d*|\.\d+)\s*({_UNIT})?"
)
_NO_NAME = re.compile(rf"(band[ _]?\d+)?|{_NUMBER}\s*({_UNIT})", re.IGNORECASE)
_WAVELENGTH_SUFFIX = re.compile(rf"\s*\({_NUMBER}\s*({_UNIT})\)$", re.IGNORECASE)
_CENTRE_KEYS = ("center_wavelength", "central_wavelength")
_EXTENT_KEYS = ("wavelength", "wavelengths", "wl")
_WAVELENGTH_KEYS = (*_CENTRE_KEYS, *_EXTENT_KEYS)
_NETCDF_PREFIX = "netcdf_dim_"
_UNIT_KEYS = ("wavelength_units", "wavelength_unit")
_GOOD_KEYS = ("bbl", "good_band")
_LONGEST_TEXT = 200

Tags = Mapping[str, str]


def read_bands(dataset: DatasetReader, count: int) -> tuple[list[Band], WavelengthSource | None]:
    """The first `count` bands, each field from the first source that has it."""
    sources = {
        name: [parse_band(tags) for tags in bands] for name, bands in _sources(dataset, count)
    }
    located = [name for name, bands in sources.items() if any(b.wavelength_nm for b in bands)]
    source = located[0] if located else None
    bands = [
        Band(
            wavelength_nm=sources[source][index].wavelength_nm if source else None,
            fwhm_nm=next((band.fwhm_nm for band in versions if band.fwhm_nm), None),
            good=all(band.good for band in versions),
        )
        for index, versions in enumerate(zip(*sources.values(), strict=True))
    ]
    return [_labelled(band, dataset, index) for index, band in enumerate(bands)], source


def _labelled(band: Band, dataset: DatasetReader, index: int) -> Band:
    tags = {key.lower(): text for key, text in dataset.tags(index + 1).items()}
    name = band_name(dataset.descriptions[index] or _first(tags, ("name", "band_name")))
    unit = dataset.units[index] or _first(tags, ("units", "unit"))
    return replace(band, name=name, unit=_plain(unit) or None)


def band_name(description: str) -> str | None:
    """A description without the wavelength at its end. A band's number alone is no name."""
    name = _WAVELENGTH_SUFFIX.sub("", _plain(description))
    return None if _NO_NAME.fullmatch(name) else name


def _plain(text: str) -> str:
    """One short line."""
    return "".join(c if c.isprintable() else " " for c in text[:_LONGEST_TEXT]).strip()


def _sources(dataset: DatasetReader, count: int) -> Iterator[tuple[WavelengthSource, list[Tags]]]:
    """Each place that can hold wavelengths, best first, recast as plain band tags."""
    numbers = range(1, count + 1)
    shared = _lower(dataset.tags()) | _lower(dataset.tags(ns="ENVI"))
    unit = {"wavelength_units": _first(shared, _UNIT_KEYS)}

    own = [_own_values(_lower(dataset.tags(number)), number - 1, count) for number in numbers]
    yield "band tags", [tags if _first(tags, _UNIT_KEYS) else tags | unit for tags in own]

    imagery = [_lower(dataset.tags(number, ns="IMAGERY")) for number in numbers]
    yield (
        "imagery tags",
        [
            {
                "wavelength": tags.get("central_wavelength_um", ""),
                "fwhm": tags.get("fwhm_um", ""),
                "wavelength_units": "um",
            }
            for tags in imagery
        ],
    )

    lists = _lists(shared, count)
    yield (
        "dataset tags",
        [unit | {key: values[index] for key, values in lists.items()} for index in range(count)],
    )

    yield (
        "descriptions",
        [{"wavelength": quantity_with_unit(text or "")} for text in dataset.descriptions[:count]],
    )


def _lists(tags: Tags, count: int) -> dict[str, list[str]]:
    """A list of another length than `count` is a leftover, such as band 1's value alone."""
    keys = tags.keys() & {*_WAVELENGTH_KEYS, "fwhm", *_GOOD_KEYS}
    lists = {key: re.findall(rf"{_NUMBER}|nan", tags[key]) for key in keys}
    return {key: values for key, values in lists.items() if len(values) == count}


def _own_values(tags: Tags, index: int, count: int) -> dict[str, str]:
    """From netCDF and HDF5, GDAL gives each band its coordinate, and each attribute whole."""
    listed = {key: text for key, text in tags.items() if text.startswith("{")}
    single = {k.removeprefix(_NETCDF_PREFIX): text for k, text in tags.items() if k not in listed}
    return {key: values[index] for key, values in _lists(listed, count).items()} | single


def parse_band(tags: Tags) -> Band:
    """Read lower-case tags. A centre without a unit is in micrometres if it is under 100.

    A range gives its middle and its width, unless the tags state those too.
    """
    if not any(text for key, text in tags.items() if key not in _UNIT_KEYS):
        return Band()
    text = _first(tags, _WAVELENGTH_KEYS)
    centre, centre_unit = _quantity(text)
    middle, extent = _range(_first(tags, _EXTENT_KEYS), _first(tags, _UNIT_KEYS))
    width, width_unit = _quantity(tags.get("fwhm", ""))
    stated = _first(tags, _UNIT_KEYS)
    if centre and centre < 100 and _first(tags, _CENTRE_KEYS) and _first(tags, _EXTENT_KEYS):
        stated = ""  # it is the other tag's, and STAC gives the centre in micrometres
    unit = _unit(centre, centre_unit or stated)
    good = not re.fullmatch(r"0+(\.0*)?|false|no", _first(tags, _GOOD_KEYS))
    wavelength = (None if _first(tags, _CENTRE_KEYS) else middle) or _nanometres(centre, unit)
    if not width_unit:
        width_unit = _unit(centre, centre_unit or _first(tags, _UNIT_KEYS))
    return Band(wavelength, _nanometres(width, width_unit) or extent, good)


def _unit(wavelength: float | None, stated: str) -> str:
    if re.fullmatch(_UNIT, stated):
        return stated
    return "um" if wavelength and wavelength < 100 else "nm"


def _range(text: str, stated_unit: str) -> tuple[float | None, float | None]:
    """The middle and the width of a text such as `620-670nm`, in nanometres."""
    if found := _RANGE.search(text[:_LONGEST_TEXT]):
        low, high = (
            _nanometres(float(end), _unit(float(end), unit or found[4] or found[2] or stated_unit))
            for end, unit in (found.group(1, 2), found.group(3, 4))
        )
        if low and high and low < high:
            return (low + high) / 2, round(high - low, 9)
    return None, None


def _quantity(text: str) -> tuple[float | None, str]:
    found = _QUANTITY.search(text[:_LONGEST_TEXT])
    return (float(found[1]), found[2] or "") if found else (None, "")


def quantity_with_unit(text: str) -> str:
    """Find a wavelength in free text, where a bare number is more likely the band's number."""
    text = text[:_LONGEST_TEXT].lower()
    if suffix := _WAVELENGTH_SUFFIX.search(text):
        return suffix[0].strip("( )")
    # In "band 1 - 450 nm", the first number is no wavelength.
    span = _RANGE.search(re.sub(r"\b(band[ _]?|b)\d+", "", text))
    if span and span[4] and 0.7 * float(span[3]) < float(span[1]) < float(span[3]):
        return span[0]
    found = _QUANTITY.finditer(text)
    return next((quantity[0].lstrip("-") for quantity in found if quantity[2]), "")


def _nanometres(value: float | None, unit: str) -> float | None:
    if value is None:
        return None
    value = round(value * 1000, 9) if re.fullmatch(_MICROMETRES, unit) else value
    return value if 0 < value < math.inf else None


def _lower(tags: Tags) -> dict[str, str]:
    return {key.lower().replace(" ", "_"): text.strip().lower() for key, text in tags.items()}


def _first(tags: Tags, keys: Sequence[str]) -> str:
    return next((tags[key] for key in keys if tags.get(key)), "")
