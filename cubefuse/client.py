"""A job on a server, through the HTTP API."""

import contextlib
import json
import tarfile
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Self, cast, get_args

import httpx
import tenacity
from pydantic import ValidationError

from cubefuse.references import refer, stated_fields
from cubefuse.result import PathLike, Result
from cubefuse.staging import Images, run_staged
from fusion.errors import ErrorCode, FusionError
from fusion.pipeline.files import REPORT, RESULT_FILES, UNCERTAINTY
from fusion.products.delivery.files import files_in, with_side_cars
from fusion.raster.inputs import Inputs, Limits
from fusion.report import Report
from fusion.spec import Spec
from fusion.types import Progress
from schemas.job import UNFINISHED, JobList, JobStatus, Status
from schemas.problem import Problem, ProblemCode

_REFRESH_SECONDS = 0.25
_OUTAGE_SECONDS = 300
_SILENCE_SECONDS = 600

# An accepted job outlasts a restart of the server, so its client should too.
_despite_outages = tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "code", "") == "unavailable"),
    wait=tenacity.wait_exponential(multiplier=0.25, max=5),
    stop=tenacity.stop_after_delay(_OUTAGE_SECONDS),
    reraise=True,
)


class ServerError(Exception):
    """A failure that is not the input's fault, such as a wrong key or a server that is away."""

    def __init__(self, code: ProblemCode, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Client:
    """Runs jobs on the server at `url`. Options such as `verify` go to `httpx.Client`.

    A fault in the input raises FusionError, as it does locally, and any other raises ServerError.
    """

    def __init__(self, url: str, key: str | None = None, **options: Any) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("The server's URL must start with http:// or https://.")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("The key has characters that no key has.")
        try:
            self._http = httpx.Client(base_url=url, **{"timeout": _SILENCE_SECONDS, **options})
        except httpx.InvalidURL as error:
            raise ValueError(f"The server's URL is not valid: {error}") from None
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"
        self._close = weakref.finalize(self, self._http.close)

    def fuse(
        self,
        hsi: Images | None = None,
        msi: Images | None = None,
        spec: Spec | Mapping[str, Any] | None = None,
        *,
        reference: Images | None = None,
        training: Images | None = None,
        hsi_mask: Images | None = None,
        msi_mask: Images | None = None,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
        delete_job: bool = False,
    ) -> Result:
        """Do what `cubefuse.fuse` does, on the server, and download the result.

        An image may also be an address for the server to read, such as `s3://bucket/hsi.tif`.
        The result also stays there until it expires, unless `delete_job` is set.
        """
        images = {"hsi": hsi, "msi": msi, "reference": reference, "training": training}
        images |= {"hsi_mask": hsi_mask, "msi_mask": msi_mask}
        checked, uploads = refer(Spec.model_validate(spec or {}), images)

        def job(inputs: Inputs, folder: Path) -> Report:
            job_id = self.submit(inputs, checked, progress)
            report = self.collect(job_id, folder, progress)
            if delete_job:
                self.dismiss(job_id)
            return report

        return run_staged(job, scratch, **uploads)

    def submit(
        self,
        inputs: Inputs | None = None,
        spec: Spec | Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> str:
        """Upload a job's files, if any, as a stream, and return its id without waiting for it."""
        stated = json.dumps(stated_fields(Spec.model_validate(spec or {})))
        if not (inputs and inputs.by_role()):
            headers = {"Content-Type": "application/json"}
            return self._status("POST", "v1/jobs", content=stated, headers=headers).id
        with contextlib.ExitStack() as stack:
            files = [
                (role, stack.enter_context(_upload(path, role)))
                for role, paths in inputs.by_role().items()
                for path in with_side_cars(paths)
            ]
            form = {"spec": stated}
            request = self._http.build_request("POST", "v1/jobs", data=form, files=files)
            assert isinstance(request.stream, httpx.SyncByteStream)
            body = _counted(iter(request.stream), request.headers, "uploading", progress)
            return self._status("POST", "v1/jobs", content=body, headers=request.headers).id

    def status(self, job_id: str) -> JobStatus:
        """Tell where a job stands now."""
        return self._status("GET", f"v1/jobs/{job_id}")

    def jobs(
        self, labels: Mapping[str, str] | None = None, status: Status | None = None
    ) -> Iterator[JobStatus]:
        """Go through your jobs that have all these labels and this status, newest first."""
        query: dict[str, Any] = {"status": status} if status else {}
        query["label"] = [f"{key}={value}" for key, value in (labels or {}).items()]
        while True:
            with self._answer("GET", "v1/jobs", params=query) as reply:
                page = JobList.model_validate_json(reply.read())
            yield from page.jobs
            if not any(link.rel == "next" for link in page.links):
                return
            query["after"] = page.jobs[-1].id

    def collect(self, job_id: str, folder: Path, progress: Progress | None = None) -> Report:
        """Wait for a job, and download its files. Ctrl-C while it runs dismisses it."""
        try:
            while (job := self._await(job_id)).status in UNFINISHED:
                if progress:
                    progress(job.progress / 100, job.message)
        except KeyboardInterrupt:
            self.dismiss(job_id)
            raise
        if job.error:
            raise _error_for(job.error)
        for name in RESULT_FILES:
            if name == UNCERTAINTY and not any(link.rel == "uncertainty" for link in job.links):
                continue  # version 0.1.0 makes none
            route = "report" if name == REPORT else name
            self._download(f"v1/jobs/{job_id}/{route}", folder / name, progress)
        return Report.model_validate_json((folder / REPORT).read_bytes())

    def dismiss(self, job_id: str) -> None:
        """Stop a job if it runs, and delete its files from the server."""
        self._status("DELETE", f"v1/jobs/{job_id}")

    def close(self) -> None:
        """Drop the connections now, rather than when this object goes."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @_despite_outages
    def _await(self, job_id: str) -> JobStatus:
        return self._status("GET", f"v1/jobs/{job_id}?wait={_REFRESH_SECONDS}")

    @_despite_outages
    def _download(self, url: str, target: Path, progress: Progress | None) -> None:
        with self._answer("GET", url) as reply, target.open("wb") as sink:
            sink.writelines(_counted(reply.iter_bytes(), reply.headers, "downloading", progress))

    def _status(self, method: str, url: str, **request: Any) -> JobStatus:
        with self._answer(method, url, **request) as reply:
            return JobStatus.model_validate_json(reply.read())

    @contextlib.contextmanager
    def _answer(self, method: str, url: str, **request: Any) -> Iterator[httpx.Response]:
        server = self._http.base_url.copy_with(userinfo=b"")
        try:
            with self._http.stream(method, url, **request) as reply:
                if not reply.is_success:
                    raise _error_for(Problem.model_validate_json(reply.read()))
                yield reply
        except httpx.RequestError as error:
            raise ServerError("unavailable", f"{server} does not answer: {error}") from None
        except ValidationError:
            raise _foreign_answer(server, reply.status_code) from None


@contextlib.contextmanager
def _upload(path: Path, role: str) -> Iterator[tuple[str, IO[bytes]]]:
    """A file under its own name. A folder goes as an archive, so that it stays one product."""
    if not path.is_dir():
        with path.open("rb") as file:
            yield path.name, file
        return
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
            for member in files_in(path, f"the {role}", Limits()):
                archive.add(member, str(member.relative_to(path)))
        packed.seek(0)
        yield f"{role}.tar", packed


def _error_for(problem: Problem) -> Exception:
    if problem.code in get_args(ErrorCode):
        return FusionError(cast(ErrorCode, problem.code), problem.detail)
    return ServerError(problem.code, problem.detail)


def _foreign_answer(server: httpx.URL, status: int) -> Exception:
    """The error for an answer that is no document of the service, such as a proxy's page."""
    if status == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        detail = (
            f"A proxy in front of {server} refused the upload as too large (413). Ask the operator"
            " to raise its limit, such as nginx's client_max_body_size, or give the images as urls."
        )
        return FusionError("too-large", detail)
    if status in (502, 503, 504):
        detail = f"A proxy answered {status} for {server}: the service behind it is away."
    else:
        detail = f"{server} answered {status}, but not as cubefuse. Check the URL."
    return ServerError("unavailable", detail)


def _counted(
    body: Iterator[bytes], headers: httpx.Headers, verb: str, progress: Progress | None
) -> Iterator[bytes]:
    done, total = 0, int(headers.get("content-length", 0))
    for chunk in body:
        done += len(chunk)
        if progress:
            progress(done / max(done, total, 1), verb)
        yield chunk
