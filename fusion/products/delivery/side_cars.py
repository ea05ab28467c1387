"""What a world file, a `.prj` or an `.aux.xml` adds to a plain raster.

GDAL is kept from them, since an `.aux.xml` can name any other file.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from affine import Affine
from rasterio.crs import CRS

from fusion.products.delivery.files import WORLD_FILES, side_car
from fusion.products.metadata import faulty, number, read_text, read_xml
from fusion.products.product import Product
from fusion.raster.band_tags import read_bands
from fusion.raster.bands import Band
from fusion.raster.file import Encoding
from fusion.raster.grid import Grid
from fusion.raster.origin import read_acquired
from fusion.raster.upload import guarded

_NAMES_A_FILE = re.compile(r'PARAMETERFILE|_GRIDS|(grids|init|file)\s*=(?!@null[\s"])', re.I)
_FARTHEST = 1e15
_REMEDY = "correct it, or send the image without it"


def placed(grid: Grid, path: Path, name: str) -> Grid:
    """A delivered file's grid. As in GDAL, an `.aux.xml` comes first and a world file last."""
    return _placed(grid, path, _aux(path, name), name)


def completed(product: Product, path: Path) -> Product:
    """A plain raster with all that its side-cars state."""
    (part,) = product.parts
    root, name = _aux(path, part.name), f"{part.name}'s .aux.xml"
    part = replace(part, grid=_placed(part.grid, path, root, part.name))
    if root is None:
        return replace(product, parts=(part,))
    tags: Any = _Tags(root, len(part.bands))
    stated, source = read_bands(tags, len(part.bands))
    bands = tuple(map(Band.completed_by, stated, part.bands))
    part = replace(part, bands=bands, encoding=_encoding(tags.bands, part.encoding, name))
    return replace(
        product,
        parts=(part,),
        acquired=read_acquired(tags) or product.acquired,
        wavelength_source=source or product.wavelength_source,
    )


def _placed(grid: Grid, path: Path, root: Element | None, name: str) -> Grid:
    name = f"a side-car of {name}"
    if not grid.georeferenced and (world := side_car(path, WORLD_FILES)):
        a, d, b, e, x, y = _six(read_text(world, name).split(), name)
        grid = replace(grid, transform=Affine(a, b, x - (a + b) / 2, d, e, y - (d + e) / 2))
    if not grid.crs and (prj := side_car(path, [".prj"])):
        grid = replace(grid, crs=_crs(read_text(prj, name), name))
    if root is not None:
        if terms := root.findtext("GeoTransform"):
            grid = replace(grid, transform=Affine.from_gdal(*_six(terms.split(","), name)))
        if wkt := root.findtext("SRS"):
            grid = replace(grid, crs=_crs(wkt, name))
    if abs(grid.transform.determinant) < _FARTHEST**-2:
        raise faulty(name, "gives pixels that have no area", _REMEDY)
    return grid


class _Tags:
    """An `.aux.xml` in the shape of an open dataset, for the readers of tags."""

    def __init__(self, root: Element, count: int) -> None:
        numbered = {band.get("band"): band for band in root.findall("PAMRasterBand")}
        self.bands = [numbered.get(str(index + 1), Element("none")) for index in range(count)]
        self.descriptions = [band.findtext("Description") for band in self.bands]
        self.units = [band.findtext("UnitType") for band in self.bands]
        self._owners = [root, *self.bands]

    def tags(self, band: int = 0, ns: str = "") -> dict[str, str]:
        groups = (g for g in self._owners[band].findall("Metadata") if g.get("domain", "") == ns)
        return {item.get("key", ""): item.text or "" for group in groups for item in group}


def _encoding(bands: Sequence[Element], own: Encoding, name: str) -> Encoding:
    def each(field: str, defaults: Sequence[float]) -> tuple[float, ...]:
        pairs = zip((band.findtext(field) for band in bands), defaults, strict=True)
        return tuple(number(text, field, name) if text else default for text, default in pairs)

    fill = bands[0].findtext("NoDataValue") or ""
    # NaN and the ends of the floating-point types always mean no data.
    ordinary = fill and not re.search(r"nan|inf|e\+?0?([3-9]\d|[1-9]\d\d)", fill, re.I)
    nodata = number(fill, "NoDataValue", name) if ordinary else own.nodata
    return Encoding(each("Scale", own.scale), each("Offset", own.offset), nodata)


def _aux(path: Path, name: str) -> Element | None:
    if not (file := side_car(path, [".aux.xml"])):
        return None
    name = f"a side-car of {name}"
    root = read_xml(file, name)
    for item in root.iter("MDI"):
        other = (item.text or "").removeprefix(":::BASE:::")
        if item.get("key", "").upper() == "OVERVIEW_FILE" and re.search(r"[/\\:]", other):
            raise faulty(name, "names a file outside the product", _REMEDY)
    return root


def _six(words: Sequence[str], name: str) -> list[float]:
    terms = [number(word, "geotransform", name) for word in words[:7]]
    if len(terms) != 6 or max(map(abs, terms)) > _FARTHEST:
        raise faulty(name, "has no valid geotransform", _REMEDY)
    return terms


def _crs(wkt: str, name: str) -> CRS:
    if _NAMES_A_FILE.search(wkt):
        raise faulty(name, "names a file outside the product", _REMEDY)
    with guarded(name, f"has a CRS that is not valid WKT; {_REMEDY}"):
        return CRS.from_wkt(wkt.strip())
