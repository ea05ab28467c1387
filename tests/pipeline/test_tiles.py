import tracemalloc

import numpy as np
import pytest
import rasterio
from rio_cogeo.cogeo import cog_validate

from fusion.calibration.correction import Sizes
from fusion.methods.base import BaseMethod
from fusion.methods.cp import Cp
from fusion.methods.solution import Convergence
from fusion.numerics.low_rank import LowRankCube
from fusion.numerics.windows import Window
from fusion.pipeline import job as pipeline
from fusion.pipeline.checkpoints import save
from fusion.pipeline.mosaic import Mosaic
from fusion.pipeline.scores.consistency import Fit
from fusion.pipeline.solve import TileResult
from fusion.quality.verdict import Extremes
from fusion.raster.cog import halve
from fusion.raster.inputs import Inputs
from fusion.spec import Spec
from tests.pairs import Bench, degrade, indian_pines, psnr
from tests.rasters import read_raster

LINEAR = {"method": {"name": "linear"}}


@pytest.fixture
def small_tiles(monkeypatch):
    for options in (BaseMethod, Cp):
        monkeypatch.setattr(options, "tile_side", 24)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Four tiles, and too large to be all in the learning sample."""
    truth, wavelengths = indian_pines()
    truth = np.pad(truth[::2], [(0, 0), (0, 315), (0, 444)], "symmetric")
    return Bench(tmp_path_factory.mktemp("large"), truth, wavelengths[::2])


@pytest.fixture(scope="module")
def large_result(large):
    return large.fuse(LINEAR, reference=large.save(large.truth))


@pytest.mark.parametrize("name", ["linear", "pnp", "cp"])
def test_tiles_leave_no_seam(bench, name, request):
    whole = bench.fuse({"method": {"name": name}})
    request.getfixturevalue("small_tiles")
    tiled = bench.fuse({"method": {"name": name}})
    assert (whole.report.tiles, tiled.report.tiles) == (1, 4)
    errors = [
        ((r.cube - bench.truth) ** 2).T / bench.truth.var(axis=(1, 2)) for r in (tiled, whole)
    ]
    for axes in ((0, 2), (1, 2)):
        assert (errors[0].mean(axes) / errors[1].mean(axes)).max() < (1.2 if name == "cp" else 1.03)


def test_a_job_resumes_from_its_finished_tiles(bench, clean, small_tiles, tmp_path, monkeypatch):
    inputs = Inputs((bench.save_hsi(bench.hsi),), (bench.save(bench.msi),))
    first = pipeline.Fusion(inputs, Spec(), tmp_path)
    first.learn()
    first.solve([0, 1, 2])
    solved, fractions, solve_tile = [], [], pipeline.solve_tile
    monkeypatch.setattr(pipeline, "solve_tile", lambda *a: solved.append(a[2]) or solve_tile(*a))
    again = pipeline.Fusion(inputs, Spec(), tmp_path)
    again.run(tmp_path / "out", lambda fraction, _: fractions.append(fraction))
    assert solved == again.tiles[3:]
    assert fractions == sorted(fractions)
    assert fractions[-1] > 0.95
    assert np.array_equal(read_raster(tmp_path / "out/fused.tif"), bench.fuse().cube)


def test_a_tile_without_data_is_not_solved(bench, small_tiles, tmp_path):
    hsi = bench.hsi.copy()
    hsi[:, :19, :19] = np.nan
    job = pipeline.Fusion(
        Inputs((bench.save_hsi(hsi),), (bench.save(bench.msi),)), Spec(), tmp_path
    )
    job.run(tmp_path / "out")
    assert (tmp_path / pipeline.tile_file(0)).stat().st_size < 100
    present = ~np.isnan(read_raster(tmp_path / "out/fused.tif"))
    assert (present == np.kron(~np.isnan(hsi), np.ones((3, 3)))).all()


def test_tiles_with_spectra_of_their_own_do_not_pile_up(tmp_path):
    rng, files, images = np.random.default_rng(0), [], []
    for index in range(60):
        spectra, planes = rng.random((3, 6), np.float32), rng.random((6, 4, 4), np.float32)
        spectra[:, 0], planes[0] = (0, np.nan, 0), 1  # the weight, with a dead band
        window = Window(slice(0, 4), slice(4 * index, 4 * index + 4))
        files.append(tmp_path / str(index))
        layers = {"fused": LowRankCube(spectra, planes)}
        save(
            files[-1],
            TileResult(
                window,
                planes[0],
                layers,
                Convergence(),
                0,
                Sizes(),
                Fit(),
                Extremes((0, 1), (0, 1), np.ones(3)),
            ),
        )
        images.append(np.tensordot(spectra, planes, 1))
    mosaic = Mosaic(files, Window.whole((4, 240)))
    tracemalloc.start()
    image = mosaic.image("fused", np.arange(3), Window.whole((400, 240)))[:, :4]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 4 * 400 * 240  # the tiles have 301 terms
    assert np.allclose(image, np.concatenate(images, axis=2), atol=1e-5, equal_nan=True)


def test_overviews_are_means_and_metrics_cover_every_tile(large, large_result):
    path, cube = large_result.folder / "fused.tif", large_result.cube
    assert cog_validate(path, strict=True, quiet=True)[0]
    with rasterio.open(path, overview_level=0) as overview:
        assert np.allclose(overview.read(), halve(cube), atol=1e-5)
    assert large_result.report.tiles == 4
    reported = large_result.report.metrics.reference.psnr_db
    assert reported == pytest.approx(psnr(cube, large.truth), 1e-4)


@pytest.mark.parametrize("compression", ["zstd", "deflate"])
def test_output_options_change_only_the_storage(large, large_result, compression):
    output = {"bands": [9, 2], "dtype": "int16", "compression": compression, "bigtiff": True}
    result = large.fuse(LINEAR | {"output": output | {"overviews": False}})
    with rasterio.open(result.folder / "fused.tif") as file:
        assert (file.dtypes[0], file.compression.name, file.overviews(1)) == (
            "int16",
            compression,
            [],
        )
        assert float(file.tags(1)["wavelength"]) == pytest.approx(large.wavelengths[8])
    assert (result.folder / "fused.tif").read_bytes()[2] == 43
    assert np.allclose(result.cube, large_result.cube[[8, 1]], atol=2e-5)


@pytest.mark.parametrize("name", ["linear", "pnp", "cp"])
def test_a_material_in_one_hsi_pixel_survives(bench, name):
    hsi, bands = bench.hsi.copy(), slice(50, 52)
    hsi[bands, 12, 20] *= 0.6
    result = bench.fuse({"method": {"name": name}}, hsi=bench.save_hsi(hsi))
    dip = bench.hsi[bands, 12, 20] - degrade(result.cube[bands], 3)[:, 12, 20]
    assert dip / (0.4 * bench.hsi[bands, 12, 20]) == pytest.approx([1, 1], abs=0.25)
    assert not result.warnings


@pytest.mark.parametrize("name", ["linear", "pnp"])
def test_unlike_land_covers_cost_each_other_nothing(tmp_path_factory, name):
    fields, wavelengths = indian_pines()
    # Other ground: the same patterns turned, with the spectra reversed.
    parts = [fields, 0.7 * fields[::-1].transpose(0, 2, 1)]
    both = Bench(tmp_path_factory.mktemp("both"), np.concatenate(parts, axis=2), wavelengths)
    together = np.split(both.fuse({"method": {"name": name}}).cube, 2, axis=2)
    inputs = zip(np.split(both.hsi, 2, axis=2), np.split(both.msi, 2, axis=2), strict=True)
    for truth, cube, (hsi, msi) in zip(parts, together, inputs, strict=True):
        alone = both.fuse({"method": {"name": name}}, hsi=both.save_hsi(hsi), msi=both.save(msi))
        inside = np.s_[:, 6:-6]
        assert psnr(cube, truth, inside) > psnr(alone.cube, truth, inside) - 0.5
