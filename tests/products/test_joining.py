"""What holds for every product: the spec's say, masks, mosaics and the report."""

from dataclasses import replace

import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from fusion.errors import FusionError
from fusion.numerics.windows import Window
from fusion.pipeline import fuse
from fusion.products import registry
from fusion.products.product import Flags, Part, Product
from fusion.raster.bands import Band
from fusion.raster.file import Encoding, RasterFile
from fusion.raster.grid import Grid
from fusion.raster.image import image_of, open_image
from fusion.raster.inputs import Inputs, Limits
from fusion.raster.layout import arrange
from fusion.sensors.spec import HsiSpec, MsiSpec, Response
from tests.rasters import FINE, coarse, noise, write_raster

SIDE = 48
CLOUD = np.zeros((SIDE, SIDE), bool)
CLOUD[6:12, 18:30] = True
NAMES = ["B02", "B03", "B04"]


@pytest.fixture
def save(tmp_path):
    return lambda name, *args, **options: write_raster(tmp_path / name, *args, **options)


@pytest.fixture
def pair(save):
    hsi = save("hsi.tif", noise(6, SIDE // 3, SIDE // 3), coarse(3))
    return Inputs((hsi,), (save("msi.tif", noise(3, SIDE, SIDE)),))


def arranged(inputs):
    return arrange(inputs, HsiSpec(), MsiSpec(), None, Limits())


def whole(image):
    (stack,) = image.stacks
    return stack.read(Window.whole(stack.grid.shape))


def gaps(layer):
    return np.isnan(layer.read(Window.whole(layer.shape)))


def codes(layout):
    return {notice.code for notice in layout.notices}


def tile(left=0, flagged=CLOUD):
    """A product whose bands store 1, 2 and 3."""
    grid = Grid(None, coarse(1, (0, left)), SIDE, SIDE)
    stored = np.arange(1, 4, dtype=np.uint16)[:, None, None] * np.ones((SIDE, SIDE), np.uint16)
    bands = tuple(Band(name=name) for name in NAMES)
    encoding = Encoding((0.1,) * 3, (0.0,) * 3, 0)
    part = Part("it", grid, bands, encoding, "uint16", lambda window: stored[:, *window].copy())
    flags = Flags("cloud", grid, lambda window: flagged[..., *window])
    return Product("Test", (part,), (flags,), response=Response(sensor="sentinel2a", bands=NAMES))


def joined(*products, **spec):
    return image_of(products, "msi", MsiSpec(**spec), Limits())


def test_a_product_needs_no_spec():
    image = joined(tile())
    assert_allclose(whole(image)[:, 0, 0], [0.1, 0.2, 0.3], rtol=1e-6)
    assert_array_equal(np.isnan(whole(image)).all(axis=0), CLOUD)
    assert image.product.taken == ["scale", "nodata", "response"]
    assert image.product.masks == ["cloud"]


def test_the_spec_wins_and_turns_the_mask_off():
    image = joined(tile(), scale=2, product_mask=False)
    assert_array_equal(whole(image).mean(axis=(1, 2)), [2, 4, 6])
    assert "scale" not in image.product.taken and not image.product.masks


def test_the_spec_chooses_bands_and_their_flags_follow():
    image = joined(tile(flagged=np.array([CLOUD, CLOUD, ~CLOUD])), bands=["B04", 1], scale=[1, 5])
    assert image.response.bands == ["B04", "B02"]
    assert_array_equal(whole(image), np.where([~CLOUD, CLOUD], np.nan, [[[3]], [[5]]]))


@pytest.mark.parametrize("bands", [["B09"], [4], [1, "B02"]])
def test_a_wrong_choice_lists_the_bands(bands):
    with pytest.raises(FusionError, match="1 to 3, or the names B02, B03, B04"):
        joined(tile(), bands=bands)


def test_a_band_is_named_in_any_case_and_padding():
    assert joined(tile(), bands=["b4", "B2"]).response.bands == ["B04", "B02"]
    stated = Response(sensor="sentinel2a", bands=["B3", "b04"])
    assert [band.name for band in joined(tile(), response=stated).bands] == NAMES[1:]


@pytest.mark.parametrize("names", [("NIR", "nir", "B1"), ("赤", "B1", "B2")])
def test_a_name_is_never_taken_for_another_band(names):
    product = tile()
    part = replace(product.parts[0], bands=tuple(Band(name=name) for name in names))
    product = replace(product, parts=(part,))
    assert joined(product, bands=[names[0]]).bands[0].name == names[0]
    for other in ("Nir", "青"):
        with pytest.raises(FusionError, match="lacks"):
            joined(product, bands=[other])


def test_a_spare_band_is_used_only_if_chosen():
    product = replace(tile(), spare=("B02",))
    assert joined(product).response.bands == NAMES[1:]
    stated = Response(sensor="sentinel2a", bands=NAMES[:2])
    assert [band.name for band in joined(product, response=stated).bands] == NAMES[:2]


def test_a_tile_fills_its_neighbours_cloud():
    image = whole(joined(tile(), tile(left=24)))
    assert image.shape == (3, SIDE, SIDE + 24)
    assert np.isnan(image[:, 6:12, 18:24]).all() and not np.isnan(image[:, :, 24:48]).any()


@pytest.mark.parametrize("overlap", [0, 5])
def test_tiles_of_single_bands_make_one_image(save, overlap):
    image = noise(2, SIDE, SIDE)
    right = [save(f"r{b}.tif", image[[b], :, 20:], coarse(1, (0, 20))) for b in range(2)]
    left = [save(f"l{b}.tif", image[[b], :, : 20 + overlap]) for b in range(2)]
    mosaic = open_image([right[0], left[0], right[1], left[1]], "hsi", HsiSpec(), Limits())
    assert mosaic.stacks[0].grid.transform.almost_equals(FINE)
    assert_array_equal(whole(mosaic), image)


def test_a_tile_off_the_lattice_is_resampled(save):
    ramp = np.tile(np.arange(SIDE, dtype=np.float32), (1, SIDE, 1))
    paths = [save("a.tif", ramp), save("b.tif", ramp + 40.3, coarse(1, (0, 40.3)))]
    mosaic = whole(open_image(paths, "msi", MsiSpec(), Limits()))
    assert_allclose(mosaic[0, 9, :80], np.arange(80), atol=0.05)


def test_bands_on_nearly_the_same_ground_stack(save):
    paths = [save(f"{n}.tif", noise(1, SIDE, SIDE), coarse(1, (0, n))) for n in (0, 2)]
    assert len(open_image(paths, "msi", MsiSpec(), Limits()).bands) == 2


def test_tiles_far_apart_are_too_large(save):
    paths = [save(f"{n}.tif", noise(1, 8, 8), coarse(1, (n, n))) for n in (0, 50_000)]
    with pytest.raises(FusionError, match="tiles that adjoin"):
        open_image(paths, "msi", MsiSpec(), Limits())


@pytest.mark.parametrize(
    ("name", "clear", "cloudy"),
    [
        ("T33UUU_SCL_20m.tif", [4], [9]),
        ("LC09_QA_PIXEL.TIF", [21824], [22280]),
        ("scene_3B_udm2_clip.tif", [1, 0, 90], [0, 1, 90]),
        ("ENMAP01-QL_QUALITY_CLOUD.TIF", [0], [1]),
        ("ENMAP01-QL_QUALITY_CLASSES.TIF", [1], [3]),
        ("ENMAP01-QL_PIXELMASK.TIF", [0, 0, 0], [1, 1, 1]),
        ("EMIT_L2A_MASK_001.tif", [0, 0, 1, 0, 0, 1, 2, 1], [1, 0, 0, 0, 1, 1, 2, 1]),
        ("muscle.tif", [0], [4]),
    ],
)
def test_a_quality_layer_is_known_by_its_name(save, pair, name, clear, cloudy):
    layer = np.where(CLOUD, *np.array([cloudy, clear], np.uint16)[:, :, None, None])
    layout = arranged(replace(pair, msi_mask=save(name, layer)))
    assert_array_equal(gaps(layout.msi[0]), [CLOUD] * 3)
    assert not codes(layout)


def test_masks_add_up_and_warn_of_removing_most(save, pair):
    left = np.indices(CLOUD.shape)[1] < 21
    masks = [save(f"{n}.tif", m[None].astype(np.uint8)) for n, m in enumerate([left, left.T])]
    assert not codes(arranged(replace(pair, hsi_mask=masks[0])))
    layout = arranged(replace(pair, hsi_mask=tuple(masks)))
    assert_array_equal(gaps(layout.hsi)[0], (left | left.T)[::3, ::3])
    assert codes(layout) == {"mostly-masked"}


@pytest.mark.parametrize("role", ["hsi", "msi"])
def test_an_engineering_crs_is_a_missing_one(save, pair, role):
    shape, ratio = ((6, SIDE // 3, SIDE // 3), 3) if role == "hsi" else ((3, SIDE, SIDE), 1)
    local = save("local.tif", noise(*shape), coarse(ratio), 'LOCAL_CS["site",UNIT["metre",1]]')
    layout = arranged(replace(pair, **{role: (local,)}))
    assert codes(layout) == {"missing-crs"}
    assert layout.grid == arranged(pair).grid


def test_a_registered_reader_serves_a_whole_job(save, tmp_path, monkeypatch):
    scene = np.einsum("bk,kij->bij", noise(8, 2), noise(2, SIDE, SIDE, seed=1))
    cube = scene.reshape(8, SIDE // 3, 3, SIDE // 3, 3).mean(axis=(2, 4))
    (tmp_path / "download").mkdir()
    save("download/cube", cube, FINE @ Affine.scale(3), wavelengths=np.linspace(450, 800, 8))
    save("download/pan", scene.mean(axis=0, keepdims=True))
    response = Response(center_nm=[625], fwhm_nm=[400])

    def read(delivery):
        cube, pan = (Part.of(RasterFile(f, f.name, delivery.limits)) for f in delivery.files)
        own = Product("Test pan", (pan,), response=response)
        return Product("Test", (cube,), acquired="2024-05-06", pan=own)

    monkeypatch.setattr(registry, "READERS", [read])
    report = fuse(tmp_path / "download", [], tmp_path / "out", {"method": {"name": "linear"}})
    assert (report.grid.rows, report.acquired) == (SIDE, "2024-05-06")
    assert [product.name for product in report.products.values()] == ["Test", "Test pan"]
    assert report.spec.msi.response == response
