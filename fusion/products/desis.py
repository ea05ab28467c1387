"""DESIS: a GeoTIFF, with an ENVI header that describes its bands."""

import re

from fusion.products.envi.reader import open_image
from fusion.products.members import lacking, member
from fusion.products.metadata import iso_time
from fusion.products.product import Delivery, Product


def read(delivery: Delivery) -> Product | None:
    """The time is in the files' names. The image sent alone is a plain raster."""
    header = member(delivery, r"DESIS.*-SPECTRAL_IMAGE(\.\w+)?\.hdr")
    if not header:
        if member(delivery, r"DESIS.*-METADATA\.xml"):
            raise lacking(delivery, "DESIS's header, *-SPECTRAL_IMAGE.hdr")
        return None
    _, part, _ = open_image(delivery, header)
    level = re.search(r"-(L1C|L2A)-", header.name)
    time = re.search(r"\d{8}T\d{6}", header.name)
    name = f"DESIS {level[1]}" if level else "DESIS"
    return Product(name, (part,), acquired=iso_time(f"{time[0]}Z") if time else None)
