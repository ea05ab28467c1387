"""What runs inside a child process. The fork server imports this, and so the pipeline, once."""

import contextlib
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from fusion.pipeline.job import Fusion
from fusion.pipeline.workspace import wait_for
from fusion.raster.inputs import Inputs, Limits
from fusion.spec import Spec
from service.addresses import shown
from service.errors import disk_full, problem_for
from service.jobs.team import ProcessTeam

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """Each task first makes whatever it needs and does not find, so any task can run twice."""

    job_id: str
    inputs: Inputs
    spec: str
    limits: Limits
    workspace: Path
    result: Path
    tiles: list[int] | None
    """The tiles to solve: none to learn only, and None to finish the job."""
    team: ProcessTeam

    def perform(self, pipe: Connection) -> None:
        """Lead. Send (fraction, message) any number of times, and at last a Problem or None."""
        sending = threading.Lock()

        def progress(fraction: float, message: str) -> None:
            with sending:
                pipe.send((float(fraction), message))

        try:
            fusion = self._fusion()
            self._require_disk(fusion)
            self.team.folder.mkdir()
            if self.tiles is None:
                fusion.run(self.result, progress=progress, keep_variance=True)
            else:
                fusion.learn()
                fusion.solve(self.tiles, progress=progress)
        except Exception as error:
            problem = problem_for(error)
            if problem.code == "internal-error":
                logger.exception("The numerics failed", extra={"job_id": self.job_id})
            pipe.send(problem)
        else:
            pipe.send(None)

    def assist(self, pipe: Connection) -> None:
        """Work beside the leader, who meets and reports any fault that ends this."""
        with contextlib.suppress(Exception):
            wait_for(self.team.folder)  # or both would unpack the same archives
            self._fusion().assist(self.tiles)
            pipe.send(None)

    def _fusion(self) -> Fusion:
        spec = _without_secrets(Spec.model_validate_json(self.spec))
        return Fusion(self.inputs, spec, self.workspace, self.limits, self.team)

    def _require_disk(self, fusion: Fusion) -> None:
        share = len(fusion.unsolved(self.tiles)) / len(fusion.tiles)
        needed = share * fusion.plan.scratch_bytes
        if self.tiles is None:
            needed += fusion.plan.output_bytes
        if shutil.disk_usage(self.workspace).free < needed:
            raise disk_full()


def _without_secrets(spec: Spec) -> Spec:
    """Give the spec as a report may show it: no callback, and no credentials in any address."""
    update: dict[str, object] = {"callback_url": None}
    for role, image in spec:
        fields = [field for field in ("urls", "mask_urls") if getattr(image, field, None)]
        if fields:
            plain = {field: list(map(shown, getattr(image, field))) for field in fields}
            update[role] = image.model_copy(update=plain)
    return spec.model_copy(update=update)


def serve(pipe: Connection) -> None:
    """The life of a child: call each piece of work that comes through the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # When memory runs out, Linux should end this process, and not the API or the worker.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    with contextlib.suppress(EOFError):
        while True:
            pipe.recv()(pipe)
            gc.collect()  # which closes the task's files


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
