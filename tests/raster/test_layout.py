import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform as reproject_points

from fusion.errors import FusionError
from fusion.numerics.windows import Window
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.sensors.spec import HsiSpec, MsiSpec
from tests.rasters import CRS, FINE, coarse, noise

SIDE = 90
TARGET = (41.3, 48.6)
TURNED = FINE @ Affine.rotation(25)
(LON,), (LAT,) = reproject_points(CRS, "EPSG:4326", [FINE.c], [FINE.f])


def arranged(hsi, *msi, bbox=None, **others):
    return arrange(Inputs((hsi,), msi, **others), HsiSpec(), MsiSpec(), bbox, Limits())


def refusal(*paths, **options):
    with pytest.raises(FusionError) as caught:
        arranged(*paths, **options)
    return caught.value.code


def everything(layer):
    return layer.read(Window.whole(layer.shape))


def codes(layout):
    return [notice.code for notice in layout.notices]


def about_centre(degrees):
    return coarse(3) @ Affine.rotation(degrees, (15, 15))


def blob(rows, columns):
    return np.exp(-((rows - TARGET[0]) ** 2 + (columns - TARGET[1]) ** 2) / (2 * 5.0**2))


@pytest.fixture
def hsi(save):
    return save(noise(6, 30, 30), coarse(3))


@pytest.fixture
def msi(save):
    return save(noise(2, SIDE, SIDE))


@pytest.mark.parametrize(
    ("transform", "crs", "fine", "warped"),
    [
        (coarse(3, (0.5, -4.5)), CRS, FINE, False),
        (coarse((2.6, 3.3)), CRS, FINE, False),
        (coarse((-3, 3), (SIDE, 0)), CRS, FINE, False),
        (coarse(-3, (SIDE, SIDE)), CRS, FINE, False),
        (coarse(3, fine=TURNED), CRS, TURNED, False),
        (Affine.translation(0, 1e7) @ coarse(3), "EPSG:32733", FINE, False),
        (about_centre(30), CRS, FINE, True),
        (about_centre(90), CRS, FINE, True),
        (Affine(0.00044, 0, LON, 0, -0.00027, LAT), "EPSG:4326", FINE, True),
    ],
)
def test_a_target_keeps_its_place_and_shape(save, transform, crs, fine, warped):
    rows, columns = np.indices((30, 30)).reshape(2, -1) + 0.5
    x, y = np.array(reproject_points(crs, CRS, *(transform @ (columns, rows))))
    seen = blob(*(~fine @ (x, y))[::-1]).reshape(1, 30, 30).astype(np.float32)
    layer = arranged(save(seen, transform, crs), save(noise(1, SIDE, SIDE), fine)).hsi

    image = everything(layer)[0]
    centres = (np.indices(layer.shape).T + 0.5) * layer.ratio + layer.origin
    assert layer.warped == warped
    assert_allclose(layer.pixel_size, 3, atol=0.1)
    assert np.nanmax(np.abs(image - blob(*centres.T))) < (0.02 if warped else 1e-5)
    centroid = np.nansum(centres.T * image, axis=(1, 2)) / np.nansum(image)
    assert_allclose(centroid, TARGET, atol=0.05)
    for window in Window.whole(layer.shape).blocks(11):
        assert_allclose(layer.read(window)[0], image[window], atol=1e-6)


def test_a_quarter_turn_loses_nothing(save, msi):
    image = noise(3, 30, 30)
    layer = arranged(save(image, about_centre(90)), msi).hsi
    assert_allclose(everything(layer), np.rot90(image, -1, (1, 2)), atol=1e-5)


def test_holes_and_dead_bands_do_not_spread_in_a_warp(save, msi):
    image = np.full((3, 30, 30), 7, np.float32)
    image[0], image[1, 10:14, 10:14] = np.nan, np.nan
    dead, holed, full = everything(arranged(save(image, about_centre(30)), msi).hsi)
    assert np.isnan(dead).all()
    assert abs(np.isfinite(full).sum() - 900) <= 8
    assert abs(np.isfinite(full).sum() - np.isfinite(holed).sum() - 16) <= 2
    assert_allclose(holed[np.isfinite(holed)], 7, rtol=1e-5)


def test_the_output_is_the_overlap_cut_to_the_bbox(save, msi):
    hsi = save(noise(6, 20, 40), coarse(3, (6, -9)))
    layout = arranged(hsi, msi)
    assert (layout.hsi.origin, layout.hsi.ratio) == ((6, -9), (3, 3))
    assert (layout.output, layout.notices) == (np.s_[6:66, 0:SIDE], ())
    (left, top), (right, bottom) = FINE @ (10, -50), FINE @ (20.5, 30)
    assert arranged(hsi, msi, bbox=(left, bottom, right, top)).output == np.s_[6:30, 10:21]
    assert refusal(hsi, msi, bbox=(0, 0, 1, 1)) == "no-overlap"


