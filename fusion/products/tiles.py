"""Tiles of one image: parts that have the same bands on different ground."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fusion.numerics.windows import Window
from fusion.products.product import Part, Product
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.raster.inputs import Limits
from fusion.raster.upload import check_limit
from fusion.raster.warp import warp
from fusion.types import Array

_SAME_SIZE = 0.02
_SAME_GROUND = 0.8
"""Bands that nothing identifies are taken to differ if they share this much of their ground."""
_ALIGNED_WITHIN = 0.02
_LATTICE = 9


def group_tiles(parts: Sequence[Part]) -> list[list[Part]]:
    """Each part that brings new bands, in the order sent, followed by its other tiles."""
    grounds: list[list[int]] = []
    for number, part in enumerate(parts):
        if same := next((g for g in grounds if parts[g[0]].grid.matches(part.grid)), None):
            same.append(number)
        else:
            grounds.append([number])
    tiles: dict[int, list[Part]] = {}
    leads: list[list[int]] = []
    for ground in grounds:
        own = [parts[number] for number in ground]
        lead = next((g for g in leads if _are_tiles([parts[n] for n in g], own)), ground)
        if lead is ground:
            leads.append(ground)
        for number, part in zip(lead, own, strict=True):
            tiles.setdefault(number, []).append(part)
    return [tiles[number] for number in sorted(tiles)]


def split_tiles(product: Product) -> list[Product]:
    """One product for each tile, with the masks on its grid, so that none flags its neighbour."""
    groups = group_tiles(product.parts)
    if len(groups) == len(product.parts) or len({len(tiles) for tiles in groups}) > 1:
        return [product]
    return [
        replace(
            product,
            parts=parts,
            masks=tuple(m for m in product.masks if any(m.grid.matches(p.grid) for p in parts)),
            pan=None if number else product.pan,
        )
        for number, parts in enumerate(zip(*groups, strict=True))
    ]


def mosaic(tiles: Sequence[tuple[Part, Encoding]], limits: Limits) -> tuple[Part, Encoding]:
    """One part of physical values on the first tile's lattice. The first with data wins."""
    (first, _), *others = tiles
    if not others:
        return tiles[0]
    extents = np.array([_extent(part.grid, first.grid) for part, _ in tiles])
    (top, left), stop = extents[:, 0].min(axis=0).tolist(), extents[:, 1].max(axis=0).tolist()
    grid = first.grid.resampled((top, left), (1, 1), (stop[0] - top, stop[1] - left))
    name, remedy = f"the mosaic of {first.name}", "send only tiles that adjoin"
    check_limit(name, grid.rows * grid.columns, "pixels", limits.max_pixels, remedy)
    count = len(first.bands)
    areas = [Window(*map(slice, *(extent - (top, left)).tolist())) for extent in extents]
    aligned = [
        type(part.grid) is Grid and part.grid.matches(grid.window(area), _ALIGNED_WITHIN)
        for (part, _), area in zip(tiles, areas, strict=True)
    ]

    def read(window: Window) -> Array:
        image = np.full((count, *window.shape), np.nan, np.float32)
        for (part, encoding), area, direct in zip(tiles, areas, aligned, strict=True):
            if (shared := area.intersect(window)).is_empty:
                continue
            own = partial(part.read, encoding=encoding)
            if direct:
                values = own(shared.relative_to(area))
            else:
                values = warp(own, part.grid, grid, count, shared)
            target = image[:, *shared.relative_to(window)]
            np.copyto(target, values, where=np.isnan(target))
        return image

    plain = Encoding.uniform(count)
    return Part(name, grid, first.bands, plain, "float32", read), plain


def _are_tiles(ours: Sequence[Part], theirs: Sequence[Part]) -> bool:
    labels, others = (
        [[(band.name, round(band.wavelength_nm or 0)) for band in part.bands] for part in parts]
        for parts in (ours, theirs)
    )
    one, other = ours[0].grid, theirs[0].grid
    if labels != others or not (one.georeferenced and other.georeferenced):
        return False
    if one.crs != other.crs and not (one.on_earth and other.on_earth):
        return False
    steps = other.locate(np.eye(2, 3), one)
    sizes = np.linalg.norm(steps[:, :2] - steps[:, 2:], axis=0)
    if not np.allclose(sizes, 1, atol=_SAME_SIZE):
        return False
    if not np.isfinite(other.locate(other.lattice(_LATTICE), one)).all():
        return False
    if any(wavelength for part in labels for _, wavelength in part):
        return True
    start, stop = _extent(other, one)
    shared = (np.minimum(stop, one.shape) - np.maximum(start, 0)).clip(0).prod()
    return bool(shared < _SAME_GROUND * min(np.prod(one.shape), np.prod(other.shape)))


def _extent(grid: Grid, on: Grid) -> Array:
    """The first and the last corner of a grid, in whole pixels of another."""
    points = grid.locate(grid.lattice(_LATTICE), on).reshape(2, -1).clip(-1e9, 1e9)
    return np.array([points.min(axis=1), points.max(axis=1)]).round().astype(int)
