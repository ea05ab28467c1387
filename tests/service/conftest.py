import contextlib

import pytest

from fusion.samples import INDIAN_PINES
from fusion.simulate import simulate
from tests.machines import COLD, Pair, Service


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    simulate(INDIAN_PINES, folder)
    return Pair(folder)


@pytest.fixture(scope="session")
def tiled_pair(pair, tmp_path_factory):
    """The pair mirrored out to several tiles."""
    return pair.resized(tmp_path_factory.mktemp("tiled"), 720, 720)


@pytest.fixture(scope="session")
def tiled_form(tiled_pair):
    return tiled_pair.form(tiled_pair.spec(output={"bands": [10, 100]}))


@pytest.fixture(scope="session")
def strip_form(pair, tmp_path_factory):
    """A job of twelve small tiles."""
    strip = pair.strip(tmp_path_factory.mktemp("strip"), tiles=12)
    return strip.form(strip.spec(output={"bands": [10, 100]}))


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def start_service(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            Service(tmp_path_factory.mktemp("service"), **COLD | settings)
        )


@pytest.fixture(scope="session")
def finished(service, pair):
    """A successful job with the default method and a reference."""
    job = service.submit(pair.form(pair.spec("pnp"), reference=pair["reference"]))
    assert service.wait(job)["status"] == "successful", service.log.read_text()[-3000:]
    return job


@pytest.fixture(scope="session")
def strip_cube(service, strip_form):
    """From one machine and a single task, undisturbed."""
    return service.cube(service.submit(strip_form))


@pytest.fixture(scope="session")
def problem():
    def check(reply, status, code):
        assert reply.headers["content-type"] == "application/problem+json", reply.text
        document = reply.json()
        assert (reply.status_code, document["status"], document["code"]) == (status, status, code)
        return document["detail"]

    return check
