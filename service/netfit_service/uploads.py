"""Streams uploaded files to disk, whether one is the body or they are a multipart form's parts."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from anyio import BrokenWorkerProcess, to_process
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from netfit_engine.base.errors import InvalidInput
from netfit_service.bodies import Body
from netfit_service.scratch import scratch_folder
from netfit_store.quota import require_spare_disk

_BATCH_BYTES = 4 * 2**20


class Upload:
    """A file in a private temporary folder."""

    def __init__(self, path: Path, filename: str | None = None) -> None:
        self.path = path
        self.filename = filename
        self.size = 0
        self.digest = hashlib.sha256()
        self.path.touch()

    def append(self, data: bytes | memoryview) -> None:
        with self.path.open("ab") as file:
            self.size += file.write(data)
        self.digest.update(data)


@asynccontextmanager
async def receive_files(
    body: Body, *, further_parts: Collection[str] = (), limit: str = "max_upload_bytes"
) -> AsyncIterator[dict[str, Upload]]:
    """The files by part name, until the block ends. `limit` is the setting that bounds them.

    A plain body, or a part whose name is not among `further_parts`, is the `file`.
    """
    media_type, options = parse_options_header(body.headers.get(b"content-type", b""))

    async def copy_body(write: Callable[[bytes], object]) -> None:
        batch = bytearray()
        async for chunk in body.chunks(limit):
            batch += chunk
            if len(batch) >= _BATCH_BYTES:
                require_spare_disk(body.settings, folder)
                await asyncio.to_thread(write, bytes(batch))
                batch.clear()
        await asyncio.to_thread(write, bytes(batch))

    try:
        async with scratch_folder() as folder:
            if media_type.lower() == b"multipart/form-data":
                form = _Form(options.get(b"boundary", b""), folder, further_parts)
                await copy_body(form.parser.write)
                if not (form.is_complete and form.uploads):
                    raise InvalidInput(
                        "The multipart form is empty or cut short. Send a whole file."
                    )
                yield form.uploads
            else:
                upload = Upload(folder / "file")
                await copy_body(upload.append)
                yield {"file": upload}
    except FormParserError as error:
        raise InvalidInput(f"The multipart form is malformed: {error}") from None


def run_in_helper(loop: asyncio.AbstractEventLoop, work: Callable[[], object]) -> object:
    """For a thread that reads a file: if the work crashes, only a helper process ends."""
    try:
        return asyncio.run_coroutine_threadsafe(to_process.run_sync(work), loop).result()
    except BrokenWorkerProcess:
        raise ValueError("its parser crashed or ran out of memory") from None


class _Form:
    """Writes each part of a multipart form straight to its file, with no second copy."""

    _current: Upload

    def __init__(self, boundary: bytes, folder: Path, further_parts: Collection[str]) -> None:
        self._folder = folder
        self._further_parts = further_parts
        self.uploads: dict[str, Upload] = {}
        self._header = b""
        self._options: dict[bytes, bytes] = {}
        self.is_complete = False
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_file,
                "on_part_data": self._add_data,
                "on_end": self._end,
            },
        )

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _end_header(self) -> None:
        self._options |= parse_options_header(self._header)[1]
        self._header = b""

    def _begin_file(self) -> None:
        name = self._options.pop(b"name", b"").decode(errors="replace")
        filename = self._options.pop(b"filename", b"").decode(errors="replace")
        name = name if name in self._further_parts else "file"
        if name in self.uploads:
            raise InvalidInput(
                "The form has more parts than this route takes. Send one file, and put options "
                "in the query, such as ?missing=-200."
            )
        self._current = self.uploads[name] = Upload(self._folder / name, filename[:255] or None)

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self._current.append(memoryview(data)[start:end])

    def _end(self) -> None:
        self.is_complete = True
