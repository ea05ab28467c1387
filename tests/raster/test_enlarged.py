"""Enlargements are planted with GDAL and SciPy, and the original must come back."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import Resampling, reproject
from scipy import fft, ndimage

from fusion.numerics.windows import Window
from fusion.raster.enlarged.detect import find_enlargement
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.samples import INDIAN_PINES
from fusion.sensors.spec import HsiSpec, MsiSpec
from tests.pairs import Bench, degrade, indian_pines, noisy
from tests.rasters import CRS, FINE, coarse, noise, read_raster

KERNELS = {
    "nearest": "nearest neighbour",
    "bilinear": "bilinear",
    "cubic": "cubic",
    "cubic_spline": "cubic B-spline",
    "lanczos": "Lanczos",
}


@pytest.fixture(scope="module")
def pines():
    return read_raster(INDIAN_PINES)[[20, 60, 40, 41, 42, 90, 120, 121, 122]].astype(np.float32)


def warped(image, ratio, kernel, origin=(0, 0), shape=None):
    shape = shape or (np.multiply(image.shape[1:], ratio) + origin).astype(int)
    large = np.full((len(image), *shape), np.nan, np.float32)
    grids = {"src_transform": coarse(ratio, origin), "dst_transform": FINE}
    options = {"src_crs": CRS, "dst_crs": CRS, "src_nodata": np.nan, "dst_nodata": np.nan}
    reproject(image.astype(np.float32), large, resampling=Resampling[kernel], **grids, **options)
    return large


def arranged(hsi, *msi, **others):
    return arrange(Inputs((hsi,), msi, **others), HsiSpec(), MsiSpec(), None, Limits())


def with_sharp_msi(save, large):
    return arranged(save(large), save(noise(1, *large.shape[1:])))


def everything(layer):
    return layer.read(Window.whole(layer.shape))


def found_in(image):
    image = image.astype(np.float32)
    return find_enlargement(lambda window: image[:, *window], image.shape[1:], len(image))


def error(recovered, original):
    """Relative to the difference between neighbours."""
    return np.sqrt(np.nanmean((recovered - original) ** 2) / np.nanmean(np.diff(original) ** 2))


@pytest.mark.parametrize("ratio", [1.5, 2, 3, 7.5, 30])
@pytest.mark.parametrize("kernel", KERNELS)
def test_what_gdal_enlarged_comes_back(save, pines, kernel, ratio):
    original = pines[:, :20, :24] if ratio == 30 else pines[:, :48, :56]
    original = noisy(original, 35)  # white, which tells apart kernels that fit alike
    layout = with_sharp_msi(save, warped(original, ratio, kernel))
    (notice,) = layout.notices
    assert notice.code == "enlarged"
    assert f"({KERNELS[kernel]})" in notice.message
    assert (layout.hsi.ratio, layout.hsi.origin) == ((ratio, ratio), (0, 0))
    assert error(everything(layout.hsi), original) < 0.1
    assert error(everything(layout.hsi)[:, 4:-4, 4:-4], original[:, 4:-4, 4:-4]) < 0.01


@pytest.mark.parametrize("grid_mode", [True, False])
@pytest.mark.parametrize("order", [0, 1, 3])
def test_what_scipy_enlarged_comes_back(save, pines, order, grid_mode):
    original = pines[:, 50:90, 60:105]
    large = ndimage.zoom(original, (1, 4, 4), order=order, mode="reflect", grid_mode=grid_mode)
    layer = with_sharp_msi(save, large).hsi
    assert (layer.ratio, layer.origin) == ((4, 4), (0, 0))
    assert error(everything(layer), original) < 0.01


@pytest.mark.parametrize("seed", range(25))
def test_any_ratio_phase_and_kernel_is_found_after_rounding(pines, seed):
    rng = np.random.default_rng(seed)
    kernel = list(KERNELS)[seed % 5]
    ratio = np.exp(rng.uniform(np.log(2), np.log(24))) * rng.uniform(0.75, 1.25, 2)
    origin, shape = -rng.uniform(0, 40, 2) * ratio, (rng.uniform(18, 30, 2) * ratio).astype(int)
    shape = np.maximum(shape, 64)
    found = found_in(warped(pines[:6], ratio, kernel, origin, tuple(shape)).round())
    assert found
    for lattice, step, start, size in zip(
        (found.rows, found.columns), ratio, origin, shape, strict=True
    ):
        ends = np.array([0, size])
        gap = lattice.position(ends) - ((ends + 0.5 - start) / step - 0.5)
        assert np.abs(gap - gap[0].round()).max() < (1 / step if kernel == "nearest" else 0.01)


@pytest.mark.parametrize("kernel", ["nearest", "cubic"])
def test_a_long_scene_is_sampled_in_part_and_placed_to_its_ends(pines, kernel):
    original = np.pad(pines[:1, :30], ((0, 0), (0, 0), (0, 3900)), "symmetric")
    large, sampled = warped(original, (3, 3.0021), kernel).round(), []

    def read(window):
        sampled.append(np.prod(window.shape))
        return large[:, *window]

    found = find_enlargement(read, large.shape[1:], 1)
    assert_allclose(found.columns.position(np.array([0, 12008])), [-1 / 3, 3999.53], atol=0.05)
    assert sum(sampled) < large.size / 5


@pytest.mark.parametrize("kernel", ["nearest", "bilinear", "cubic", "lanczos"])
def test_missing_data_stay_and_no_pixel_depends_on_the_window(save, pines, kernel, monkeypatch):
    monkeypatch.setattr("fusion.raster.enlarged.native._VALUES_AT_ONCE", 2**15)
    original = pines[:, :60, :60].copy()
    rows, columns = np.indices((60, 60))
    original[:, (columns < 14 - rows / 5) | (np.hypot(rows - 30, columns - 30) < 4)] = np.nan
    large = warped(original, 4, kernel)
    layer = with_sharp_msi(save, large).hsi
    whole = everything(layer)
    assert_array_equal(np.isnan(whole), np.isnan(large).reshape(-1, 60, 4, 60, 4).any(axis=(2, 4)))
    assert error(whole, original) < 0.05
    for window in Window.whole(layer.shape).blocks(23):
        assert_array_equal(layer.read(window), whole[:, *window])


def test_an_hsi_enlarged_part_of_the_way_and_cropped_keeps_its_footprint(save, pines):
    large = warped(pines[:, :40, :40], 3, "bilinear")[:, 2:-1, 1:-2]
    layout = arranged(save(large, coarse(2, (4, 2))), save(noise(2, 240, 240)))
    assert (layout.hsi.ratio, layout.hsi.origin) == ((6, 6), (0, 0))
    assert layout.output == np.s_[4:238, 2:236]
    assert error(everything(layout.hsi), pines[:, :40, :40]) < 0.02


def test_a_mask_removes_every_native_pixel_that_it_touches(save, pines):
    flags = np.zeros((1, 120, 120), np.uint8)
    flags[0, 50, 71] = 1
    hsi = save(warped(pines[:, :40, :40], 3, "cubic"))
    layer = arranged(hsi, save(noise(1, 120, 120)), hsi_mask=save(flags)).hsi
    assert np.argwhere(np.isnan(everything(layer)).any(axis=0)).tolist() == [[16, 23]]


def test_planning_and_reading_hold_little_of_a_large_file(save, pines, monkeypatch):
    monkeypatch.setattr("fusion.raster.enlarged.native._VALUES_AT_ONCE", 2**18)
    large = warped(pines[:, :60, :60], 25, "bilinear").round().astype(np.int16)
    files = save(large, tiled=True), save(noise(1, 1500, 1500))
    tracemalloc.start()
    try:
        recovered = everything(arranged(*files).hsi)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert error(recovered, pines[:, :60, :60]) < 0.01
    assert peak < large.nbytes / 2


def test_the_sharpest_bands_of_a_wholly_enlarged_msi_stay_on_its_grid(save, pines):
    parts = warped(pines[:1, :24, :24], 4, "nearest"), warped(pines[1:3, :48, :48], 2, "nearest")
    layout = arranged(save(pines[:, :12, :12], coarse(8)), save(np.concatenate(parts)))
    placed = [(layer.band_indexes, layer.ratio) for layer in layout.msi]
    assert placed == [((1, 2), (1, 1)), ((0,), (4, 4))]


def test_an_image_to_denoise_stays_on_its_grid(save, pines):
    layout = arranged(save(warped(pines[:, :30, :30], 3, "nearest")))
    assert (layout.hsi.shape, layout.notices) == ((90, 90), ())


@pytest.mark.parametrize("kernel", ["nearest", "bilinear", "lanczos"])
def test_coarse_msi_bands_become_their_own_layers(save, pines, kernel):
    truth = pines[:, :144, :144]
    stack, halved = truth[:6].copy(), degrade(truth[[2, 4]], 2)
    stack[[2, 4]], stack[0] = warped(halved, 2, kernel), warped(degrade(truth[:1], 6), 6, kernel)
    layout = arranged(save(degrade(truth, 3), coarse(3)), save(stack.round().astype(np.uint16)))
    assert [(layer.band_indexes, layer.ratio) for layer in layout.msi] == [
        ((1, 3, 5), (1, 1)),
        ((2, 4), (2, 2)),
    ]
    assert [notice.code for notice in layout.notices] == ["enlarged", "enlarged", "band-left-out"]
    assert_array_equal(everything(layout.msi[0]), truth[[1, 3, 5]])
    assert error(everything(layout.msi[1]), halved) < 0.05


def test_bands_that_the_spec_chooses_are_examined_too(save, pines):
    truth = pines[:, :144, :144]
    stack, halved = truth[:4].copy(), degrade(truth[[2]], 2)
    stack[[2]] = warped(halved, 2, "bilinear")
    inputs = Inputs((save(degrade(truth, 3), coarse(3)),), (save(stack),))
    layout = arrange(inputs, HsiSpec(), MsiSpec(bands=[3, 2], scale=[2, 1]), None, Limits())
    assert [(layer.band_indexes, layer.ratio) for layer in layout.msi] == [
        ((1,), (1, 1)),
        ((0,), (2, 2)),
    ]
    assert error(everything(layout.msi[1]), 2 * halved) < 0.05


def test_a_chart_of_squares_in_both_images_is_the_ground(save):
    squares = np.kron(noise(8, 12, 12), np.ones((8, 8), np.float32))
    msi = np.concatenate([squares[:3], np.ones((1, 96, 96), np.float32)])
    layout = arranged(save(squares[:, ::2, ::2], coarse(2)), save(msi))
    assert (layout.hsi.ratio, len(layout.msi), layout.notices) == ((2, 2), 1, ())


def like_jpeg(image, step):
    blocks = fft.dctn(image.reshape(-1, 18, 8, 18, 8), axes=(2, 4), norm="ortho")
    coarsened = (blocks / step).round() * step
    return fft.idctn(coarsened, axes=(2, 4), norm="ortho").reshape(image.shape)


def parcels(image):
    cuts = np.cumsum(np.random.default_rng(0).random((2, 144)) < 0.15, axis=1)
    return image[:, cuts[0][:, None], cuts[1]]


NATIVE = {
    "as measured": lambda image: image,
    "noise-free": lambda image: degrade(image, 3),
    "smooth": lambda image: ndimage.gaussian_filter(image, (0, 2, 2)),
    "very smooth": lambda image: ndimage.gaussian_filter(image, (0, 8, 8)),
    "waves": lambda image: 500 + 99 * np.sin(np.indices(image.shape)[1:] * np.pi / 6).sum(axis=0),
    "ramp": lambda image: np.indices(image.shape).sum(axis=0) / 4,
    "striped": lambda image: image + 300 * (np.indices(image.shape)[1:] % 4 == 0).sum(axis=0),
    "jpeg": lambda image: like_jpeg(image, 100),
    "coarse jpeg": lambda image: like_jpeg(image, 800),
    "parcels": parcels,
    "constant": np.ones_like,
    "empty": lambda image: image * np.nan,
    "tiny": lambda image: image[:, :1, :2],
}


@pytest.mark.parametrize("kind", NATIVE)
def test_native_images_are_left_alone(pines, kind):
    image = NATIVE[kind](pines[:3, :144, :144])
    for bands in (image, image.round(), image[:1], image[1:2].round()):
        assert found_in(bands) is None


def test_fusing_an_enlarged_hsi_is_fusing_the_original(tmp_path):
    cube, wavelengths = indian_pines()
    bench = Bench(tmp_path, cube[::2], wavelengths[::2])
    spec = {"method": {"name": "linear"}, "hsi": {"psf": {"fwhm_hsi_pixels": 1}}}
    result = bench.fuse(spec, bench.save_hsi(warped(bench.hsi, 3, "bilinear"), FINE))
    assert "enlarged" in result.warnings
    assert bench.psnr(result) == pytest.approx(bench.psnr(bench.fuse(spec)), abs=0.05)