def test_each_msi_band_keeps_its_resolution(save, hsi, msi):
    twenty, sixty = save(noise(3, 45, 45), coarse(2)), save(noise(1, 15, 15), coarse(6))
    layout = arranged(hsi, twenty, sixty, msi)
    assert layout.grid.transform == FINE
    placed = [(layer.band_indexes, layer.ratio) for layer in layout.msi]
    assert placed == [((4, 5), (1, 1)), ((0, 1, 2), (2, 2))]
    assert codes(layout) == ["band-left-out"]


def test_an_hsi_alone_is_its_own_grid(hsi):
    layout = arranged(hsi)
    assert (layout.msi, layout.output, layout.hsi.ratio) == ((), Window.whole((30, 30)), (1, 1))


@pytest.mark.parametrize(("hsi_crs", "msi_crs"), [(None, CRS), (CRS, None), (None, None)])
def test_a_missing_crs_is_the_other_one(save, hsi_crs, msi_crs):
    hsi = save(noise(6, 20, 20), coarse(3, (3, 6)), hsi_crs)
    layout = arranged(hsi, save(noise(2, SIDE, SIDE), FINE, msi_crs))
    assert (layout.hsi.origin, codes(layout)) == ((3, 6), ["missing-crs"])
    assert layout.grid.crs == (hsi_crs or msi_crs)


@pytest.mark.parametrize("hsi_place", [(None, None), (coarse(3), CRS)])
def test_bare_images_share_a_footprint(save, hsi_place):
    msi = (save(noise(1, side, side), None, None) for side in (45, SIDE))
    layout = arranged(save(noise(6, 30, 30), *hsi_place), *msi)
    assert [layer.ratio for layer in (layout.hsi, *layout.msi)] == [(3, 3), (1, 1), (2, 2)]
    assert set(codes(layout)) == {"not-georeferenced"}
    assert layout.grid.transform.almost_equals(FINE if hsi_place[0] else Affine.identity())


@pytest.mark.parametrize("nodata", [None, 0, 9])
def test_masks_apply_from_any_grid(save, hsi, msi, nodata):
    fine, large = np.zeros((1, SIDE, SIDE), np.uint8), np.zeros((1, 5, 5), np.uint8)
    fine[0, 8:10, 30] = large[0, 1, 2] = 9
    masks = {"hsi_mask": save(fine, nodata=nodata), "msi_mask": save(large, coarse(6, (2, 0)))}
    layout = arranged(hsi, msi, **masks)
    assert np.argwhere(np.isnan(everything(layout.hsi)).all(axis=0)).tolist() == [[2, 10], [3, 10]]
    expected = np.zeros((2, SIDE, SIDE), bool)
    expected[:, 8:14, 12:18] = True
    for window in Window.whole((SIDE, SIDE)).blocks(10):
        assert_array_equal(np.isnan(layout.msi[0].read(window)), expected[:, *window])


def test_a_masked_cloud_does_not_leak_through_a_warp(save, msi):
    cloud = np.zeros((1, 30, 30), np.uint8)
    cloud[0, 10:15, 12:18] = 1
    hsi = save(np.ones((3, 30, 30), np.float32) + 100 * cloud, about_centre(30))
    image = everything(arranged(hsi, msi, hsi_mask=save(cloud, about_centre(30))).hsi)
    assert_allclose(image[np.isfinite(image)], 1, rtol=1e-5)


def test_a_reference_lies_on_the_output_pixels(save, hsi, msi):
    stored = save(np.full((6, 40, 40), 50, np.int16), coarse(1, (5, 7)), scale=0.5)
    reference = arranged(hsi, msi, reference=stored).reference
    assert (reference.origin, everything(reference).mean()) == ((5, 7), 25)
    for bands, transform in [(5, FINE), (6, coarse(2)), (6, coarse(1, (0.5, 0)))]:
        wrong = save(noise(bands, 40, 40), transform)
        assert refusal(hsi, msi, reference=wrong) == "invalid-request"


def test_pairs_that_cannot_be_fused(save, hsi, msi):
    assert refusal(msi, save(noise(40, 30, 30), coarse(3))) == "inputs-swapped"
    assert refusal(msi, save(noise(6, SIDE, SIDE))) == "inputs-swapped"
    assert refusal(hsi, save(noise(40, SIDE, SIDE))) == "too-large"
    assert refusal(hsi, msi_mask=msi) == "invalid-request"
    with pytest.raises(FusionError, match="hsi file 2 is not on the grid"):
        arrange(Inputs((hsi, msi), (msi,)), HsiSpec(), MsiSpec(), None, Limits())


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (coarse(3, (0, SIDE)), CRS),
        (coarse(3), "EPSG:32610"),
        (Affine(0.001, 0, 105, 0, -0.001, 0), "EPSG:4326"),
        (coarse(3), "EPSG:4326"),
        (coarse(3, (0, SIDE)), 'LOCAL_CS["site",UNIT["metre",1]]'),
    ],
)
def test_disjoint_images(save, msi, transform, crs):
    assert refusal(save(noise(6, 30, 30), transform, crs), msi) == "no-overlap"
