"""EnMAP: one image, whose bands are described in XML, and a file for each quality layer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fusion.errors import FusionError
from fusion.products.envi.reader import open_image
from fusion.products.members import described, lacking, matching, member, open_part, quality, role
from fusion.products.metadata import faulty, iso_time, number, read_xml, text_of
from fusion.products.product import Delivery, Flags, Part, Product
from fusion.raster.bands import Band
from fusion.raster.file import Encoding

_RASTER = r"(_COG)?\.(tiff?|geotiff|jp2)"
_CLOUDS = ("QL_QUALITY_CLOUD", "QL_QUALITY_CLOUDSHADOW", "QL_QUALITY_CIRRUS")
_FILL = -32768


def read(delivery: Delivery) -> Product | None:
    """The image sent alone is a plain raster."""
    path = member(delivery, r"ENMAP.*-METADATA\.XML")
    if not path:
        if matching(delivery, r"ENMAP.*-QL_.*") and matching(delivery, r".*-SPECTRAL_IMAGE.*"):
            raise lacking(delivery, "EnMAP's metadata file, *-METADATA.XML")
        return None
    name = role(delivery, path)
    root = read_xml(path, name)
    level = text_of(root, "base/level")
    if level == "L1B":
        detail = f"{delivery.name} is EnMAP L1B, which is not orthorectified; order L2A"
        raise FusionError("not-orthorectified", detail)
    entries = root.findall(".//bandCharacterisation/bandID")

    def each(field: str, positive: bool = True) -> tuple[float, ...]:
        return tuple(number(entry.findtext(field), field, name, positive) for entry in entries)

    bands = list(map(Band, each("wavelengthCenterOfBand"), each("FWHMOfBand")))
    fill = number(text_of(root, "backgroundValue") or str(_FILL), "backgroundValue", name)
    encoding = Encoding(each("GainOfBand"), each("OffsetOfBand", False), fill)
    image = described(_image(delivery), bands, encoding)
    if fill != _FILL:
        image = replace(image, missing=lambda _, stored: np.asarray(stored == _FILL))
    return Product(
        "EnMAP L1C" if level == "L1C" else "EnMAP L2A",
        (image,),
        tuple(_masks(delivery, image)),
        iso_time(text_of(root, "startTime")),
    )


def _image(delivery: Delivery) -> Part:
    if path := member(delivery, rf".*-SPECTRAL_IMAGE{_RASTER}"):
        return open_part(delivery, path)
    if header := member(delivery, r".*-SPECTRAL_IMAGE(\.\w+)?\.hdr"):
        return open_image(delivery, header)[1]
    raise lacking(delivery, "EnMAP's image, *-SPECTRAL_IMAGE.TIF, or its .HDR if it is ENVI")


def _masks(delivery: Delivery, image: Part) -> Iterator[Flags]:
    for layer in _CLOUDS:
        if path := member(delivery, rf".*-{layer}{_RASTER}"):
            yield quality(delivery, path, layer)
    if path := member(delivery, rf".*-QL_PIXELMASK{_RASTER}"):
        part = open_part(delivery, path)
        if len(part.bands) != len(image.bands):
            raise faulty(part.name, "does not have one layer for each band of the image")
        yield quality(delivery, path, "QL_PIXELMASK")
