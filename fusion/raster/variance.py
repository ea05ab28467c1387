"""A result's variance as a few planes, tagged with their spectra, to be read by the pixel."""

import json

import numpy as np
from rasterio import windows

from fusion.raster.sampling import open_geotiff
from fusion.raster.upload import guarded
from fusion.types import Array

_TAG = "variance_spectra"


def spectra_tags(spectra: Array) -> dict[str, str]:
    """The file's tags for `spectra`, which is (bands, planes)."""
    return {_TAG: json.dumps(spectra.tolist())}


def read_sigma(address: str, row: int, column: int) -> Array:
    """One pixel's standard deviation in each band, from a path or a URL."""
    with guarded("the result's variance"), open_geotiff(address) as dataset:
        spectra = np.array(json.loads(dataset.tags()[_TAG]))
        planes = dataset.read(window=windows.Window(column, row, 1, 1)).ravel()
    return np.asarray(np.sqrt(spectra @ planes))
