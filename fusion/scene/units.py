"""Bringing very large or very small values near one, so that their squares fit float32.

Each image is divided by a power of two, which loses nothing. Ordinary values are left as they are.
"""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from fusion.errors import FusionError
from fusion.numerics.windows import Window
from fusion.raster.image import Image
from fusion.raster.placement import Layer
from fusion.scene.scene import Scene
from fusion.sensors.spec import ImageSpec
from fusion.types import Array

_ORDINARY = 2.0**17
"""Typical values up to this, and down to its inverse, need no other unit."""
_SIDE, _WINDOWS = 32, 2
_ENOUGH_VALUES = 10_000
_PLACES = (0.5, 0.25, 0.75, 0.0, 1.0)
_STATED = {"noise_variance": (1e-24, 1e12), "gain": (1e-12, 1e5), "bias": (0, 1e5)}
"""The sizes that can be right, against what the images' typical values suggest."""


def normalised(scene: Scene, hsi: Image, msi: Image) -> Scene:
    """The scene, and what the spec says of it, in units in which its values are ordinary."""
    size = _typical(scene.hsi, hsi)
    msi_size = _typical(scene.msi[0], msi) if scene.msi else size
    unit = _unit(size)
    msi_unit = unit * _unit(msi_size / unit)  # they share a unit if they can
    hsi_spec = _converted(scene.hsi_spec, "hsi", noise_variance=(unit**2, size**2))
    msi_spec = _converted(
        scene.msi_spec,
        "msi",
        noise_variance=(msi_unit**2, msi_size**2),
        gain=(msi_unit / unit, msi_size / size),
        bias=(msi_unit, msi_size),
    )
    training = scene.training
    return replace(
        scene,
        hsi=divided(scene.hsi, unit),
        msi=tuple(divided(layer, msi_unit) for layer in scene.msi),
        hsi_spec=scene.hsi_spec.model_copy(update=hsi_spec),
        msi_spec=scene.msi_spec.model_copy(update=msi_spec),
        training=_divided_image(training, unit) if training and not scene.msi else training,
        hsi_unit=unit,
        msi_unit=msi_unit,
    )


def divided(layer: Layer, unit: float) -> Layer:
    """A layer whose values are counted in `unit`."""

    def read(window: Window) -> Array:
        with np.errstate(over="ignore"):
            image = layer.read(window) / np.float32(unit)
        return np.where(np.isinf(image), np.float32(np.nan), image)

    return layer if unit == 1 else replace(layer, read=read)


def _divided_image(image: Image, unit: float) -> Image:
    (stack,) = image.stacks
    files = tuple(
        (file, replace(e, scale=_over(e.scale, unit), offset=_over(e.offset, unit)))
        for file, e in stack.files
    )
    return replace(image, stacks=(replace(stack, files=files),))


def _over(values: tuple[float, ...], unit: float) -> tuple[float, ...]:
    return tuple(value / unit for value in values)


def _unit(typical: float) -> float:
    if 1 / _ORDINARY < typical < _ORDINARY:
        return 1.0
    return float(2.0 ** np.clip(np.round(np.log2(typical)), -120, 120))


def _typical(layer: Layer, image: Image) -> float:
    """The median size of the values in a few windows. Short integers need not be read."""
    files = [pair for stack in image.stacks for pair in stack.files]
    if all(file.dtype in ("uint8", "int8", "uint16", "int16") for file, _ in files):
        sizes = [100 * np.abs(coding.scale) + np.abs(coding.offset) for _, coding in files]
    else:
        shape = min(_SIDE, layer.shape[0]), min(_SIDE, layer.shape[1])
        tops, lefts = (
            dict.fromkeys(int(place * (size - side)) for place in _PLACES)
            for size, side in zip(layer.shape, shape, strict=True)
        )
        windows = (Window.whole(shape).move(corner) for corner in product(tops, lefts))
        found = (_varying(layer.read(window)) for window in windows)
        sizes = list(islice((values for values in found if values.size), _WINDOWS))
    values = np.concatenate([np.zeros(0), *sizes])
    values = values[:: 1 + len(values) // _ENOUGH_VALUES]
    values = values[np.isfinite(values) & (values > 0)]
    return float(np.median(values)) if values.size else 1.0


def _varying(image: Array) -> Array:
    """The sizes of the values that differ from both neighbours, as fill does not."""
    inner = image[:, 1:, 1:]
    differs = (inner != image[:, :-1, 1:]) & (inner != image[:, 1:, :-1])
    return np.asarray(np.abs(inner[differs & np.isfinite(inner)]))


def _converted(spec: ImageSpec, name: str, **scales: tuple[float, float]) -> dict[str, object]:
    """The stated fields in their new units. Each comes with its unit and its typical size."""
    fields: dict[str, object] = {}
    for field, (unit, size) in scales.items():
        if (stated := getattr(spec, field)) is not None:
            values, (least, most) = np.divide(stated, size), _STATED[field]
            if np.abs(values).min() < least or np.abs(values).max() > most:
                detail = (
                    f"{name}.{field} is out of all proportion to the images' values; "
                    "give it in their physical units, or leave it out"
                )
                raise FusionError("invalid-request", detail)
            fields[field] = np.divide(stated, unit).tolist()
    return fields
