import gc
import zipfile

import httpx
import numpy as np
import pytest
import rioxarray
import xarray

import cubefuse
from fusion.methods.linear import Linear
from service.cli.local import LocalService
from tests.pairs import psnr
from tests.rasters import CRS, FINE, read_raster

LINEAR = {"method": {"name": "linear"}}


@pytest.fixture(scope="module")
def expected(bench, files):
    return bench.fuse(LINEAR, *files).cube.astype(np.float32)


def test_paths_give_the_pipelines_pixels(files, expected):
    result = cubefuse.fuse(str(files[0]), [files[1]], spec=cubefuse.Spec(**LINEAR))
    assert result.data.dtype == np.float32 and result.shape == expected.shape
    np.testing.assert_array_equal(result.data, expected)


def test_bare_arrays_give_the_same_pixels_and_no_warning(bench, expected, tmp_path):
    spec = LINEAR | {"hsi": {"wavelengths_nm": bench.wavelengths}}
    result = cubefuse.fuse(bench.hsi, list(bench.msi), spec, reference=bench.truth)
    np.testing.assert_array_equal(result.data, expected)
    assert not result.report.warnings
    score = result.report.metrics.reference.psnr_db
    assert score == pytest.approx(psnr(expected, bench.truth), abs=0.01)
    result.save(tmp_path / "x.tif")
    assert '"warnings":[]' in (tmp_path / "x.report.json").read_text()


def test_an_array_beside_a_file_is_placed_on_it_with_a_warning(bench, files):
    report = cubefuse.fuse(bench.hsi, files[1], LINEAR).report
    assert [notice.code for notice in report.warnings] == ["not-georeferenced"]
    assert report.grid.crs == CRS


def test_masked_values_and_masks_leave_out_the_same_pixels(bench):
    hsi, cloud = (1e4 * bench.hsi).astype(np.int16), np.zeros(bench.hsi.shape[1:], bool)
    cloud[4:9, 4:9] = True
    masked = np.ma.array(hsi, mask=np.broadcast_to(cloud, hsi.shape))
    pan = bench.msi.mean(axis=0)
    first = cubefuse.fuse(masked, pan, LINEAR).data
    mask = np.ma.masked_equal(cloud.astype(np.uint8), 0)
    np.testing.assert_array_equal(first, cubefuse.fuse(hsi, pan, LINEAR, hsi_mask=mask).data)
    assert np.isnan(first[:, 18, 18]).all() and np.isfinite(first[:, 60, 60]).all()


def test_xarray_objects_keep_their_place_and_wavelengths(bench, files, expected):
    hsi, msi = map(rioxarray.open_rasterio, files)
    hsi = hsi.assign_coords(wavelength=("band", bench.wavelengths / 1000, {"units": "um"}))
    northwards = hsi.isel(y=slice(None, None, -1)).transpose("x", "band", "y")
    result = cubefuse.fuse(northwards, msi.transpose("y", "x", "band"), LINEAR)
    cube = result.to_xarray()
    assert cube.dims == ("wavelength", "y", "x") and not result.report.warnings
    assert (cube.rio.crs, cube.rio.transform()) == (CRS, FINE)
    assert (2 * cube).rio.crs == CRS
    xarray.align(cube, msi, join="exact")
    np.testing.assert_allclose(cube.wavelength, bench.wavelengths)
    np.testing.assert_array_equal(cube, expected)


def test_a_large_result_is_mapped_and_outlives_its_files(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("fusion.raster.sampling._LARGEST_IN_MEMORY", 0)
    result = cubefuse.fuse(*files, LINEAR, scratch=tmp_path)
    cube = result.to_xarray()
    assert isinstance(result.data, np.memmap) and np.shares_memory(cube.values, result.data)
    del result
    gc.collect()
    assert not any(tmp_path.iterdir())
    np.testing.assert_array_equal(cube, expected)


def test_denoising_needs_no_msi_and_a_closed_result_says_so(bench):
    with cubefuse.fuse(bench.hsi, spec={"method": {"name": "denoise"}}) as result:
        assert result.to_xarray().shape == bench.hsi.shape
    with pytest.raises(ValueError, match="closed"):
        result.save("never.tif")


@pytest.mark.parametrize(
    ("hsi", "explanation"),
    [
        (np.ones(5), "shape"),
        (np.ones((5, 0, 3)), "shape"),
        (np.ones((5, 8, 8), complex), "real numbers"),
        (np.ones((5, 200, 200)), "finer"),
    ],
)
def test_a_fault_is_explained_and_leaves_no_files(bench, tmp_path, hsi, explanation):
    with pytest.raises(cubefuse.FusionError, match=explanation):
        cubefuse.fuse(hsi, bench.msi, scratch=tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_missing_file_is_named(files):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        cubefuse.fuse("nowhere.tif", files[1])


def test_a_server_gives_the_same_result_and_the_same_errors(bench, expected, tmp_path):
    spec = LINEAR | {"hsi": {"wavelengths_nm": bench.wavelengths}}
    with LocalService(tmp_path, api_keys="secret") as service:
        url = str(service.http.base_url)
        with cubefuse.Client(url, "secret") as client:
            result = client.fuse(bench.hsi, bench.msi, spec, delete_job=True)
            with pytest.raises(cubefuse.FusionError) as swapped:
                client.fuse(bench.msi, bench.hsi)
        with pytest.raises(cubefuse.ServerError) as refused:
            cubefuse.Client(url, "wrong").fuse(bench.hsi, bench.msi)
    assert (swapped.value.code, refused.value.code) == ("inputs-swapped", "unauthorized")
    assert not result.report.warnings
    np.testing.assert_array_equal(result.data, expected)


def test_a_method_given_as_an_object_reaches_the_server_by_name():
    sent = []

    def refuse(request):
        sent.append(cubefuse.Spec.model_validate_json(request.read()).method.name)
        return httpx.Response(503)

    client = cubefuse.Client("http://127.0.0.1", transport=httpx.MockTransport(refuse))
    spec = cubefuse.Spec(method=Linear())
    with pytest.raises(cubefuse.ServerError):
        client.submit(spec=spec)
    with pytest.raises(cubefuse.ServerError):
        client.fuse("s3://scenes/hsi.tif", "s3://scenes/msi.tif", spec)
    assert sent == ["linear", "linear"]


@pytest.mark.parametrize("sent", ["order/hsi.zip", "order"])
def test_an_archive_is_unpacked_under_scratch(files, expected, tmp_path, sent):
    order, scratch, unpacked = tmp_path / "order", tmp_path / "scratch", []
    order.mkdir()
    scratch.mkdir()
    with zipfile.ZipFile(order / "hsi.zip", "w") as archive:
        archive.write(files[0], "member.tif")

    def look(fraction, _):
        if not fraction:
            unpacked.extend(scratch.rglob("member.tif"))

    with cubefuse.fuse(tmp_path / sent, files[1], LINEAR, scratch=scratch, progress=look) as result:
        np.testing.assert_array_equal(result.data, expected)
        assert unpacked and not any(file.exists() for file in unpacked)
    assert [file.name for file in order.iterdir()] == ["hsi.zip"]


def test_an_array_is_simulated_into_a_pair(bench, tmp_path):
    pair = cubefuse.simulate(bench.truth, tmp_path, wavelengths_nm=bench.wavelengths, ratio=6)
    assert read_raster(pair.hsi).shape == (len(bench.truth), 16, 16)
    assert pair.spec.msi.response.sensor == "landsat8"
    with pytest.raises(cubefuse.FusionError, match="overwrite"):
        cubefuse.simulate(pair.reference, tmp_path)
