"""What an xarray object's labels say about its axes, bands and position.

The conventions are CF's and rioxarray's. Neither library is imported.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from fusion.errors import FusionError
from fusion.raster.arrays import ArrayRaster
from fusion.raster.band_tags import band_name, parse_band, quantity_with_unit
from fusion.raster.bands import Band
from fusion.raster.cf import COLUMN_NAMES, GOOD_BAND_NAMES, ROW_NAMES, WAVELENGTH_NAMES
from fusion.raster.file import Encoding
from fusion.raster.origin import parse_acquired

if TYPE_CHECKING:
    from xarray import DataArray, Dataset

_COLUMNS = {"col", *COLUMN_NAMES}
_BANDS = {"band", "bands", *WAVELENGTH_NAMES}
_EVEN_WITHIN = 0.01
"""How far, in pixels, a coordinate may stray from an even spacing."""


def from_xarray(labelled: "DataArray | Dataset", name: str) -> ArrayRaster:
    """The image with its labels as a header. No pixel is read."""
    array = _ordered(_image_of(labelled, name), name)
    crs = _crs(array, name)
    acquired = parse_acquired({str(k): str(v) for k, v in (labelled.attrs | array.attrs).items()})
    transform = _transform(array, crs, name)
    return ArrayRaster(array, transform, crs, _bands(array), _encoding(array), acquired)


def _image_of(labelled: Any, name: str) -> "DataArray":
    """A Dataset stands for its one cube, or else for its planes as bands."""
    if not hasattr(labelled, "data_vars"):
        image: DataArray = labelled
        return image
    dataset = labelled.set_coords([key for key, each in labelled.items() if each.ndim < 2])
    variables = list(dataset.values())
    if len(variables) == 1:
        return _image_of(variables[0], name)
    alike = len({(each.dims, repr(_encoding(each))) for each in variables}) == 1
    if alike and variables[0].ndim == 2:
        return _image_of(dataset.to_dataarray("band").assign_attrs(variables[0].attrs), name)
    detail = f"the {name} is a Dataset of {list(dataset)}; give one variable, or a list of them"
    raise FusionError("invalid-request", detail)


def _ordered(array: "DataArray", name: str) -> "DataArray":
    """As (bands, rows, columns). Axes that no label identifies are taken in their order."""
    rows, columns = _axis(array, ROW_NAMES, "Y"), _axis(array, _COLUMNS, "X")
    wavelengths = _coordinate(array, WAVELENGTH_NAMES)
    along = wavelengths.dims if wavelengths is not None else ()
    bands = along[0] if len(along) == 1 else _axis(array, _BANDS, None)
    others = [dim for dim in array.dims if dim not in (bands, rows, columns)]
    if array.ndim > 3:
        array = array.squeeze([dim for dim in others if array.sizes[dim] == 1])
        others = [dim for dim in others if dim in array.dims]
    known = [bands, rows, columns][-array.ndim :]
    if array.ndim not in (2, 3) or known.count(None) != len(others):
        detail = f"the {name} has the dimensions {array.dims}; give (wavelength, y, x) or (y, x)"
        raise FusionError("invalid-request", detail)
    return array.transpose(*(others.pop(0) if dim is None else dim for dim in known))


def _axis(array: "DataArray", names: set[str], cf_axis: str | None) -> Hashable | None:
    for dim in array.dims:
        if str(dim).lower() in names or (cf_axis and array[dim].attrs.get("axis") == cf_axis):
            return dim
    return None


def _coordinate(array: "DataArray", names: Collection[str]) -> "DataArray | None":
    return next((each for key, each in array.coords.items() if str(key).lower() in names), None)


def _bands(array: "DataArray") -> list[Band]:
    count = _band_count(array)
    # rioxarray keeps a GeoTIFF's wavelengths only in the bands' descriptions.
    descriptions = np.ravel(array.attrs.get("long_name", ()))
    tags: list[dict[str, str]] = [{} for _ in range(count)]
    if len(descriptions) == count:
        tags = [{"wavelength": quantity_with_unit(str(text))} for text in descriptions]
    labels = {"wavelength": WAVELENGTH_NAMES, "fwhm": ("fwhm",), "bbl": GOOD_BAND_NAMES}
    for key, keys in labels.items():
        if (coordinate := _coordinate(array, keys)) is not None and coordinate.size == count:
            unit = "" if key == "bbl" else coordinate.attrs.get("units", "")
            for band, value in zip(tags, np.ravel(coordinate), strict=True):
                band[key] = f"{value} {unit}".strip().lower()
    names, units = _texts(array, "band_name", "long_name"), _texts(array, "band_unit", "units")
    if len(units) == 1:
        units *= count
    names, units = (texts if len(texts) == count else [""] * count for texts in (names, units))
    return [
        replace(parse_band(band), name=band_name(name), unit=unit or None)
        for band, name, unit in zip(tags, names, units, strict=True)
    ]


def _texts(array: "DataArray", coordinate: str, attribute: str) -> list[str]:
    values = array.coords.get(coordinate, array.attrs.get(attribute, ()))
    return [str(text or "") for text in np.ravel(values)]


def _band_count(array: "DataArray") -> int:
    return (1, *array.shape)[-3]


def _encoding(array: "DataArray") -> Encoding:
    """These attributes remain only while the values are still as they were stored."""
    attributes, count = array.attrs, _band_count(array)

    def per_band(listed: str, single: str, default: float) -> tuple[float, ...]:
        values = np.ravel(attributes.get(listed, attributes.get(single, default)))
        if len(values) not in (1, count):
            detail = f"an array of {count} bands has {len(values)} {listed}; apply them first"
            raise FusionError("invalid-request", detail)
        return tuple(map(float, np.broadcast_to(values, count)))

    fills = (attributes.get(key) for key in ("_FillValue", "missing_value", "nodata"))
    nodata = next((float(fill) for fill in fills if fill is not None), None)
    scale, offset = per_band("scales", "scale_factor", 1), per_band("offsets", "add_offset", 0)
    return Encoding(scale, offset, nodata)


def _grid_mapping(array: "DataArray") -> dict[Hashable, Any]:
    stated = array.encoding.get("grid_mapping", array.attrs.get("grid_mapping"))
    names = (name for name in (stated, "spatial_ref", "crs") if name in array.coords)
    return next((array.coords[name].attrs for name in names), {})


def _crs(array: "DataArray", name: str) -> CRS | None:
    mapping = _grid_mapping(array)
    stated = mapping.get("crs_wkt") or mapping.get("spatial_ref") or array.attrs.get("crs")
    try:
        return CRS.from_user_input(stated) if stated else None
    except CRSError as error:
        detail = f"the {name} has a CRS that is not understood; set it with rio.write_crs"
        raise FusionError("invalid-request", detail) from error


def _transform(array: "DataArray", crs: CRS | None, name: str) -> Affine | None:
    """Coordinates win over a stored geotransform, which slicing leaves out of date."""
    text = _grid_mapping(array).get("GeoTransform")
    stored = Affine.from_gdal(*map(float, text.split())) if text else None
    rows, columns = array.dims[-2:]
    if {"xc", "yc"} <= set(array.coords) and min(array.shape[-2:]) > 1:  # a rotated grid
        x, y = (array[key].transpose(rows, columns)[:2, :2].values for key in ("xc", "yc"))
        (b, a), (e, d) = ((each[1, 0] - each[0, 0], each[0, 1] - each[0, 0]) for each in (x, y))
        return Affine(a, b, x[0, 0] - (a + b) / 2, d, e, y[0, 0] - (d + e) / 2)
    if not {rows, columns} <= set(array.coords) or (stored and (stored.b or stored.d)):
        return None if stored is None or stored.is_identity else stored
    x, y = array[columns].values, array[rows].values
    counts_pixels = (np.array_equal(each, np.arange(len(each))) for each in (x, y))
    if not crs and all(counts_pixels):
        return None
    width, left = _spacing(x, stored.a if stored else None, f"the {name}'s {columns}")
    height, top = _spacing(y, stored.e if stored else None, f"the {name}'s {rows}")
    transform = Affine(width, 0, left, 0, height, top)
    return None if transform.is_identity else transform


def _spacing(centres: Any, stored: float | None, name: str) -> tuple[float, float]:
    """The step between pixel centres, and the outer edge of the first pixel."""
    if centres.dtype.kind in "uif" and len(centres):
        rounding = 2 * float(np.spacing(np.abs(centres).max()))
        centres, steps = centres.astype(np.float64), np.arange(len(centres))
        measured = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
        # The stored step is free of rounding, if it still holds.
        for step, slack in ((stored, 1e-6), (measured, _EVEN_WITHIN)):
            if step and np.abs(centres - centres[0] - step * steps).max() <= (
                slack * abs(step) + rounding
            ):
                return float(step), float(centres[0] - step / 2)
    detail = f"{name} coordinates are not evenly spaced; resample it onto a regular grid"
    raise FusionError("invalid-request", detail)
