"""Real `cubefuse` processes, with the means to feed, watch and disturb them."""

import contextlib
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import rasterio

from fusion.methods.base import BaseMethod
from service.cli.local import LocalService, start_command

TIMEOUT_SECONDS = 60
"""Only a failing test waits this long."""
COLD = {"warm_seconds": 0}
"""Each task then needs new processes, which a `Machine` can catch or hold up."""


@dataclass(frozen=True)
class Pair:
    """A folder that `simulate` wrote."""

    folder: Path

    def __getitem__(self, name):
        return self.folder / f"{name}.tif"

    def spec(self, method="linear", **more):
        return json.loads((self.folder / "spec.json").read_text()) | {
            "method": {"name": method},
            **more,
        }

    def form(self, spec=None, **files):
        """The pair's parts. A keyword replaces a part with a path or bytes, or drops it."""
        parts = [("spec", (None, json.dumps(self.spec() if spec is None else spec)))]
        for name, file in ({"hsi": self["hsi"], "msi": self["msi"]} | files).items():
            if file is not None:
                content = file if isinstance(file, bytes) else file.read_bytes()
                parts.append((name, (f"{name}.tif", content)))
        return parts

    def resized(self, folder, rows, columns):
        """Cropped or mirrored outwards to this many MSI pixels."""
        folder.mkdir(exist_ok=True)
        (folder / "spec.json").write_bytes((self.folder / "spec.json").read_bytes())
        with rasterio.open(self["hsi"]) as hsi, rasterio.open(self["msi"]) as msi:
            for name, source in (("hsi", hsi), ("msi", msi)):
                height, width = (size * source.width // msi.width for size in (rows, columns))
                cube = source.read()[:, :height, :width]
                growth = [(0, 0), (0, height - cube.shape[1]), (0, width - cube.shape[2])]
                profile = source.meta | {"height": height, "width": width}
                with rasterio.open(folder / f"{name}.tif", "w", **profile) as target:
                    target.write(np.pad(cube, growth, "symmetric"))
                    for band in source.indexes:
                        target.update_tags(band, **source.tags(band))
        return Pair(folder)

    def strip(self, folder, tiles):
        """One thin row of tiles: a job of many tasks, and little arithmetic."""
        return self.resized(folder, 32, tiles * BaseMethod.tile_side)


class Machine:
    """For anything with a `process`, a `data_dir` and a `log`."""

    def files(self):
        """What is kept of jobs, rasters and uploads."""
        folders = (self.data_dir / name for name in ("incoming", "jobs", "rasters"))
        return {path for folder in folders for path in folder.rglob("*")}

    def keeps_only_results(self):
        results = self.data_dir.glob("jobs/*/result/*")
        return self.files() <= {path for file in results for path in (file, *file.parents)}

    def retries(self):
        """How often an outage or a full disk has made it try again."""
        return self.log.read_text().count('"logger": "service.jobs.retry"')

    def tasks(self, job):
        """The tiles of each task of a job that started here: [] to learn, None to finish."""
        lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if '"Task started"' in line)
        return [event["tiles"] for event in events if event["job_id"] == job]

    def numerics(self):
        """The children of the fork server."""
        helpers = psutil.Process(self.process.pid).children()
        return [child for helper in helpers for child in helper.children()]

    def eventually(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError):
                if result := condition():
                    return result
            time.sleep(0.005)
        raise AssertionError(f"it never happened\n{self.log.read_text()[-3000:]}")

    def frozen_child(self):
        """Stop the next numerics process, so that its job stays running as long as needed."""
        child = self.eventually(self.numerics)[0]
        child.suspend()
        return child

    @contextlib.contextmanager
    def stalled(self):
        """Stop the fork server: the worker beats and takes a task, but can finish none."""
        helpers = psutil.Process(self.process.pid).children()
        (server,) = (helper for helper in helpers if "forkserver" in " ".join(helper.cmdline()))
        server.suspend()
        try:
            self.eventually(lambda: server.status() == psutil.STATUS_STOPPED)
            yield
        finally:
            server.resume()

    @contextlib.contextmanager
    def stalled_amid(self, job):
        """Stalled in one of a job's tasks, after solving some of its tiles."""
        self.eventually(lambda: len(self.tasks(job)) > 2)
        with contextlib.ExitStack() as stall:

            def caught():
                """A task cannot end before the fork server has reaped its child."""
                stall.close()
                if self.numerics():
                    stall.enter_context(self.stalled())
                    return self.numerics()

            self.eventually(caught)
            yield

    def kill(self):
        self.process.kill()
        self.process.wait()


class Service(Machine, LocalService):
    def submit(self, form, **headers):
        reply = self.http.post("/v1/jobs", files=form, headers=headers)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def wait(self, job):
        return self.http.get(f"/v1/jobs/{job}", params={"wait": 2 * TIMEOUT_SECONDS}).json()

    def result(self, job):
        status = self.wait(job)
        assert status["status"] == "successful", (status, self.log.read_text()[-3000:])
        return self.http.get(f"/v1/jobs/{job}/fused.tif").raise_for_status().content

    def cube(self, job):
        with rasterio.MemoryFile(self.result(job)) as file, file.open() as fused:
            return fused.read()


class Worker(Machine):
    """`cubefuse worker`, with its data and its log in a folder."""

    def __init__(self, folder, **settings):
        self._settings = {"data_dir": folder / "data", **settings}
        self.data_dir, self.log = self._settings["data_dir"], folder / "worker.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = start_command("worker", self.log, **self._settings)

    def ready(self):
        self.eventually(lambda: "Waiting for jobs" in self.log.read_text())
        return self
