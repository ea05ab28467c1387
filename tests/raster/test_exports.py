"""ENVI and netCDF, as Spectral Python, GDAL, xarray and rioxarray read them."""

import numpy as np
import pytest
import rasterio
import rioxarray
import spectral
import xarray
from affine import Affine
from rasterio.crs import CRS

from fusion.errors import FusionError
from fusion.raster.band_tags import read_bands
from fusion.raster.bands import Band
from fusion.raster.cog import copying, write_cog
from fusion.raster.envi import write_envi
from fusion.raster.grid import Grid
from fusion.raster.labelled import from_xarray
from fusion.raster.netcdf import write_netcdf
from fusion.raster.output import OutputSpec
from fusion.raster.sampling import open_fused
from tests.rasters import FINE, noise, read_raster

BANDS = [Band(450.5, 8.25), Band(1400.0, 10.0, good=False), Band(2200.125, 12.0)]
IMAGE = noise(3, 300, 40) * np.float32([1, 10, 100])[:, None, None]
IMAGE[:, 5, 7] = np.nan
UTM = CRS.from_epsg(32633)
PLACES = {
    "utm": (UTM, FINE),
    "degrees": (CRS.from_epsg(4326), Affine(0.001, 0, 10, 0, -0.0005, 50)),
    "laea": (CRS.from_epsg(3035), FINE),
    "no crs": (None, FINE),
}


@pytest.fixture
def export(tmp_path):
    def write(name, crs=UTM, transform=FINE, dtype="float32", bands=BANDS):
        grid, output = Grid(crs, transform, 300, 40), OutputSpec(dtype=dtype, overviews=False)
        extremes = np.nanmin(IMAGE, axis=(1, 2)), np.nanmax(IMAGE, axis=(1, 2))
        write_cog(tmp_path / "x.tif", grid, bands, output, copying([IMAGE]), 1, extremes)
        with open_fused(str(tmp_path / "x.tif")) as raster:
            (write_envi if name == "x.hdr" else write_netcdf)(tmp_path / name, raster)
        return tmp_path / name.replace("hdr", "img")

    return write


@pytest.mark.parametrize("name", ["x.hdr", "x.nc"])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_gdal_reads_values_and_position(export, name, place, dtype):
    crs, transform = PLACES[place]
    path = export(name, crs, transform, dtype)
    np.testing.assert_allclose(read_raster(path), IMAGE, atol=1e-3 if dtype == "int16" else 0)
    with rasterio.open(path) as file:
        assert file.transform.almost_equals(transform, 1e-9)
        assert not crs or file.crs.to_epsg() == crs.to_epsg()
        bands, _ = read_bands(file, 3)
    assert [band.wavelength_nm for band in bands] == [band.wavelength_nm for band in BANDS]
    if name == "x.hdr":  # GDAL rounds each band's own width to a nanometre
        assert [band.fwhm_nm for band in bands] == pytest.approx([8.25, 10, 12], abs=0.5)
        assert [band.good for band in bands] == [True, False, True]


@pytest.mark.parametrize("name", ["x.hdr", "x.nc"])
def test_a_bare_result_stays_the_right_way_up(export, name):
    path = export(name, None, Affine.identity(), bands=[Band()] * 3)
    np.testing.assert_array_equal(read_raster(path), IMAGE)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_spectral_python_reads_envi(export, dtype):
    image = spectral.open_image(str(export("x.hdr", dtype=dtype).with_suffix(".hdr")))
    assert image.bands.centers == [450.5, 1400, 2200.125] and image.bands.band_unit == "Nanometers"
    assert image.bands.bandwidths == [8.25, 10, 12] and image.metadata["bbl"] == [1, 0, 1]
    stored = image.open_memmap()
    gain = np.array(image.metadata.get("data gain values", 1), float)
    offset = np.array(image.metadata.get("data offset values", 0), float)
    empty = stored == float(image.metadata["data ignore value"])
    values = np.where(empty, np.nan, stored * gain + offset)
    np.testing.assert_allclose(values.transpose(2, 0, 1), IMAGE, atol=1e-3)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("decode_coords", [True, "all"])
def test_xarray_reads_netcdf_and_it_serves_as_an_input(export, place, decode_coords):
    crs, transform = PLACES[place]
    with xarray.open_dataarray(export("x.nc", crs, transform), decode_coords=decode_coords) as cube:
        assert cube.dims == ("wavelength", "y", "x") and cube.wavelength.units == "nm"
        assert cube.rio.crs == crs and cube.rio.transform().almost_equals(transform, 1e-9)
        assert not crs or "grid_mapping_name" in cube.spatial_ref.attrs
        np.testing.assert_array_equal(cube, IMAGE)
        again = from_xarray(cube, "hsi")
    assert (again.crs, again.bands) == (crs, BANDS)
    assert again.transform.almost_equals(transform, 1e-9)


def test_rioxarray_opens_netcdf(export):
    with rioxarray.open_rasterio(export("x.nc")) as cube:
        assert (cube.rio.crs, cube.rio.transform()) == (UTM, FINE)
        np.testing.assert_array_equal(cube, IMAGE)


@pytest.mark.parametrize("name", ["x.hdr", "x.nc"])
def test_rows_that_run_north_keep_their_place(export, name):
    with rasterio.open(export(name, transform=FINE @ Affine.scale(1, -1))) as file:
        assert next(file.sample([(400_015, 5_800_025)])) == pytest.approx(IMAGE[:, 2, 1])


def test_a_rotation_is_kept_or_refused(export):
    turned = FINE @ Affine.rotation(25)
    with rasterio.open(export("x.hdr", transform=turned)) as file:
        assert file.transform.almost_equals(turned, 1e-6)
    with pytest.raises(FusionError, match="rotated"):
        export("x.nc", transform=turned)
    with pytest.raises(FusionError, match="sheared"):
        export("x.hdr", transform=FINE @ Affine.shear(10, 0))
