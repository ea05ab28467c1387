"""Inputs by address, from a folder and from a web server of the test's own."""

import contextlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import rasterio

from service.errors import ApiError
from service.storage.remote import read_url
from tests.machines import TIMEOUT_SECONDS, Service

SECRET = "hush-hush"
LIMIT = 2**21


class Files(BaseHTTPRequestHandler):
    """Serves a folder, with no length. The query can ask for a redirect, or for a first fault."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query = {name: value for name, (value,) in parse_qs(url.query).items()}
        fault = None if self.path in server.asked else query.get("first")
        server.asked.append(self.path)
        file = server.folder / url.path[1:]
        status = 302 if "to" in query else 503 if fault == "busy" else 200 if file.exists() else 404
        self.send_response(status)
        if "to" in query:
            self.send_header("Location", query["to"])
        self.end_headers()
        if fault == "stall":
            server.closing.wait(TIMEOUT_SECONDS)
        elif fault == "trickle":
            with contextlib.suppress(ConnectionError):
                while not server.closing.wait(0.05):
                    self.wfile.write(b"\0")
        elif status == 200:
            with contextlib.suppress(ConnectionError):
                self.wfile.write(file.read_bytes())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def small(pair, tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    small = pair.resized(root / "open", 48, 48)
    shutil.copytree(small.folder, root / "private")
    (small.folder / "huge.tif").write_bytes(bytes(LIMIT + 1))
    (small.folder / "link.tif").symlink_to(root / "private" / "hsi.tif")
    return small


@pytest.fixture(scope="module")
def web(small):
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.folder, server.asked, server.closing = small.folder.parent, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/open"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(scope="module")
def reader(web, small, tmp_path_factory):
    settings = {"sources": f"{web.url},{small.folder.as_uri()}", "max_upload_bytes": LIMIT}
    with Service(tmp_path_factory.mktemp("reader"), tiles_per_task=1, **settings) as running:
        yield running


def spec_of(pair, hsi, msi=None, **more):
    spec = pair.spec(**more)
    spec["hsi"]["urls"] = [hsi]
    spec["msi"]["urls"] = [msi or pair["msi"].as_uri()]
    return spec


def submit(service, spec):
    return service.http.post("/v1/jobs", json=spec).raise_for_status().json()["id"]


def test_no_address_is_read_by_default(service, web, small, problem):
    for path in ("/v1/jobs", "/v1/plans"):
        reply = service.http.post(path, json=spec_of(small, f"{web.url}/unasked?key={SECRET}"))
        assert SECRET not in problem(reply, 422, "url-not-allowed")
    assert not any("unasked" in path for path in web.asked)


def test_a_fetch_outlasts_its_worker_and_a_busy_server_and_keeps_secrets(reader, web, small):
    hsi, msi = f"/hsi.tif?first=busy&key={SECRET}", f"/moved?to=msi.tif?first=stall&key={SECRET}"
    job = submit(reader, spec_of(small, web.url + hsi, web.url + msi))
    reader.eventually(lambda: "/open/msi.tif?first=stall" in web.asked)
    reader.kill()
    reader.start()
    np.testing.assert_array_equal(reader.cube(job), reader.cube(reader.submit(small.form())))
    assert web.asked.count(f"/open{hsi}") == 2, "a file that had arrived was fetched again"
    report = reader.http.get(f"/v1/jobs/{job}/report")
    assert report.json()["spec"]["hsi"]["urls"] == [f"{web.url}/hsi.tif"]
    assert SECRET not in report.text + reader.log.read_text()


def test_every_role_can_be_named_and_mixed_with_uploads(reader, pair, small):
    reference, mask = small.folder / "reference.tif", small.folder / "mask.tif"
    with rasterio.open(pair["reference"]) as whole:
        profile, cube = whole.meta | {"height": 48, "width": 48}, whole.read()[:, :48, :48]
    with rasterio.open(reference, "w", **profile) as part:
        part.write(cube)
    with rasterio.open(small["msi"]) as msi:
        profile = msi.meta | {"count": 1, "dtype": "uint8", "nodata": None}
    with rasterio.open(mask, "w", **profile) as flags:
        flags.write(np.zeros((1, 48, 48), "uint8"))
    spec = small.spec(reference={"urls": [reference.as_uri()]})
    spec["hsi"]["mask_urls"] = spec["msi"]["mask_urls"] = [mask.as_uri()]
    reader.result(job := reader.submit(small.form(spec)))
    assert len(reader.http.get(f"/v1/jobs/{job}/report").json()["inputs"]) == 5
    spec["training"] = {"urls": [small["hsi"].as_uri()]}
    refusal = reader.http.post("/v1/plans", files=small.form(spec))  # linear learns from none
    assert "training raster" in refusal.text


def test_a_large_job_is_split_after_its_fetch(reader, pair, small):
    strip = pair.strip(small.folder / "strip", tiles=2)
    job = submit(reader, spec_of(strip, strip["hsi"].as_uri(), output={"bands": [10]}))
    reader.result(job)
    assert [1] in reader.tasks(job)


def test_a_plan_takes_json_with_addresses_or_rasters(reader, web, small, problem):
    spec = spec_of(small, f"{web.url}/hsi.tif")
    planned = reader.http.post("/v1/plans", files=small.form()).raise_for_status().json()
    assert reader.http.post("/v1/plans", json=spec).json() == planned
    raster = reader.http.post("/v1/rasters", content=small["hsi"].read_bytes()).json()["id"]
    spec["hsi"]["rasters"] = [raster]
    assert "only one" in problem(reader.http.post("/v1/plans", json=spec), 422, "invalid-request")
    del spec["hsi"]["urls"]
    assert reader.http.post("/v1/plans", json=spec).json() == planned
    busy = reader.http.post("/v1/plans", json=spec_of(small, f"{web.url}/hsi.tif?first=busy"))
    problem(busy, 502, "url-unavailable")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("moved?to=/private/hsi.tif&", "url-not-allowed"),
        ("absent.tif?", "url-unreadable"),
        ("huge.tif?", "too-large"),
        ("spec.json?", "unreadable-raster"),
    ],
)
def test_a_bad_source_fails_its_job_and_leaves_nothing(reader, web, small, name, code):
    status = reader.wait(submit(reader, spec_of(small, f"{web.url}/{name}key={SECRET}")))
    assert status["error"]["code"] == code
    assert SECRET not in str(status) + reader.log.read_text()
    assert not any(path.startswith("/private") for path in web.asked)
    reader.eventually(lambda: not (reader.data_dir / "jobs" / status["id"]).exists())


def test_a_source_that_trickles_is_given_up_and_not_tried_again(start_service, web, small, problem):
    service = start_service(sources=web.url, max_source_seconds=0.5)
    msi, trickle = f"{web.url}/msi.tif", f"{web.url}/hsi.tif?first=trickle&key={SECRET}"
    reply = service.http.post("/v1/plans", json=spec_of(small, f"{trickle}&for=plan", msi))
    assert SECRET not in problem(reply, 502, "url-unavailable")
    error = service.wait(submit(service, spec_of(small, trickle, msi)))["error"]
    assert error["code"] == "url-unavailable" and "MAX_SOURCE_SECONDS" in error["detail"]


def test_files_are_read_only_within_the_prefix_and_never_by_redirect(web, small):
    folder = small.folder.as_uri()
    for url, code in {
        f"{folder}/link.tif": "url-not-allowed",
        f"{web.url}/moved?to=file://localhost{small['hsi']}": "url-not-allowed",
        f"{folder}/absent.tif": "url-unreadable",
        folder: "url-unreadable",
    }.items():
        with pytest.raises(ApiError) as refusal:
            next(read_url(url, [folder, web.url], lambda _: None))
        assert refusal.value.code == code, url
