import json

import pytest
from typer.testing import CliRunner

from cubefuse import Client
from fusion.errors import FusionError
from service.cli import app
from tests.machines import COLD, Service
from tests.receiver import Receiver

ODD = {'a."b"': "Köln = <b>\\", "empty": ""}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def small(pair, tmp_path_factory):
    return pair.resized(tmp_path_factory.mktemp("small"), 48, 48)


@pytest.fixture(scope="module")
def calling(receiver, small, tmp_path_factory):
    settings = {"callbacks": f"{receiver.url}/in/", "sources": small.folder.as_uri(), **COLD}
    with Service(tmp_path_factory.mktemp("calling"), callback_attempts=2, **settings) as running:
        yield running


@pytest.fixture
def submit(calling, receiver, small):
    return lambda path: calling.submit(small.form(small.spec(callback_url=receiver.url + path)))


def logged(service, job, event):
    return [line for line in service.log.read_text().splitlines() if job in line and event in line]


def test_every_way_of_ending_is_told(calling, receiver, small, submit):
    with calling.stalled():
        dismissed = submit("/in/ends")
        calling.http.delete(f"/v1/jobs/{dismissed}").raise_for_status()
    spec = small.spec(callback_url=f"{receiver.url}/in/ends")
    spec["hsi"]["urls"], spec["msi"]["urls"] = [small["absent"].as_uri()], [small["msi"].as_uri()]
    failed = calling.http.post("/v1/jobs", json=spec).raise_for_status().json()["id"]
    expected = {dismissed: "dismissed", failed: "failed", submit("/in/ends"): "successful"}
    calling.eventually(lambda: len(receiver.told("/in/ends")) == len(expected))
    for told in receiver.told("/in/ends"):
        assert told == calling.wait(told["id"]) and told["status"] == expected.pop(told["id"])


def test_an_address_outside_the_prefixes_is_refused(calling, receiver, small, problem):
    form = small.form(small.spec(callback_url=f"{receiver.url}/in/../out"))
    assert "CUBEFUSE_CALLBACKS" in problem(
        calling.http.post("/v1/jobs", files=form), 422, "url-not-allowed"
    )


def test_redirects_stay_inside_and_retries_end(calling, receiver, submit):
    receiver.answers["/in/moved"] = 307, {"Location": "/in/new"}
    receiver.answers["/in/leaves?key=hush"] = 307, {"Location": "/out?key=hush"}
    inside, outside = submit("/in/moved"), submit("/in/leaves?key=hush")
    calling.eventually(lambda: logged(calling, outside, "Callback given up"))
    assert calling.eventually(lambda: receiver.told("/in/new"))[0]["id"] == inside
    assert len(receiver.told("/in/leaves?key=hush")) == 2
    assert not receiver.told("/out?key=hush") and "hush" not in calling.log.read_text()


def test_a_retry_survives_a_kill(start_service, receiver, small):
    service = start_service(workers=0, callbacks=receiver.url)
    receiver.answers["/later"] = 503, {}
    job = service.submit(small.form(small.spec(callback_url=f"{receiver.url}/later")))
    service.http.delete(f"/v1/jobs/{job}").raise_for_status()
    service.eventually(lambda: logged(service, job, "Callback failed"))
    service.kill()
    del receiver.answers["/later"]
    service.start()
    service.eventually(lambda: logged(service, job, "Callback delivered"))


def test_labels_filter_every_page(calling, small, problem):
    labels = [ODD | {"n": "1"}, {"n": "1"}, ODD | {"n": "2"}]
    first, second, third = (calling.submit(small.form(small.spec(labels=one))) for one in labels)
    with Client(str(calling.http.base_url), trust_env=False) as client:
        assert client.status(first).labels == labels[0]
        assert [job.id for job in client.jobs({"n": "1"})] == [second, first]
        assert [job.id for job in client.jobs(labels[2])] == [third]
    page = calling.http.get("/v1/jobs?limit=1&label=empty=").json()
    assert calling.http.get(page["links"][0]["href"]).json()["jobs"][0]["id"] == first
    for wrong in ("n", "n=%00"):
        problem(calling.http.get(f"/v1/jobs?label={wrong}"), 422, "invalid-request")


def test_the_client_takes_addresses_beside_files(calling, small):
    with Client(str(calling.http.base_url), trust_env=False) as client:
        with client.fuse(small["hsi"].as_uri(), small["msi"], small.spec()) as result:
            assert result.data.shape[1:] == (48, 48)
        with pytest.raises(FusionError, match="mixes"):
            client.fuse([small["hsi"].as_uri(), small["hsi"]], small["msi"])


def test_the_command_detaches_with_addresses_labels_and_a_callback(calling, receiver, small):
    command = ["fuse", small["hsi"].as_uri(), small["msi"].as_uri(), "--method", "linear"]
    command += ["--detach", "--label", "a=b=c", "--callback-url", f"{receiver.url}/in/command"]
    assert CliRunner().invoke(app, command).exit_code == 2
    done = CliRunner().invoke(app, [*command, "--json", "--server", str(calling.http.base_url)])
    assert done.exit_code == 0, done.output
    (told,) = calling.eventually(lambda: receiver.told("/in/command"))
    assert told["id"] == json.loads(done.stdout)["id"]
    assert (told["status"], told["labels"]) == ("successful", {"a": "b=c"})


def test_the_client_explains_a_proxys_413(receiver, small):
    receiver.answers["/proxy/v1/jobs"] = 413, {"Content-Type": "text/html"}
    client = Client(f"{receiver.url}/proxy", trust_env=False)
    with client, pytest.raises(FusionError, match="proxy") as refusal:
        client.fuse(small["hsi"], small["msi"])
    assert refusal.value.code == "too-large"
