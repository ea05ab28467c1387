"""Every input of a job, placed on the finest MSI grid from the headers and a few pixels."""

from dataclasses import dataclass, replace

import numpy as np

from fusion.errors import FusionError, Notice
from fusion.numerics.windows import Window
from fusion.products.opening import open_masks
from fusion.raster.enlarged.sources import restore_hsi, restore_msi
from fusion.raster.grid import Grid, window_around
from fusion.raster.image import Image, image_of, open_cube, open_image
from fusion.raster.image_sources import mostly_masked, share_georeferencing, sources_of
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.placement import Layer, complete, no_overlap, place
from fusion.raster.swath import rectified
from fusion.raster.upload import check_limit
from fusion.sensors.spec import HsiSpec, MsiSpec

Bbox = tuple[float, float, float, float]

_SAME_SIZE = 0.01
"""Pixel sizes that differ by less than this fraction count as equal."""


@dataclass(frozen=True)
class Layout:
    """Where each input lies on the fine grid, and which part of that grid is fused."""

    grid: Grid
    """The whole finest MSI grid, or the HSI's own if there is no MSI."""
    output: Window
    """The part of `grid` to fuse."""
    hsi: Layer
    msi: tuple[Layer, ...]
    """First the bands on `grid` itself, then one layer for each other grid."""
    hsi_image: Image
    msi_image: Image
    """It has no bands if there is no MSI."""
    reference: Layer | None
    """Its ratio is 1 and its origin is whole."""
    notices: tuple[Notice, ...]


def arrange(
    inputs: Inputs, hsi: HsiSpec, msi: MsiSpec, bbox: Bbox | None, limits: Limits, pan: bool = True
) -> Layout:
    """Open and place every input. Raises FusionError for any fault that the headers show.

    With `pan`, the HSI's own panchromatic image stands in for an MSI that was not sent.
    """
    notices: list[Notice] = []
    hsi_image = open_image(inputs.hsi, "hsi", hsi, limits)
    if inputs.msi:
        msi_image = open_image(inputs.msi, "msi", msi, limits)
    elif pan and hsi_image.pan:
        msi_image = image_of(hsi_image.pan, "msi", msi, limits)
    else:
        msi_image = Image((), None, ())
    if len(hsi_image.stacks) > 1:
        detail = (
            f"{hsi_image.stacks[1].name} is not on the grid of hsi file 1; "
            "all HSI files must share their size, CRS and geotransform, "
            "or be tiles with the same bands and pixel size"
        )
        raise FusionError("invalid-request", detail)
    if inputs.msi_mask and not msi_image.bands:
        raise FusionError(
            "invalid-request", "an msi_mask came without an msi; send both or neither"
        )

    hsi_masks, msi_masks = (
        open_masks(inputs.by_role().get(role, ()), role, limits)
        for role in ("hsi_mask", "msi_mask")
    )
    (hsi_source,) = sources_of(hsi_image, hsi_masks, notices)
    msi_sources = sources_of(msi_image, msi_masks, notices)
    if msi_sources:
        hsi_source, msi_sources = share_georeferencing(hsi_source, msi_sources, notices)
        msi_sources[0] = rectified(msi_sources[0], notices)
    else:
        hsi_source = rectified(hsi_source, notices)
    grid = (msi_sources or [hsi_source])[0].grid
    hsi_grid = hsi_source.grid
    hsi_layer = as_sent = place(hsi_source, grid)
    if msi_sources:
        _check_roles(as_sent, len(msi_image.bands), limits)
        msi_sources, sharpest = restore_msi(msi_image, msi_sources, notices)
        native = restore_hsi(hsi_image, hsi_source, as_sent.pixel_size, sharpest, notices)
        hsi_layer = as_sent if native is hsi_source else place(native, grid)
    msi_layers = [place(source, grid) for source in msi_sources]

    if hsi_layer.warped:
        message = "the HSI has another CRS or rotation than the MSI, so it was resampled (Lanczos)"
        notices.append(Notice(code="resampled", message=message))
    useful = msi_layers[:1] + _finer_than(hsi_layer, msi_layers[1:], notices)
    output = _output_window(as_sent, grid, bbox)
    fused = grid.window(output)
    notices += mostly_masked("hsi", hsi_image, hsi_masks, hsi_grid, fused)
    notices += mostly_masked("msi", msi_image, msi_masks, grid, fused)
    reference = None
    if inputs.reference:
        image = open_cube(inputs.reference, "reference", limits)
        reference = _place_reference(image, len(hsi_image.bands), grid, output, notices)
    return Layout(
        grid=grid,
        output=output,
        hsi=hsi_layer,
        msi=tuple(useful),
        hsi_image=hsi_image,
        msi_image=msi_image,
        reference=reference,
        notices=tuple(dict.fromkeys(notices)),
    )


