"""Request bodies, streamed straight into a staging folder.

Starlette's form parser would spool each file first, and read the whole body before any check.
"""

import asyncio
import contextlib
import io
from collections import Counter
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import BinaryIO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from fusion.spec import Spec
from service.errors import ApiError, parse_spec
from service.jobs.files import FILE_PARTS, input_name
from service.settings import Settings
from service.storage.backend import Backend
from service.storage.disk import flush
from service.storage.incoming import IncomingFile
from service.storage.names import record_names

_Write = Callable[[bytes], object]

_PARTS = (*FILE_PARTS, "spec")
_BATCH_BYTES = 2**20
_FLUSH_SECONDS = 0.05
# Pydantic spends a kilobyte on each wrong value, and two bytes of JSON can be one.
_BYTES_PER_VALUE = 32


async def receive_body(
    request: Request, backend: Backend, write: Callable[[bytes], object]
) -> None:
    """Hand the body to `write` in a thread, within the limits on size and free disk."""
    limit = backend.settings.max_upload_bytes
    too_large = ApiError("too-large", f"An upload may have at most {limit} bytes. Crop the images.")
    declared = int(request.headers.get("content-length", 0))
    if declared > limit:
        raise too_large
    backend.require_disk(declared)
    batch: list[bytes] = []
    received = written = 0
    # One batch is written while the next arrives.
    writing: asyncio.Future[object] = asyncio.ensure_future(asyncio.sleep(0))
    try:
        async for chunk in request.stream():
            batch.append(chunk)
            received += len(chunk)
            if received > limit:
                raise too_large
            if writing.done():
                writing.result()
            if received - written >= _BATCH_BYTES:
                await writing
                backend.require_disk()
                writing = asyncio.ensure_future(run_in_threadpool(write, b"".join(batch)))
                batch, written = [], received
    finally:
        await writing
    await run_in_threadpool(write, b"".join(batch))


@contextlib.asynccontextmanager
async def _flushing(folder: Path, write: _Write) -> AsyncIterator[_Write]:
    """Give a `write` that the disk follows closely, so that little is left to flush at the end."""
    loop, written, done = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def write_and_tell(data: bytes) -> None:
        write(data)
        loop.call_soon_threadsafe(written.set)

    async def repeat() -> None:
        while await written.wait() and not done.is_set():
            try:
                await asyncio.wait_for(done.wait(), _FLUSH_SECONDS)
            except TimeoutError:
                if not done.is_set():
                    written.clear()
                    await run_in_threadpool(flush, list(folder.iterdir()))

    flushes = asyncio.create_task(repeat())
    try:
        yield write_and_tell
    finally:
        done.set()
        written.set()
        await flushes  # the kernel tells of a failed write only once


async def receive_job(request: Request, backend: Backend, folder: Path) -> Spec:
    """Give a job's spec from a JSON body or a form, whose file parts go into a folder."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() == b"application/json":
        spec = bytearray()
        async for chunk in request.stream():
            spec += chunk
            _require_short_spec(len(spec), backend.settings)
        if not spec:
            detail = (
                "The JSON body is empty. Send files as multipart/form-data; in a client from"
                " openapi-generator, pass _content_type='multipart/form-data'."
            )
            raise ApiError("invalid-request", detail)
        return await _parsed(bytes(spec), False, backend.settings)
    if media_type.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        detail = (
            "Send multipart/form-data, as in: curl -F hsi=@hsi.tif -F msi=@msi.tif;"
            " or a spec that names urls or rasters, as application/json."
        )
        raise ApiError("invalid-request", detail)
    form = _Form(folder, backend.settings)
    try:
        async with _flushing(folder, form.parser(options[b"boundary"]).write) as write:
            await receive_body(request, backend, write)
    except FormParserError:
        raise ApiError("malformed-request", "The multipart body is malformed.") from None
    finally:
        form.end_part()
    if not form.complete:
        raise ApiError("malformed-request", "The multipart body ends early. Send it again.")
    record_names(folder, form.names)
    return await _parsed(form.spec.getvalue(), form.spec_is_file, backend.settings)


def _require_short_spec(length: int, settings: Settings) -> None:
    if length > settings.max_spec_bytes:
        raise ApiError("too-large", f"The spec may have at most {settings.max_spec_bytes} bytes.")


async def _parsed(spec: bytes, is_file: bool, settings: Settings) -> Spec:
    most_values = settings.max_spec_bytes // _BYTES_PER_VALUE
    if spec.count(b",") > most_values:
        detail = f"The spec may have at most {most_values} values. Use fewer points for curves."
        raise ApiError("too-large", detail)
    return await run_in_threadpool(parse_spec, spec, is_file)


class _Form:
    """The callbacks of the multipart parser."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.spec = io.BytesIO()
        self.spec_is_file = False
        self.complete = False
        self.names: dict[Path, str] = {}
        self._folder = folder
        self._settings = settings
        self._counts: Counter[str] = Counter()
        self._header = bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._sink: BinaryIO | None = None

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._read_header,
                "on_header_value": self._read_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._write,
                "on_part_end": self.end_part,
                "on_end": self._end,
            },
        )

    def end_part(self) -> None:
        if self._sink and self._sink is not self.spec:
            self._sink.close()
        self._sink, self._disposition = None, {}

    @property
    def _name(self) -> str:
        return self._disposition.get(b"name", b"").decode(errors="replace")

    def _read_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _end_header(self) -> None:
        if self._header.lower().startswith(b"content-disposition"):
            _, self._disposition = parse_options_header(bytes(self._header))
        self._header.clear()

    def _begin_part(self) -> None:
        name = self._name
        if name not in _PARTS:
            detail = f"There is no part named {name[:40]!r}. The parts are: {', '.join(_PARTS)}."
            raise ApiError("invalid-request", detail)
        is_file = bool(self._disposition.get(b"filename"))
        if name == "spec":
            # A browser calls typed text "blob", as it does the field that was cleared in /docs.
            self.spec_is_file = is_file and self._disposition[b"filename"] != b"blob"
        elif not is_file:
            return  # a browser sends an empty part for a file that was not chosen
        index = self._counts[name]
        if index and name == "spec":
            raise ApiError("invalid-request", f"The part {name} may be sent only once.")
        self._counts[name] += 1
        if self._counts.total() > self._settings.max_files:
            detail = f"A job may have at most {self._settings.max_files} parts. Send an archive."
            raise ApiError("too-large", detail)
        file = self._folder / input_name(name, index)
        if name == "spec":
            self._sink = self.spec
        else:
            self._sink = IncomingFile(file)
            self.names[file] = self._disposition[b"filename"].decode(errors="replace")

    def _write(self, data: bytes, start: int, end: int) -> None:
        if self._sink:
            self._sink.write(memoryview(data)[start:end])
        elif end > start:
            detail = f"The part {self._name} must be a file, as in: curl -F {self._name}=@FILE"
            raise ApiError("invalid-request", detail)
        _require_short_spec(self.spec.tell(), self._settings)

    def _end(self) -> None:
        self.complete = True
