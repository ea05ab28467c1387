"""An image: the bands of one or more files, with what the spec says about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fusion.errors import FusionError
from fusion.products.choice import chosen_bands, response_of, with_bands
from fusion.products.opening import open_products
from fusion.products.product import Flags, Part, Product, ProductInfo
from fusion.products.tiles import group_tiles
from fusion.raster.bands import Band, WavelengthSource
from fusion.raster.inputs import Limits
from fusion.raster.masks import flagged_on, masked_part
from fusion.raster.overrides import check_lengths, stated_bands, taken_fields
from fusion.raster.stack import Stack, stacks_of
from fusion.raster.upload import check_limit
from fusion.sensors.spec import HsiSpec, ImageSpec, Response


@dataclass(frozen=True)
class Image:
    """The bands of one input in the order sent, grouped into one stack for each grid."""

    bands: tuple[Band, ...]
    wavelength_source: WavelengthSource | None
    stacks: tuple[Stack, ...]
    acquired: str | None = None
    """The date or time of acquisition, in ISO 8601."""
    product: ProductInfo | None = None
    masks: tuple[Flags, ...] = ()
    """The product's own, which its stacks already apply."""
    response: Response | None = None
    """As the product states it."""
    pan: tuple[Product, ...] = ()
    """The panchromatic image that came with each tile."""


def open_image(paths: Sequence[Path], name: str, spec: ImageSpec, limits: Limits) -> Image:
    """Read the headers. `name` is the image's role, and its key in the spec, such as "hsi"."""
    if not paths:
        raise FusionError("invalid-request", f"the {name} has no file; send at least one")
    return image_of(open_products(paths, name, limits, spec.variable), name, spec, limits)


def open_cube(paths: Sequence[Path] | Path, name: str, limits: Limits) -> Image:
    """Open an input that has no spec, and whose bands must share one grid."""
    image = open_image([paths] if isinstance(paths, Path) else paths, name, ImageSpec(), limits)
    if len(image.stacks) > 1:
        detail = f"the {name} has bands on several grids; send one whose bands share a grid"
        raise FusionError("invalid-request", detail)
    return image


def image_of(products: Sequence[Product], name: str, spec: ImageSpec, limits: Limits) -> Image:
    """Join products into one image. What the spec states wins over what they do."""
    if not spec.product_mask:
        products = [replace(product, masks=()) for product in products]
    lead = products[0]
    groups = group_tiles([part for product in products for part in _masked_parts(product)])
    offered = [band for tiles in groups for band in tiles[0].bands]
    check_limit(f"the {name}", len(offered), "bands", limits.max_bands, "send fewer bands")
    indexes = chosen_bands([band.name for band in offered], lead, spec, name)
    groups, bands = with_bands(groups, indexes), [offered[index] for index in indexes]
    check_lengths(spec, name, len(bands))
    source = next((each.wavelength_source for each in products if each.wavelength_source), None)
    source = source if any(band.wavelength_nm for band in bands) else None
    if isinstance(spec, HsiSpec):
        bands = stated_bands(bands, spec, name)
        source = "spec" if spec.wavelengths_nm else source
    image = Image(
        bands=tuple(bands),
        wavelength_source=source,
        stacks=stacks_of(groups, spec, limits),
        acquired=next((product.acquired for product in products if product.acquired), None),
        masks=tuple(flags for product in products for flags in product.masks),
        response=response_of(lead.response, len(offered), indexes),
        pan=tuple(product.pan for product in products if product.pan),
    )
    if not lead.name:
        return image
    taken = taken_fields([tiles[0] for tiles in groups], image.response, spec)
    masks = list(dict.fromkeys(flags.name for flags in image.masks))
    info = ProductInfo(name=lead.name, acquired=image.acquired, taken=taken, masks=masks)
    return replace(image, product=info)


def _masked_parts(product: Product) -> Iterator[Part]:
    count, stop = sum(len(part.bands) for part in product.parts), 0
    for part in product.parts:
        bands = range(stop, stop := stop + len(part.bands))
        for flags in product.masks:
            part = masked_part(part, flagged_on(part.grid, flags, count, bands))
        yield part
