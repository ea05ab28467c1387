"""ENVI's text header, and what it says about the bands."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fusion.products.members import described
from fusion.products.metadata import faulty, number, read_text
from fusion.products.product import Part
from fusion.raster.band_tags import band_name, parse_band, quantity_with_unit
from fusion.raster.file import Encoding

Header = Mapping[str, str]
_REMEDY = "correct the header, or export the image again"
_LONGEST_UNIT = 200


def read_header(path: Path, name: str) -> Header:
    """Its fields by their lower-case names, each on one line and with its braces."""
    lines = iter(read_text(path, name).splitlines())
    if not next(lines, "").strip().startswith("ENVI"):
        raise faulty(name, "is not an ENVI header", "send one, or convert the image to GeoTIFF")
    fields = {}
    for line in lines:
        key, equals, value = line.partition("=")
        if not equals or key.lstrip().startswith(";"):
            continue
        pieces = [value.strip()]
        while pieces[0].startswith("{") and "}" not in pieces[-1]:
            if (following := next(lines, None)) is None:
                raise faulty(name, "ends inside a list", _REMEDY)
            pieces.append(following.strip())
        fields[" ".join(key.lower().replace("_", " ").split())] = " ".join(pieces)
    return fields


def with_header(part: Part, header: Header, name: str) -> Part:
    """The part with the header's wavelengths, bad bands, scales and fill in place of its own."""
    count = len(part.bands)

    def each(key: str) -> list[str]:
        values = _items(header, key)
        if values and len(values) != count:
            raise faulty(name, f"has {len(values)} values of {key} for {count} bands", _REMEDY)
        return values

    def numbers(key: str) -> tuple[float, ...]:
        return tuple(number(text, key, name) for text in each(key))

    lists = {key: values for key in ("wavelength", "fwhm", "bbl") if (values := each(key))}
    unit = {"wavelength_units": header.get("wavelength units", "").lower()}
    names, units = _labels(header, "band names", count), _labels(header, "band units", count)
    bands = []
    for index, own in enumerate(part.bands):
        tags = unit | {key: values[index].lower() for key, values in lists.items()}
        band = parse_band({"wavelength": quantity_with_unit(names[index])} | tags)
        stated = (units[index] or header.get("data units", ""))[:_LONGEST_UNIT]
        printable = "".join(filter(str.isprintable, stated))
        bands.append(replace(band, name=band_name(names[index]), unit=printable).completed_by(own))

    key = "reflectance scale factor"
    divisor = number(header.get(key, "1"), key, name, positive=True)
    gains, offsets = numbers("data gain values"), numbers("data offset values")
    fill = header.get("data ignore value", "nan")
    try:
        nodata = part.encoding.nodata if "nan" in fill.lower() else float(fill.strip("{ }"))
    except ValueError as error:
        raise faulty(name, "has no valid data ignore value", _REMEDY) from error
    # Writers state one scale in both ways, so gains other than 1 stand alone.
    if all(gain == 1 for gain in gains) and divisor != 1:
        gains = (1 / divisor,) * count
    encoding = Encoding(gains or part.encoding.scale, offsets or part.encoding.offset, nodata)
    return described(part, bands, encoding)


def _items(header: Header, key: str) -> list[str]:
    inside = header.get(key, "").partition("}")[0].strip("{, ")
    return [item.strip() for item in inside.split(",")] if inside else []


def _labels(header: Header, key: str, count: int) -> list[str]:
    """A label may hold a comma, so a list of another length is no fault, and is ignored."""
    labels = _items(header, key)
    return labels if len(labels) == count else [""] * count
