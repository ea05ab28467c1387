"""A job's result as a STAC Item."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from fusion.raster.footprint import crs_names, footprint
from fusion.raster.origin import ACQUIRED
from fusion.raster.sampling import FusedRaster
from fusion.report import Report
from schemas.stac import StacItem
from service.api.media import GEOJSON, JSON
from service.api.status import result_links
from service.storage.tables import Job

_EXTENSIONS = {"projection": "2.0.0", "raster": "2.0.0", "processing": "1.2.0", "eo": "2.0.0"}
_ROLES = {
    "result": "data",
    "report": "metadata",
    "preview": "overview",
    "residual": "metadata",
    "uncertainty": "metadata",
}


def stac_item(job: Job, url: str, fused: FusedRaster, report: Report) -> StacItem:
    """Describe the successful job at `url`, its footprint, bands and lineage, in STAC 1.1."""
    assets: dict[str, dict[str, Any]] = {
        rel: {"href": f"{url}/{path}", "type": media_type, "roles": [_ROLES[rel]]}
        for path, rel, media_type in result_links(job)
        if rel in _ROLES
    }
    nodata = fused.encoding.nodata
    assets["result"] |= {
        "data_type": fused.dtype,
        "nodata": "nan" if nodata is None or math.isnan(nodata) else nodata,
        "bands": list(_bands(fused)),
    }
    # An Item may name only the extensions whose fields it has.
    spectral = any(band.wavelength_nm for band in fused.bands)
    place = footprint(fused.grid)
    return StacItem.model_validate(
        {
            "type": "Feature",
            "stac_version": "1.1.0",
            "stac_extensions": [
                f"https://stac-extensions.github.io/{name}/v{version}/schema.json"
                for name, version in _EXTENSIONS.items()
                if spectral or name != "eo"
            ],
            "id": job.id,
            **({"geometry": place[0], "bbox": place[1]} if place else {"geometry": None}),
            "properties": {
                "datetime": _acquired(fused) or job.finished,
                **_projection(fused),
                **_lineage(report),
            },
            "links": [
                {"href": f"{url}/item.json", "rel": "self", "type": GEOJSON},
                {"href": url, "rel": "via", "type": JSON},
            ],
            "assets": assets,
        }
    )


def _acquired(fused: FusedRaster) -> datetime | None:
    """A time without a zone is taken for UTC, and a date for its midnight."""
    try:
        time = datetime.fromisoformat(fused.origin[ACQUIRED])
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (KeyError, ValueError, OverflowError):
        return None


def _bands(fused: FusedRaster) -> Iterator[dict[str, Any]]:
    for index, band in enumerate(fused.bands):
        nanometres = {"center_wavelength": band.wavelength_nm, "full_width_half_max": band.fwhm_nm}
        yield {
            "name": f"band {index + 1}",
            **{f"eo:{name}": round(nm / 1000, 12) for name, nm in nanometres.items() if nm},
            "raster:scale": fused.encoding.scale[index],
            "raster:offset": fused.encoding.offset[index],
        }


def _projection(fused: FusedRaster) -> dict[str, Any]:
    grid = fused.grid
    code, wkt2 = crs_names(grid)
    position = {"proj:transform": grid.transform[:6]} if grid.georeferenced else {}
    return {"proj:code": code, "proj:wkt2": wkt2, "proj:shape": grid.shape, **position}


def _lineage(report: Report) -> dict[str, Any]:
    method, roles = report.spec.method, ", ".join(report.inputs)
    return {
        "processing:lineage": f"Made by cubefuse with the method {method.name}, from: {roles}.",
        "processing:software": report.versions,
        "cubefuse:method": method.model_dump(),
        "cubefuse:seed": report.spec.seed,
        "cubefuse:inputs": report.inputs,
    }
