"""OpenAPI for the bodies that are streamed, which FastAPI therefore does not see."""

import json
from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from schemas.bounds import BoundsQuery
from service.api.media import BYTES

_FILE = {"type": "string", "format": "binary"}
_IMAGE = "An archive, or files under their own names. Bands stack in the order of the files."
_MASK = "Quality layers under their own names, or masks in which non-zero means leave out."

EXAMPLE_SPEC = {"method": {"name": "pnp"}}
"""What /docs fills in. It states nothing of the sensors, so that it suits any pair."""
_EXAMPLE_BY_ADDRESS = {
    "hsi": {"urls": ["s3://scenes/hsi.tif"]},
    "msi": {"urls": ["s3://scenes/msi.tif"]},
}


def binary(*media_types: str) -> dict[str, Any]:
    """Describe a body that is a file of one of these media types.

    Plain bytes are always offered too, as the only kind of file that some generators know.
    """
    return {"content": {media_type: {"schema": _FILE} for media_type in (*media_types, BYTES)}}


def _files(description: str) -> dict[str, Any]:
    # Without an example, /docs sends the text "string" for a file that was not chosen.
    return {"type": "array", "items": _FILE | {"examples": [""]}, "description": description}


_JOB_FORM_SCHEMA = {
    "title": "JobForm",
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "hsi": _files(f"The hyperspectral image. {_IMAGE}"),
        "msi": _files(f"The multispectral image. {_IMAGE}"),
        "reference": _files("The true cube, to measure the result against."),
        "training": _files("An image to learn the prior from."),
        "hsi_mask": _files(_MASK),
        "msi_mask": _files(_MASK),
        "spec": {"$ref": "#/components/schemas/Spec", "examples": [EXAMPLE_SPEC]},
    },
}
_JOB_FORM = {
    "schema": {"$ref": "#/components/schemas/JobForm"},
    "encoding": {"spec": {"contentType": "application/json"}},
}

_JOB_JSON = {"schema": {"$ref": "#/components/schemas/Spec"}, "example": _EXAMPLE_BY_ADDRESS}
_JOB_CONTENT = {"multipart/form-data": _JOB_FORM, "application/json": _JOB_JSON}

JOB_BODY = {"requestBody": {"required": True, "content": _JOB_CONTENT}}
RASTER_BODY = {"requestBody": {"required": True, **binary()}}
_BOUNDS_QUERY = {"schema": {"$ref": "#/components/schemas/BoundsQuery"}}
BOUNDS_BODY = {"requestBody": {"required": True, "content": {"application/json": _BOUNDS_QUERY}}}


def complete_openapi(app: FastAPI) -> None:
    """Add the schemas that no route's signature mentions, and suit all to client generators."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        _, added = models_json_schema(
            [(BoundsQuery, "validation")], ref_template="#/components/schemas/{model}"
        )
        schemas = document["components"]["schemas"]
        schemas |= added["$defs"] | {"JobForm": _JOB_FORM_SCHEMA}
        for schema in schemas.values():
            for field in schema.get("properties", {}).values():
                _suit_generators(field)
        # In a Python class, a field named datetime hides the type of that name.
        schemas["StacProperties"]["properties"]["datetime"].pop("format")
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _suit_generators(field: dict[str, Any]) -> None:
    # A generator names a union after its title, and "Sensor Model" would replace SensorModel.
    field.pop("title", None)
    # openapi-typescript makes a field with a default required, so only a fixed value keeps one.
    default = None if "const" in field else field.pop("default", None)
    if default is not None and not isinstance(default, dict):
        words = f"The default is `{json.dumps(default)}`."
        field["description"] = f"{field.get('description', '')} {words}".strip()
