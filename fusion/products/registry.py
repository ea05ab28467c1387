"""Every reader, in the order in which they are asked. Plain raster files are what is left."""

from fusion.products import desis, enmap, landsat, planetscope, sentinel2
from fusion.products.envi import reader as envi
from fusion.products.hdf5 import layouts
from fusion.products.product import Delivery, Product, ProductReader

READERS: list[ProductReader] = [
    # One line for each reader.
    layouts.read,
    enmap.read,
    desis.read,
    sentinel2.read,
    landsat.read,
    planetscope.read,
    envi.read,
]


def recognise(delivery: Delivery) -> Product | None:
    """The product that these files are, if any reader knows it."""
    return next(filter(None, (read(delivery) for read in READERS)), None)
