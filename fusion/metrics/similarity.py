"""SSIM and UIQI over square windows (Wang et al., 2004; Wang and Bovik, 2002).

With the error d = y - x, a window's SSIM is

    (1 - mean(d)^2 / (mean(x)^2 + mean(y)^2 + C1)) * (1 - var(d) / (var(x) + var(y) + C2)),

which loses nothing in float32 when y is close to x. UIQI is the same with C1 = C2 = 0.
"""

import numpy as np

from fusion.numerics.windows import Window
from fusion.types import Array, Mask

MARGIN = 3
"""How far a window reaches beyond its centre."""
_SIDE = 2 * MARGIN + 1
"""A window's side, in pixels."""
_AREA = _SIDE**2
"""The number of pixels in a window."""
_K1, _K2 = 0.01, 0.03
"""SSIM's constants, as in the paper: C1 = (K1 range)^2 and C2 = (K2 range)^2."""
_FLAT = 2e-6
"""A variance below this share of the mean square is rounding, and leaves UIQI undefined."""


def similarity_sums(
    x: Array, d: Array, level: Array, missing: Mask | None, core: Window, value_range: Array
) -> Array:
    """Return (4, bands): the sum of SSIM, its count of windows, and the same two for UIQI.

    The truth is `x + level`, with one level for each band. A window counts if it is centred in
    `core`, lies in the image and has no missing value.
    """
    centres = np.zeros(x.shape[1:], bool)
    centres[core] = True
    whole = np.zeros_like(centres)
    whole[: -2 * MARGIN, : -2 * MARGIN] = centres[MARGIN:-MARGIN, MARGIN:-MARGIN]
    if not whole.any():
        return np.zeros((4, len(x)))
    counted = whole.reshape(1, -1)
    if missing is not None:
        counted = counted & (_window_sums(missing.view(np.uint8)) == 0)

    y = x + d
    sum_x, sum_d, energy = _window_sums(x), _window_sums(d), _window_sums(x * x + y * y)
    sum_y, bias = sum_x + sum_d, sum_d * sum_d
    # Both are _AREA * (_AREA - 1) times a sample variance.
    energy *= _AREA
    spread = energy - sum_x * sum_x - sum_y * sum_y
    error_spread = _AREA * _window_sums(d * d) - bias
    shift = _AREA * level[:, None]
    brightness = (sum_x + shift) ** 2 + (sum_y + shift) ** 2

    span = value_range.astype(np.float32)[:, None]
    c1, c2 = (_K1 * _AREA * span) ** 2, _AREA * (_AREA - 1) * (_K2 * span) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ssim = (1 - bias / (brightness + c1)) * (1 - error_spread / (spread + c2))
        uiqi = (1 - bias / brightness) * (1 - error_spread / spread)
    textured = counted & (spread > _FLAT * energy) & (brightness > 0)
    return np.array([*_total(ssim, counted & (span > 0)), *_total(uiqi, textured)])


def _total(values: Array, counted: Mask) -> tuple[Array, Array]:
    # Uncounted values may be NaN. Clearing their bits is faster than `where`.
    ones = counted.astype(np.int32)
    return np.einsum("bp->b", (values.view(np.int32) * ones).view(np.float32)), ones.sum(axis=1)


def _window_sums(image: Array) -> Array:
    """The sum of the window whose top-left corner is each pixel, as (bands, pixels).

    The image is summed as one long line, which is fastest. Windows that pass an edge hold nonsense.
    """
    line = image.ravel()
    sums = np.zeros_like(line)
    for step in (1, image.shape[2]):
        twos = line[:-step] + line[step:]
        line = (
            twos[: -5 * step]
            + twos[2 * step : -3 * step]
            + twos[4 * step : -step]
            + line[6 * step :]
        )
    sums[: len(line)] = line
    return sums.reshape(len(image), -1)
