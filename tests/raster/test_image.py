from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC

from fusion.errors import FusionError
from fusion.numerics.windows import Window
from fusion.raster.bands import Band
from fusion.raster.describe import describe_raster
from fusion.raster.image import open_image
from fusion.raster.inputs import Limits
from fusion.raster.sampling import HsiOnGrid
from fusion.sensors.spec import HsiSpec
from tests.rasters import CRS, FINE, coarse, noise

JP2 = {"driver": "JP2OpenJPEG", "codec": "JP2", "reversible": True, "quality": 100}
CENTRES = [993.25, 902.5, 902.5]


def opened(*paths, limits=None, **spec):
    return open_image(paths, "hsi", HsiSpec(**spec), limits or Limits())


def pixels(*paths, **spec):
    (stack,) = opened(*paths, **spec).stacks
    return stack.read(Window.whole(stack.grid.shape))


def refusal(action, *paths, **options):
    with pytest.raises(FusionError) as caught:
        action(*paths, **options)
    assert str(paths[0].parent) not in caught.value.detail
    return caught.value


def cut(path, keep):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep)])
    return path


@pytest.mark.parametrize(
    "layout",
    [
        {"interleave": "pixel"},
        {"interleave": "band", "compress": "deflate"},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "zstd"},
        {"bigtiff": "yes", "endianness": "big"},
        JP2,
    ],
)
def test_threads_read_windows_of_any_layout(save, layout):
    stored = (noise(5, 70, 50) * 9000).astype(np.uint16)
    (stack,) = opened(save(stored, **layout)).stacks
    windows = list(Window.whole((70, 50)).blocks(13))
    with ThreadPoolExecutor(4) as pool:
        for window, image in zip(windows, pool.map(stack.read, windows), strict=True):
            assert image.dtype == np.float32
            assert_array_equal(image, stored[:, *window])
    assert stack.grid.transform == FINE


