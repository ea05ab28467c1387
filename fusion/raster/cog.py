"""A Cloud Optimized GeoTIFF, written in one pass with no second copy.

The directories come first, then the overviews from the smallest up, then the full size.
Each band of a block is a tile of its own, so a reader fetches only the bands that it needs.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import TypeVar

import numpy as np

from fusion.numerics.pooling import Overview
from fusion.numerics.windows import Window
from fusion.raster import tiff
from fusion.raster.bands import Band
from fusion.raster.encoder import Encoder, Tiles
from fusion.raster.grid import Grid
from fusion.raster.output import OutputSpec
from fusion.raster.sink import PAGE, Sink, page_aligned
from fusion.types import Array

BLOCK = 256
_LAST_OVERVIEW = 512
_CLASSIC_TIFF_BYTES = 4_000_000_000
"""Under 4 GiB by enough for the header, and for data that compression enlarges."""

T = TypeVar("T")
Render = Callable[[int, Window, Array], object]
"""Fills a (bands, side, side) block with a level's window, which may pass the image's edge."""


def overview_count(shape: tuple[int, int], output: OutputSpec) -> int:
    """How many times an image of several blocks is halved, until it fits GDAL's usual block."""
    if not output.overviews or max(shape) <= BLOCK:
        return 0
    return max(((max(shape) - 1) // _LAST_OVERVIEW).bit_length(), 1)


def stored_pixels(shape: tuple[int, int], output: OutputSpec) -> int:
    """Count one band's pixels, with its overviews and the padding of its blocks."""
    side = block_side(shape)
    return (
        sum(-(-rows // side) * -(-columns // side) for rows, columns in _levels(shape, output))
        * side**2
    )


def block_side(shape: tuple[int, int]) -> int:
    """An image smaller than a block gets a smaller block, rather than mostly padding."""
    return min(BLOCK, -(-max(shape) // 16) * 16)


def _levels(shape: tuple[int, int], output: OutputSpec) -> list[tuple[int, int]]:
    return [Overview(shape, level).shape for level in range(overview_count(shape, output) + 1)]


def write_cog(
    path: Path,
    grid: Grid,
    bands: Sequence[Band],
    output: OutputSpec,
    render: Render,
    threads: int,
    value_range: tuple[Array, Array] | None = None,
    progress: Callable[[float], None] | None = None,
    origin: Mapping[str, str] | None = None,
) -> None:
    """Write what `render` draws, calling it once per block on worker threads.

    Level k is `Overview(grid.shape, k)`. `bands` are the bands written, whatever `output.bands`.
    `value_range` is each band's (low, high), which int16 needs and clips to. `origin` tags the
    whole file.
    """
    encoder = Encoder(bands, output, block_side(grid.shape), value_range)
    shapes = _levels(grid.shape, output)
    windows = [list(Window.whole(shape).blocks(encoder.side)) for shape in shapes]
    order = [
        (level, index)
        for level in reversed(range(len(shapes)))
        for index in range(len(windows[level]))
    ]
    bigtiff = output.bigtiff or len(order) * encoder.block_bytes > _CLASSIC_TIFF_BYTES
    tags = encoder.tags(grid, origin)
    # For each level, the offset and the size of each band of each block.
    extents = [np.zeros((2, len(bands), len(level)), np.uint64) for level in windows]

    # Fresh memory for each block would cost as much as filling it.
    buffers = [page_aligned((len(bands), encoder.side, encoder.side)) for _ in range(threads + 1)]

    def encode(level: int, index: int, image: Array) -> Tiles | None:
        square = Window.whole((encoder.side, encoder.side))
        render(level, square.move(windows[level][index].corner), image)
        # Readers take an absent tile for nodata. Validators want each level's first one.
        empty = index > 0 and all(np.isnan(band).all() for band in image)
        return None if empty else encoder.encode(image)

    end = -(-len(_header(tags, shapes, extents, bigtiff)) // PAGE) * PAGE
    with Sink(path, len(order) * encoder.block_bytes) as file, ThreadPoolExecutor(threads) as pool:
        work = (pool.submit(encode, *block, image) for block, image in zip(order, cycle(buffers)))
        encoded = _in_order(work, ahead=threads)
        for done, ((level, index), tiles) in enumerate(zip(order, encoded, strict=True), start=1):
            if tiles:
                starts = end + np.cumsum(tiles.sizes) - tiles.sizes
                extents[level][:, :, index] = starts, tiles.sizes
                file.write(tiles.data, end)
                end += len(tiles.data)
            if progress:
                progress(done / len(order))
        # The header comes last, so that a file that was cut short never opens.
        file.write(_header(tags, shapes, extents, bigtiff), 0)


def write_image(
    path: Path,
    grid: Grid,
    image: Array,
    bands: Sequence[Band] | None = None,
) -> None:
    """Write an image that is in memory, as float32."""
    output = OutputSpec()
    pyramid = [image]
    for _ in range(overview_count(grid.shape, output)):
        pyramid.append(halve(pyramid[-1]))
    write_cog(path, grid, bands or [Band()] * len(image), output, copying(pyramid), threads=1)


def copying(pyramid: Sequence[Array]) -> Render:
    """Render from images in memory, one for each level, with NaN beyond their edges."""

    def render(level: int, window: Window, block: Array) -> None:
        part = pyramid[level][:, *window]
        block.fill(np.nan)
        block[:, : part.shape[1], : part.shape[2]] = part

    return render


def halve(image: Array) -> Array:
    """The next overview: the mean of the valid pixels under each of its own."""
    valid, overview = ~np.isnan(image), Overview(image.shape[1:], 1)
    _, pool = overview.pooling(Window.whole(overview.full), Window.whole(overview.shape))
    total, count = (
        np.array([pool(band) for band in part]) for part in (np.where(valid, image, 0), valid)
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(total / count)


def _in_order(futures: Iterable[Future[T]], ahead: int) -> Iterator[T]:
    """The results of lazily submitted work, with at most `ahead` more under way."""
    pending: deque[Future[T]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _header(
    tags: tiff.Directory, shapes: Sequence[tuple[int, int]], extents: Sequence[Array], bigtiff: bool
) -> bytes:
    full_size_only = {*tiff.GEOREFERENCING, tiff.GDAL_METADATA}
    overview_tags = {tag: field for tag, field in tags.items() if tag not in full_size_only}
    overview_tags[tiff.SUBFILE_TYPE] = tiff.Field.of(tiff.LONG, 1)
    directories = [
        {
            **(overview_tags if level else tags),
            tiff.HEIGHT: tiff.Field.of(tiff.LONG, rows),
            tiff.WIDTH: tiff.Field.of(tiff.LONG, columns),
            tiff.TILE_OFFSETS: tiff.Field.of(tiff.LONG8 if bigtiff else tiff.LONG, offsets),
            tiff.TILE_SIZES: tiff.Field.of(tiff.LONG, sizes),
        }
        for level, ((rows, columns), (offsets, sizes)) in enumerate(
            zip(shapes, extents, strict=True)
        )
    ]
    return tiff.pack_header(directories, bigtiff)
