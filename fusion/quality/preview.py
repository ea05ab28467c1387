"""A picture of a job: labelled colour panels, side by side."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fusion.calibration.calibrate import Calibration
from fusion.numerics.operators import flat
from fusion.types import Array, Mask

_TRUE_COLOUR_NM = (645.0, 555.0, 470.0)
_COLOUR_TOLERANCE_NM = 45.0
_PERCENTILES = (2, 98)
_STRETCH_SAMPLES = 20_000
_LEAST_SIDE = 256
_GAP = 8
_LABEL_HEIGHT = 26
_BACKGROUND = (32, 32, 32)


def colour_bands(wavelengths: Sequence[float | None], live: Mask) -> list[int]:
    """The bands to show as red, green and blue: true colour if there is one, else a spread."""
    candidates = np.flatnonzero(live) if np.any(live) else np.arange(len(wavelengths))
    centres = np.array([centre or np.inf for centre in wavelengths])[candidates]
    distance = np.abs(centres - np.array(_TRUE_COLOUR_NM)[:, None])
    if (distance.min(axis=1) <= _COLOUR_TOLERANCE_NM).all():
        return [int(index) for index in candidates[distance.argmin(axis=1)]]
    if len(candidates) == 3 and np.isinf(centres).all():  # a camera's red, green and blue
        return [int(index) for index in candidates]
    ascending = candidates[np.argsort(centres, kind="stable")]
    return [int(ascending[len(ascending) * sixths // 6]) for sixths in (5, 3, 1)]


def likest_msi_bands(calibration: Calibration, colours: list[int], count: int) -> list[int]:
    """For each of the HSI's colours, the most alike of the first `count` live MSI bands."""
    hsi = calibration.hsi
    spread = np.sqrt(hsi.subspace.variances)
    wanted = hsi.subspace.basis[np.cumsum(hsi.live)[colours] - 1] * spread
    offered = calibration.msi.spectral.matrix[:count] * spread
    likeness = wanted @ offered.T / (np.linalg.norm(offered, axis=1) + 1e-30)
    chosen: list[int] = []
    for row in likeness:
        row[chosen if count >= len(colours) else []] = -np.inf
        chosen.append(int(row.argmax()))
    return chosen


def write_preview(path: Path, panels: Mapping[str, Array]) -> None:
    """Write a PNG of (3, rows, columns) images of the same ground, all at the finest one's size."""
    rows, columns = max((panel.shape[1:] for panel in panels.values()), key=np.prod)
    zoom = -(-_LEAST_SIDE // max(rows, columns))
    width, height = columns * zoom, rows * zoom
    font = ImageFont.load_default(14)
    pitch = max(width, *(int(font.getlength(label)) for label in panels)) + _GAP
    size = (_GAP + pitch * len(panels), _LABEL_HEIGHT + height + _GAP)
    canvas = Image.new("RGB", size, _BACKGROUND)
    for index, (label, panel) in enumerate(panels.items()):
        left = _GAP + index * pitch
        picture = stretch(panel, like=panel).resize((width, height), Image.Resampling.NEAREST)
        canvas.paste(picture, (left, _LABEL_HEIGHT), mask=picture)
        ImageDraw.Draw(canvas).text((left, _LABEL_HEIGHT // 2), label, "white", font, anchor="lm")
    canvas.save(path, "PNG", compress_type=zlib.Z_RLE)


def stretch(panel: Array, like: Array) -> Image.Image:
    """Three bands with the contrast that suits `like`, and clear where either has no data."""
    known = np.isfinite(like).all(axis=0)
    valid = known & np.isfinite(panel).all(axis=0)
    picture = np.zeros((*valid.shape, 4), np.uint8)
    if valid.any():
        pixels = np.flatnonzero(known)
        sample = flat(like)[:, pixels[:: 1 + len(pixels) // _STRETCH_SAMPLES]]
        limits = np.percentile(sample, _PERCENTILES, axis=1).astype(np.float32)
        for channel, (band, low, high) in enumerate(zip(panel, *limits, strict=True)):
            levels = (np.where(valid, band, low).clip(low, high) - low) / (high - low or 1)
            picture[..., channel] = np.rint(255 * levels)
        picture[..., 3] = 255 * valid
    return Image.fromarray(picture)
