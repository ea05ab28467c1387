"""Archives are unpacked with a job's other files, since the system's folder may be small."""

import tempfile
from pathlib import Path

from fusion.products.delivery.archives import is_archive
from fusion.products.delivery.files import with_side_cars
from fusion.products.delivery.unpacking import UNPACKED
from fusion.raster.inputs import Inputs


def unpacking_in(scratch: Path, inputs: Inputs) -> Inputs:
    """The same inputs, with links under `scratch` for archives and for folders that may hold some.

    The readers unpack beside a path that has an UNPACKED folder next to it.
    """

    def linked(path: Path) -> Path:
        # Gzipped ENVI data is no archive, and must stay beside its header.
        if not (path.is_dir() or (is_archive(path) and with_side_cars([path]) == (path,))):
            return path
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / UNPACKED).mkdir()
        link = folder / ("folder" if path.is_dir() else path.name)
        link.symlink_to(path.absolute())
        return link

    roles = {role: tuple(map(linked, paths)) for role, paths in inputs.by_role().items()}
    return Inputs(**{"hsi": (), **roles})
