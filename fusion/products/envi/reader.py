"""ENVI: a header, and a data file with any extension or none."""

import re
from pathlib import Path

from fusion.products.delivery.files import ENVI_DATA, IMAGES
from fusion.products.envi.data import open_data
from fusion.products.envi.header import Header, read_header, with_header
from fusion.products.members import lacking, listed, matching, open_part, role
from fusion.products.metadata import faulty
from fusion.products.product import Delivery, Part, Product
from fusion.raster.origin import parse_acquired
from fusion.raster.upload import check_limit

_ANCILLARY = re.compile(r"_(obs|loc|igm|glt|h2o|uncert)(?![a-z])", re.IGNORECASE)
_NO_DATA = re.compile(
    r"\.(hdr|xml|json|txt|sta|enp|ovr|msk|prj|tfw|wld|properties|png|jpe?g|kml|pdf)", re.IGNORECASE
)
_SELF_DESCRIBING = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP")
"""The starts of TIFF and JPEG 2000, beside which ENVI writes headers too."""


def read(delivery: Delivery) -> Product | None:
    """Every image in the order sent, without the layers of geometry that come with a flight."""
    headers = matching(delivery, r".+\.hdr")
    if not headers:
        if bare := matching(delivery, r".+\.(bsq|bil|bip)"):
            raise lacking(delivery, f"the ENVI header {bare[0].stem}.hdr")
        return None
    headers = [path for path in headers if not _ANCILLARY.search(path.name)] or headers
    rasters = matching(delivery, r".+\.(tiff?|jp2)")
    most = delivery.limits.max_bands
    check_limit(delivery.name, max(len(headers), len(rasters)), "files", most, "send fewer")
    parts, acquired = {}, None
    for header in headers:
        path, part, fields = open_image(delivery, header)
        parts[path], acquired = part, acquired or parse_acquired(fields)
    parts |= {path: open_part(delivery, path) for path in rasters if path not in parts}
    ordered = tuple(parts[path] for path in delivery.files if path in parts)
    located = any(band.wavelength_nm for part in ordered for band in part.bands)
    return Product("ENVI", ordered, (), acquired, wavelength_source="product" if located else None)


def open_image(delivery: Delivery, header_path: Path) -> tuple[Path, Part, Header]:
    """The file that a header describes, its image, and the header's fields."""
    name = role(delivery, header_path)
    header = read_header(header_path, name)
    if re.search("meta|virtual", header.get("file type", ""), re.IGNORECASE):
        raise faulty(name, "only points to other files", "save the image as ENVI Standard")
    stated = listed(delivery, header.get("data file", "").strip("{ }"), name)
    path = stated or _data_file(delivery, header_path)
    with path.open("rb") as file:
        plain = file.read(8).startswith(_SELF_DESCRIBING)
    if plain:
        part = open_part(delivery, path)
    else:
        part = open_data(path, header, role(delivery, path), delivery.limits)
    return path, with_header(part, header, name), header


def _data_file(delivery: Delivery, header: Path) -> Path:
    """`cube.hdr` describes `cube`, or else `cube.img` and the like."""
    stem = header.stem.lower()
    found = [
        path
        for path in delivery.files
        if stem in (path.name.lower(), path.stem.lower()) and not _NO_DATA.fullmatch(path.suffix)
    ]
    if not found:
        raise lacking(delivery, f"the data file of {header.name}")
    return min(
        found,
        key=lambda path: (
            path.parent != header.parent,
            path.name.lower() != stem,
            path.suffix.lower() not in (*ENVI_DATA, *IMAGES),
            path.suffix.lower() in IMAGES,
        ),
    )
