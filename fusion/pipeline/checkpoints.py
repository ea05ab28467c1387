"""Saving a model or a tile as one line of JSON, followed by its arrays.

A checkpoint may lie in a bucket that others can write to. So, unlike a pickle, it names no code to
run: only this package's own records can be built from it.
"""

import dataclasses
import json
import math
import sys
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from fusion.types import Array, Document

_ALIGNMENT = 64
_PIECE = 2**20


def save(path: Path, value: Any) -> None:
    """Write records, containers, numbers and arrays, so that the file is whole or absent."""
    arrays: list[Array] = []
    header = json.dumps(_encode(value, arrays)).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    _draft(path).touch()
    with _draft(path).open("r+b") as file:
        file.write(header.ljust(_aligned(len(header) + 1) - 1) + b"\n")
        for array in arrays:
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(_aligned(array.nbytes) - array.nbytes))
        file.truncate()
    _draft(path).replace(path)


def reserve(path: Path, size: int) -> None:
    """Fill the draft of a later `save` with zeros, so that it finds its pages in the cache."""
    with _draft(path).open("wb") as file:
        file.writelines(repeat(bytes(_PIECE), size // _PIECE))


def load(path: Path) -> Any:
    """What was saved. Its arrays are read-only, and stay on disk until they are used."""
    with path.open("rb") as file:
        header = file.readline()
        return _decode(
            json.loads(header), np.asarray(np.memmap(file, np.uint8, "r"))[len(header) :]
        )


def _draft(path: Path) -> Path:
    return path.with_suffix(".part")


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _encode(value: Any, arrays: list[Array]) -> Any:
    """Anything but a plain value becomes a list that starts with its kind."""
    if isinstance(value, np.ndarray):
        start = sum(_aligned(array.nbytes) for array in arrays)
        arrays.append(value)
        return ["array", value.dtype.str, value.shape, start]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, slice):
        return ["slice", int(value.start), int(value.stop)]
    if isinstance(value, dict):
        return ["dict", {key: _encode(item, arrays) for key, item in value.items()}]
    kind: type = type(value)
    if names := _fields(kind):
        fields = {name: _encode(getattr(value, name), arrays) for name in names}
        return ["record", kind.__module__, kind.__name__, fields]
    if isinstance(value, list | tuple):
        return [kind.__name__, *(_encode(item, arrays) for item in value)]
    return value


def _decode(node: Any, data: Array) -> Any:
    match node:
        case ["array", dtype, shape, start]:
            count = math.prod(shape)
            return np.frombuffer(data, dtype, count, start).reshape(shape)
        case ["slice", start, stop]:
            return slice(start, stop)
        case ["dict", items]:
            return {key: _decode(item, data) for key, item in items.items()}
        case ["record", module, name, fields]:
            found: Any = getattr(sys.modules.get(module), name, None)
            if not (isinstance(found, type) and _fields(found)):
                raise ValueError("the checkpoint names something that is no record of ours")
            return found(**_decode(["dict", fields], data))
        case ["list" | "tuple" as container, *items]:
            values = [_decode(item, data) for item in items]
            return values if container == "list" else tuple(values)
    return node


@cache
def _fields(kind: type) -> list[str]:
    """The fields of a dataclass, named tuple or document of this package. Others have none."""
    if not kind.__module__.startswith("fusion."):
        return []
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.model_fields if issubclass(kind, Document) else getattr(kind, "_fields", ()))