def test_the_spec_wins_over_scale_offset_and_nodata_tags(save):
    stored = np.array([[[-32768, 0, -5]], [[7, 100, -32768]]], np.int16)
    path = save(stored, scale=[0.5, 2], offset=[0, 1], nodata=-32768)
    assert_array_equal(pixels(path), [[[np.nan, 0, -2.5]], [[15, 201, np.nan]]])
    stated = pixels(path, scale=1, offset=[10, 20], nodata=0)
    assert_array_equal(stated, [[[-32758, np.nan, 5]], [[27, 120, -32748]]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinities_and_float_fill_are_no_data(save, dtype):
    fill = float(np.finfo(dtype).min)
    path = save(np.array([[[np.inf, -np.inf, fill, np.nan, 0.5]]], dtype), nodata=fill)
    assert_array_equal(pixels(path), [[[np.nan] * 4 + [0.5]]])


@pytest.mark.parametrize("key", ["NETCDF_DIM_wavelength", "wavelength"])
def test_tags_as_gdal_leaves_them_from_netcdf(save, key):
    path = save(noise(3, 4, 4))
    with rasterio.open(path, "r+") as file:
        for band, centre in enumerate(CENTRES, start=1):
            value = "{993.25,902.5,902.5}" if key == "wavelength" else centre
            file.update_tags(band, **{key: value}, fwhm="{5,6,7}", bbl="{0,1}")
    assert opened(path).bands == tuple(map(Band, CENTRES, [5, 6, 7]))


def test_a_mask_band_is_applied(save):
    image, keep = noise(2, 8, 8), noise(8, 8, seed=1) > 0.3
    path = save(image)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(path, "r+") as file:
        file.write_mask(keep)
    assert_array_equal(pixels(path), np.where(keep, image, np.nan))
    viewed = HsiOnGrid([path], HsiSpec(), opened(path).stacks[0].grid, Limits())
    assert_array_equal(viewed.sample(np.indices((8, 8)) + 0.5, [0, 1]), pixels(path))


def test_a_fourth_band_is_nir_unless_it_is_binary(save):
    stored = (noise(4, 20, 20) * 256).astype(np.uint8)
    stored[3, :5] = 0
    path = save(stored)
    with rasterio.open(path) as file:
        assert file.colorinterp[3] is ColorInterp.alpha
    assert_array_equal(pixels(path), stored)
    stored[3, 5:] = 255
    assert_array_equal(pixels(save(stored)), np.where(stored[3] > 0, stored[:3], np.nan))


def test_files_stack_in_order_and_group_by_grid(save):
    first, second = noise(2, 8, 8), noise(1, 8, 8, seed=1)
    paths = save(first), save(noise(1, 4, 4), coarse(2)), save(second, coarse(1, (1e-7, 0)))
    fine, other = opened(*paths, scale=[1, 1, 5, 2]).stacks
    assert (fine.band_indexes, other.band_indexes) == ((0, 1, 3), (2,))
    assert_array_equal(fine.read(Window.whole((8, 8))), np.concatenate([first, 2 * second]))


@pytest.mark.parametrize(
    ("source", "spell"),
    [
        ("band tags", lambda f, b, nm: f.update_tags(b, wl=nm)),
        ("band tags", lambda f, b, nm: f.update_tags(b, Center_Wavelength=nm / 1000)),
        ("band tags", lambda f, b, nm: f.update_tags(b, wavelengths=f"{nm / 1000:E} µm")),
        (
            "band tags",
            lambda f, b, nm: f.update_tags(b, WAVELENGTH=nm / 1e3, Wavelength_Unit="Microns"),
        ),
        (
            "imagery tags",
            lambda f, b, nm: f.update_tags(b, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1e3),
        ),
        (
            "dataset tags",
            lambda f, b, nm: f.update_tags(ns="ENVI", wavelength="{993.25, 902.5, 902.5}"),
        ),
        ("dataset tags", lambda f, b, nm: f.update_tags(wavelengths="[0.99325 0.9025 0.9025]")),
        ("descriptions", lambda f, b, nm: f.set_band_description(b, f"band {b} ({nm} Nanometers)")),
        ("descriptions", lambda f, b, nm: f.set_band_description(b, f"B{b}-{nm / 1000}um")),
    ],
)
def test_wavelength_spellings(save, source, spell):
    path = save(noise(3, 2, 2))
    with rasterio.open(path, "r+") as file:
        file.update_tags(wavelength=CENTRES[0])  # as rioxarray leaves behind
        for band, centre in enumerate(CENTRES, start=1):
            file.set_band_description(band, f"Band {band}")
            spell(file, band, centre)
    image = opened(path)
    assert_allclose([band.wavelength_nm for band in image.bands], CENTRES)
    assert image.wavelength_source == source


def test_widths_placeholders_and_bad_bands(save):
    path = save(noise(3, 2, 2))
    with rasterio.open(path, "r+") as file:
        file.update_tags(1, wavelength="0.4182", fwhm="0.007", bbl="1.0")
        file.update_tags(1, ns="IMAGERY", CENTRAL_WAVELENGTH_UM="0.418")
        file.update_tags(2, wavelength="0", good_band="0")
        file.update_tags(3, wavelength="unknown", BBL="0.0")
    assert opened(path).bands == (Band(418.2, 7), Band(good=False), Band(good=False))
    image = opened(path, wavelengths_nm=[500, 0, 700], fwhm_nm=9, bad_bands=[1])
    assert image.bands == (Band(500, 9, False), Band(None, 9, False), Band(700, 9, False))
    assert image.wavelength_source == "spec"


@pytest.mark.parametrize(
    "spec", [{"scale": [1]}, {"wavelengths_nm": []}, {"noise_variance": [1, 1]}, {"bad_bands": [4]}]
)
def test_spec_lists_must_fit_the_bands(save, spec):
    error = refusal(opened, save(noise(3, 2, 2)), **spec)
    assert error.code == "invalid-request"
    assert f"hsi.{next(iter(spec))}" in error.detail


def test_other_formats_are_refused_by_role(save, tmp_path):
    good, other = save(noise(1, 4, 4)), tmp_path / "other.tif"
    virtual = (
        '<VRTDataset rasterXSize="4" rasterYSize="4"><VRTRasterBand band="1"><SimpleSource>'
        f"<SourceFilename>{good}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    for text in ("", "II*\0nonsense", virtual):
        other.write_text(text)
        error = refusal(opened, good, other)
        assert (error.code, error.detail[:10]) == ("unreadable-raster", "hsi file 2")


def test_mask_files_and_named_overviews_are_ignored(save):
    image = noise(1, 8, 8)
    path = save(image, transform=None, crs=None)
    with rasterio.open(path, "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(save(noise(1, 4, 4))))
    save(np.zeros((1, 8, 8), np.uint8)).rename(path.with_suffix(".msk"))
    with rasterio.open(path.with_suffix(".msk"), "r+") as file:
        file.update_tags(INTERNAL_MASK_FLAGS_1=2)
    (stack,) = opened(path).stacks
    assert not stack.files[0][0].file._pixels.overviews(1)
    assert_array_equal(pixels(path), image)


@pytest.mark.parametrize(
    "layout", [{}, {"interleave": "band"}, {"driver": "COG", "blocksize": 128}]
)
@pytest.mark.parametrize("keep", [0.5, 0.999])
def test_a_truncated_geotiff_is_refused_from_its_headers(save, layout, keep):
    path = cut(save(noise(3, 200, 200), **layout), keep)
    assert refusal(opened, path).code == "unreadable-raster"


@pytest.mark.parametrize("lost", [1, 30, 200])
def test_a_geotiff_cut_in_its_trailing_tags_is_refused(save, lost):
    path = save(noise(3, 20, 20))
    with rasterio.open(path, "r+") as file:  # editing moves the tags to the end
        file.scales = [0.5] * 3
    path.write_bytes(path.read_bytes()[:-lost])
    assert refusal(opened, path).code == "unreadable-raster"


def test_other_damage_is_refused_on_read(save):
    stored = (noise(1, 200, 200) * 9000).astype(np.uint16)
    assert refusal(pixels, cut(save(stored, **JP2), 0.5)).code == "unreadable-raster"
    path = save(stored, compress="deflate")
    data = path.read_bytes()
    path.write_bytes(data[:5000] + bytes(20_000) + data[25_000:])
    assert refusal(pixels, path).code == "unreadable-raster"


@pytest.mark.parametrize(
    "declared",
    [
        {"height": 100_000, "width": 100_000, "count": 1, "blockxsize": 4096, "blockysize": 4096},
        {"height": 16, "width": 16, "count": 2000},
        {"height": 16, "width": 16, "count": 100, "blockxsize": 2048, "blockysize": 2048},
    ],
)
def test_a_tiny_file_cannot_declare_a_huge_size(tmp_path, declared):
    path = tmp_path / "tiny.tif"
    rasterio.open(path, "w", dtype="float32", tiled=True, sparse_ok=True, **declared).close()
    assert refusal(opened, path).code == "too-large"


def test_the_band_limit_spans_the_files(save):
    path = save(noise(2, 2, 2))
    assert refusal(opened, path, path, limits=Limits(max_bands=3)).code == "too-large"


def test_unusable_types_and_geometry_are_refused(save):
    image, terms = noise(1, 4, 4), [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 0, 1, terms, terms, 0, 1, 0, 1, terms, terms, 0, 1)
    gcps = [GroundControlPoint(row, column, column, -row) for row, column in np.ndindex(2, 2)]
    assert refusal(opened, save(image, None, None, rpcs=rpcs)).code == "not-orthorectified"
    assert refusal(opened, save(image, None, gcps=gcps)).code == "not-orthorectified"
    assert opened(save(image, rpcs=rpcs)).stacks[0].grid.georeferenced
    assert refusal(opened, save(image.astype(np.complex64))).code == "unreadable-raster"
    assert refusal(opened, save(image, Affine(1, 1, 5, 1, 1, 5))).code == "unreadable-raster"


def test_describe(save):
    path = save(np.ones((3, 4, 6), np.int16), wavelengths=CENTRES, scale=1e-4, nodata=-1)
    info = describe_raster(path, Limits())
    assert (info.bands, info.dtype, info.nodata, info.scale) == (3, "int16", -1, [1e-4] * 3)
    assert (info.grid.crs, info.wavelengths_nm) == (CRS, CENTRES)
    with rasterio.open(path) as file:
        assert info.grid.bounds == tuple(file.bounds)
