"""The media types that the API answers with."""

from fastapi import Request

BYTES = "application/octet-stream"
GEOJSON = "application/geo+json"
JSON = "application/json"
PNG = "image/png"
GEOTIFF = "image/tiff; application=geotiff"
COG = f"{GEOTIFF}; profile=cloud-optimized"


def file_type(request: Request, media_type: str) -> str:
    """Return the media type to answer with: plain bytes, if a generated client asks so."""
    return BYTES if media_type != JSON and request.headers.get("accept") == BYTES else media_type
