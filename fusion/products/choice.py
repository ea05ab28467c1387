"""The bands of an image that are used: those that the spec names, or the product's usual ones."""

from collections.abc import Sequence
from itertools import groupby

from fusion.errors import FusionError
from fusion.products.product import Part, Product
from fusion.sensors.presets import name_key
from fusion.sensors.spec import ImageSpec, MsiSpec, Response


def chosen_bands(
    names: Sequence[str | None], product: Product, spec: ImageSpec, role: str
) -> list[int]:
    """Count from zero, in the order of use. A preset's bands choose among a product's too."""
    if spec.bands:
        indexes = [_index(band, names) for band in spec.bands]
    else:
        preset = spec.response.bands if isinstance(spec, MsiSpec) and spec.response else None
        indexes = [_index(band, names) for band in preset or ()]
        if not (product.name and indexes) or -1 in indexes:
            return [index for index, name in enumerate(names) if name not in product.spare]
    if -1 in indexes or len(set(indexes)) < len(indexes):
        known = ", ".join(dict.fromkeys(filter(None, names)))
        named = f", or the names {known}" if known else ""
        detail = (
            f"{role}.bands names a band twice, or one that the {role} lacks; "
            f"use numbers from 1 to {len(names)}{named}"
        )
        raise FusionError("invalid-request", detail)
    return indexes


def _index(band: str | int, names: Sequence[str | None]) -> int:
    """By its number or its name, or else -1. `b02` is `B2`, if no other band is that too."""
    if isinstance(band, int):
        return band - 1 if band <= len(names) else -1
    if exact := [index for index, name in enumerate(names) if name == band]:
        return exact[-1]
    key = name_key(band)
    alike = [index for index, name in enumerate(names) if name and name_key(name) == key]
    return alike[0] if key and len(alike) == 1 else -1


def with_bands(groups: Sequence[Sequence[Part]], indexes: Sequence[int]) -> list[list[Part]]:
    """Groups of tiles that hold just these bands, which are counted through all the groups."""
    homes = [(n, band) for n, tiles in enumerate(groups) for band in range(len(tiles[0].bands))]
    runs = groupby((homes[index] for index in indexes), key=lambda home: home[0])
    picks = [(number, [band for _, band in run]) for number, run in runs]
    return [[tile.of_bands(bands) for tile in groups[number]] for number, bands in picks]


def response_of(response: Response | None, count: int, indexes: Sequence[int]) -> Response | None:
    """The response of these bands, if it describes all `count` that the image has."""
    if not response:
        return None
    lists = {field: value for field, value in response if isinstance(value, list)}
    if any(len(value) != count for value in lists.values()):
        return None
    return response.model_copy(update={f: [v[i] for i in indexes] for f, v in lists.items()})
