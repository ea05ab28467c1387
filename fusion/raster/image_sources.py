"""An image made ready to be placed: its georeferencing completed, and its masks applied."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fusion.errors import FusionError, Notice
from fusion.numerics.windows import Window
from fusion.products.product import Flags
from fusion.raster.grid import Grid, window_around
from fusion.raster.image import Image
from fusion.raster.masks import flagged_on, masked, masked_share
from fusion.raster.placement import Source, complete, place

_MOST_MASKED = 0.5


def sources_of(image: Image, masks: Sequence[Flags], notices: list[Notice]) -> list[Source]:
    """The image's stacks with the masks that were sent applied, the finest first."""
    sources = [stack.source for stack in image.stacks]
    if len(sources) > 1:
        lead = max(sources, key=_knowledge)
        sources = [s if s is lead else complete(s, lead.grid, notices) for s in sources]
        sources.sort(key=lambda source: round(place(source, lead.grid).pixel_size, 6))
    for mask in masks:
        # A bare mask of a bare image is no news: they are the same pixels.
        news = notices if sources[0].grid.georeferenced else []
        bare = Source(mask.name, mask.grid, (), mask.read)
        mask = replace(mask, grid=complete(bare, sources[0].grid, news).grid)
        count = len(image.bands)
        sources = [masked(s, flagged_on(s.grid, mask, count, s.band_indexes)) for s in sources]
    return sources


def mostly_masked(
    role: str, image: Image, sent: Sequence[Flags], grid: Grid, fused: Grid
) -> list[Notice]:
    """A warning, if masks remove most of what an image on `grid` shows of the fused area."""
    if not (image.masks or sent):
        return []
    points = np.nan_to_num(fused.locate(fused.lattice(3), grid))
    area, count = window_around(points).intersect(Window.whole(grid.shape)), len(image.bands)
    own = max((stack.source for stack in image.stacks), key=_knowledge).grid
    # The masks go by the image's own header, which `grid` may have completed.
    on = grid if own.georeferenced else own.stretched(grid.shape)
    on = on if own.on_earth else replace(on, crs=own.crs)
    masks = []
    for flags in (*image.masks, *sent):
        with suppress(FusionError):  # it belongs to a tile that lies elsewhere
            masks.append(flagged_on(on, flags, count, range(count)))
    if area.is_empty or (share := masked_share(masks, area)) <= _MOST_MASKED:
        return []
    message = f"masks remove about {share:.0%} of the {role.upper()}"
    if sent:
        message += f"; in an {role}_mask, non-zero means leave out"
    if image.masks:
        message += f"; {role}.product_mask turns the product's own off"
    return [Notice(code="mostly-masked", message=message)]


def _knowledge(source: Source) -> tuple[bool, bool, int]:
    """How much a source knows of its position. The best informed one lends to the others."""
    grid = source.grid
    return grid.georeferenced, grid.georeferenced and grid.on_earth, grid.rows * grid.columns


def share_georeferencing(
    hsi: Source, msi: list[Source], notices: list[Notice]
) -> tuple[Source, list[Source]]:
    """Both images, the one that knows less of its position completed from the other."""
    if _knowledge(hsi)[:2] <= _knowledge(msi[0])[:2]:
        return complete(hsi, msi[0].grid, notices), msi
    finest = complete(msi[0], hsi.grid, notices)
    if msi[0].grid.georeferenced:
        others = [replace(s, grid=replace(s.grid, crs=hsi.grid.crs)) for s in msi[1:]]
    else:
        others = [replace(s, grid=finest.grid.stretched(s.grid.shape)) for s in msi[1:]]
    return hsi, [finest, *others]
