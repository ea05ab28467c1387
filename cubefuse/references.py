"""The spec as a server gets it, with the images that it reads from an address."""

from collections.abc import Mapping
from typing import Any

from fusion.errors import FusionError
from fusion.spec import Spec

_SCHEMES = ("s3://", "http://", "https://", "file://")


def is_address(image: object) -> bool:
    """Tell an address from a path or an array."""
    return isinstance(image, str) and image.lower().startswith(_SCHEMES)


def stated_fields(spec: Spec) -> dict[str, Any]:
    """The fields that were set, as JSON values, so that a server applies its own defaults."""
    fields = spec.model_dump(mode="json", exclude_unset=True)
    if "method" in fields:  # an object such as Linear() has its name by default
        fields["method"]["name"] = spec.method.name
    return fields


def refer(spec: Spec, images: Mapping[str, Any]) -> tuple[Spec, dict[str, Any]]:
    """Move the addresses among each role's images into the spec. Their roles become None."""
    fields, rest = stated_fields(spec), dict(images)
    for role, given in images.items():
        several = given if isinstance(given, list | tuple) else [given]
        if not any(map(is_address, several)):
            continue
        if not all(map(is_address, several)):
            detail = f"the {role} mixes addresses with files or arrays; give only one kind"
            raise FusionError("invalid-request", detail)
        image, _, mask = role.partition("_")
        fields[image] = (fields.get(image) or {}) | {"mask_urls" if mask else "urls": [*several]}
        rest[role] = None
    return Spec.model_validate(fields), rest
