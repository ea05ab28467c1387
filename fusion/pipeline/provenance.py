"""What it takes to make a result again: the versions of the software, and the inputs' hashes."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

from fusion.products.delivery.files import files_in
from fusion.raster import GDAL_VERSION
from fusion.raster.inputs import Inputs, Limits

VERSIONS = {
    **{name: version(name) for name in ("cubefuse", "numpy", "scipy", "rasterio")},
    "gdal": GDAL_VERSION,
    "python": platform.python_version(),
}


def input_hashes(inputs: Inputs) -> dict[str, list[str]]:
    """The SHA-256 of each file, by role. A folder's is that of its files' hashes."""
    return {role: [_sha256(path) for path in paths] for role, paths in inputs.by_role().items()}


def _sha256(path: Path) -> str:
    if path.is_dir():
        hashes = "".join(map(_sha256, files_in(path, "the folder", Limits())))
        return hashlib.sha256(hashes.encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
