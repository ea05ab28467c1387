"""A task's processes share its work, and stay warm for their owner's next one."""

import numpy as np
import pytest

import cubefuse
from fusion.numerics.threads import granted_cores

in_a_team = pytest.mark.skipif(granted_cores() < 2, reason="a task has one process on one core")


def pids(service):
    return {child.pid for child in service.numerics()}


def test_warm_processes_serve_only_their_owner(start_service, pair):
    service = start_service(warm_seconds=600, api_keys="first-owner-key,second-owner-key")

    def fused_by(key):
        service.http.headers["Authorization"] = f"Bearer {key}"
        return service.result(service.submit(pair.form())), pids(service)

    (cold, first), (warm, again), (_, other) = map(
        fused_by, ("first-owner-key", "first-owner-key", "second-owner-key")
    )
    assert warm == cold
    assert len(first) == 1 and again == first and not other & first


def test_a_warm_process_holds_no_file_of_its_last_job(start_service, tiled_form):
    service = start_service(warm_seconds=600)
    service.result(service.submit(tiled_form))

    def held():
        files = (f for p in service.numerics() for f in (*p.open_files(), *p.memory_maps()))
        return [file.path for file in files if str(service.data_dir) in file.path]

    assert service.numerics()
    service.eventually(lambda: not held())


def test_warm_processes_end_in_time_and_may_die(start_service, pair):
    service = start_service(warm_seconds=2)
    service.result(service.submit(pair.form()))
    for child in service.numerics():
        child.kill()
    service.result(service.submit(pair.form()))
    service.eventually(lambda: not service.numerics())


@in_a_team
def test_the_leader_solves_what_a_dead_assistant_left(start_service, strip_form, strip_cube):
    service = start_service()
    job = service.submit(strip_form)
    service.eventually(lambda: list(service.data_dir.rglob("tile-1.bin")))
    _, assistant, *_ = sorted(
        service.numerics(), key=lambda child: (child.create_time(), child.pid)
    )
    assistant.kill()
    np.testing.assert_array_equal(service.cube(job), strip_cube)
    assert len(service.tasks(job)) == 1 and "ChildDied" not in service.log.read_text()


@in_a_team
def test_a_team_gives_the_pixels_and_scores_of_one_process(service, pair, tmp_path):
    strip = pair.strip(tmp_path, tiles=3)
    alone = cubefuse.fuse(strip["hsi"], strip["msi"], strip.spec())
    alone.save(truth := tmp_path / "truth.tif")
    spec = strip.spec("pnp")
    alone = cubefuse.fuse(strip["hsi"], strip["msi"], spec, reference=truth)
    job = service.submit(strip.form(spec, reference=truth))
    np.testing.assert_array_equal(service.cube(job), alone.data)
    metrics = service.http.get(f"/v1/jobs/{job}/report").json()["metrics"]
    assert metrics["reference"] == alone.report.metrics.reference.model_dump()
