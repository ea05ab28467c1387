"""From the paths that were sent for one role to its products, or to its masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fusion.errors import FusionError
from fusion.products.delivery.side_cars import completed, placed
from fusion.products.delivery.unpacking import SentFiles, deliver
from fusion.products.product import Delivery, Flags, Part, Product
from fusion.products.quality import open_flags
from fusion.products.registry import recognise
from fusion.products.tiles import split_tiles
from fusion.raster.file import RasterFile
from fusion.raster.inputs import Limits
from fusion.raster.upload import SMALLER_BLOCKS, check_limit

_MOST_MASKS = 32


def open_products(
    paths: Sequence[Path], role: str, limits: Limits, variable: str | None = None
) -> list[Product]:
    """One product for each download, and for each plain raster file, in the order sent."""
    deliveries, name = deliver(paths, role, limits), f"the {role}"
    several = len(deliveries) > 1 or len(deliveries[0].images) > 1
    products: list[Product] = []
    for sent in deliveries:
        if known := recognise(Delivery(sent.files, name, limits, variable)):
            products += split_tiles(_holding(known, sent))
            _check_held(products, name, limits)
            continue
        for path in _images(sent, name):
            label = f"{role} file {len(products) + 1}" if several else f"{name} file"
            plain = completed(_plain(RasterFile(path, label, limits)), path)
            products.append(_holding(plain, sent))
            _check_held(products, name, limits)
    return products


def open_masks(paths: Sequence[Path], role: str, limits: Limits) -> list[Flags]:
    """Every mask that was sent, each read by the rule that its name suggests."""
    if not paths:
        return []
    deliveries = deliver(paths, role, limits)
    files = [file for sent in deliveries for file in _images(sent, f"the {role}")]
    check_limit(f"the {role}", len(files), "files", _MOST_MASKS, "merge them into one")
    masks = []
    for number, file in enumerate(files, start=1):
        name = f"{role} file {number}" if files[1:] else f"the {role} file"
        flags = open_flags(file, name, limits)
        masks.append(replace(flags, grid=placed(flags.grid, file, name)))
    return masks


def _images(sent: SentFiles, name: str) -> Sequence[Path]:
    if not sent.images:
        detail = (
            f"{name} holds no known product, and no GeoTIFF or JPEG 2000 file; "
            "send the whole download, with its image and its metadata"
        )
        raise FusionError("unreadable-raster", detail)
    return sent.images


def _plain(file: RasterFile) -> Product:
    source = file.wavelength_source
    return Product(None, (Part.of(file),), acquired=file.acquired, wavelength_source=source)


def _holding(product: Product, sent: SentFiles) -> Product:
    parts = tuple(replace(part, holds=sent) for part in product.parts)
    return replace(product, parts=parts, pan=product.pan and _holding(product.pan, sent))


def _check_held(products: Sequence[Product], name: str, limits: Limits) -> None:
    parts = [part for product in products for part in product.parts]
    check_limit(name, len(parts), "files", limits.max_bands, "send fewer bands or tiles")
    held = sum(part.file.held_bytes for part in parts if part.file)
    what = "bytes in one block of all its files"
    check_limit(name, held, what, limits.max_block_bytes, SMALLER_BLOCKS)