def _check_roles(hsi: Layer, msi_bands: int, limits: Limits) -> None:
    remedy = "send the image with many bands and large pixels as hsi, and the sharp one as msi"
    if hsi.pixel_size < 1 - _SAME_SIZE:
        detail = f"the HSI's pixels are {1 / hsi.pixel_size:.3g} times finer than the MSI's"
        raise FusionError("inputs-swapped", f"{detail}; {remedy}")
    if hsi.pixel_size < 1 + _SAME_SIZE and len(hsi.band_indexes) < msi_bands:
        detail = f"the HSI has {len(hsi.band_indexes)} bands and the MSI has {msi_bands}"
        raise FusionError("inputs-swapped", f"{detail}; {remedy}")
    check_limit("the msi", msi_bands, "bands", limits.max_msi_bands, "send fewer bands")


def _finer_than(hsi: Layer, layers: list[Layer], notices: list[Notice]) -> list[Layer]:
    coarsest = hsi.pixel_size * (1 - _SAME_SIZE)
    left_out = sorted(
        index + 1 for layer in layers if layer.pixel_size > coarsest for index in layer.band_indexes
    )
    if left_out:
        numbers = ", ".join(map(str, left_out))
        message = f"MSI bands that are no finer than the HSI were left out: {numbers}"
        notices.append(Notice(code="band-left-out", message=message))
    return [layer for layer in layers if layer.pixel_size <= coarsest]


def _output_window(hsi: Layer, grid: Grid, bbox: Bbox | None) -> Window:
    overlap = hsi.footprint(Window.whole(grid.shape))
    if not overlap:
        raise no_overlap("the HSI")
    if not bbox:
        return overlap
    corners = grid.pixel_at(*np.meshgrid(bbox[::2], bbox[1::2])).reshape(2, -1)
    if window := hsi.footprint(window_around(corners.clip(0, np.array(grid.shape)[:, None]))):
        return window
    bounds = ", ".join(f"{edge:.10g}" for edge in grid.window(overlap).describe().bounds)
    detail = f"output.bbox misses the images; in the MSI's CRS they share [{bounds}]"
    raise FusionError("no-overlap", detail)


def _place_reference(
    image: Image, hsi_bands: int, grid: Grid, output: Window, notices: list[Notice]
) -> Layer:
    if len(image.bands) != hsi_bands:
        detail = (
            f"the reference has {len(image.bands)} bands and the HSI has {hsi_bands}; "
            "send a reference with the HSI's bands"
        )
        raise FusionError("invalid-request", detail)
    (stack,) = image.stacks
    cut = grid.window(output)
    like = cut if not stack.grid.georeferenced and stack.grid.shape == cut.shape else grid
    layer = place(complete(stack.source, like, notices), grid)
    drift = np.abs(np.subtract(layer.ratio, 1)) * layer.shape
    top, left = (round(start) for start in layer.origin)
    if layer.warped or (drift + np.abs(np.subtract(layer.origin, (top, left))) > 0.05).any():
        detail = (
            f"the reference's pixels are not the output's (they are {layer.pixel_size:.4g} times "
            "the size, offset or rotated); resample it onto the grid of the finest MSI band"
        )
        raise FusionError("invalid-request", detail)
    if not layer.footprint(output):
        raise no_overlap(stack.name)
    return replace(layer, ratio=(1.0, 1.0), origin=(float(top), float(left)))
