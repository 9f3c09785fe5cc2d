"""Immutable byte strings of any size, each a Redis hash of 1 MiB chunks.

One large value would stall every other client while Redis copies it. A blob is first staged,
with a time to live, and lasts only once a record takes it.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import cast

import numpy as np
from numpy.typing import NDArray

from netfit_store.database import BLOB_PREFIX, CHUNK_BYTES, Database, translated_errors
from netfit_store.errors import NotFound

Piece = bytes | memoryview

_STAGING_SECONDS = 600
_CHUNKS_PER_TRIP = 4


def stage(database: Database, pieces: Iterable[Piece]) -> str:
    """Writes the pieces end to end, and returns the blob's token."""
    token = secrets.token_hex(12)
    key = BLOB_PREFIX + token
    chunks = enumerate(_cut(pieces))
    size = 0
    while True:
        batch = dict(islice(chunks, _CHUNKS_PER_TRIP))
        size += sum(map(len, batch.values()))
        with translated_errors(), database.patient.pipeline() as transaction:
            for index, chunk in batch.items():
                transaction.execute_command("HSET", key, index, chunk)  # type: ignore[no-untyped-call]
            transaction.hset(key, "size", str(size))
            transaction.expire(key, _STAGING_SECONDS)
            transaction.execute()
        if len(batch) < _CHUNKS_PER_TRIP:
            return token


def _cut(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Only a chunk that spans several pieces is copied."""
    partial = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            room = CHUNK_BYTES - len(partial)
            part, rest = rest[:room], rest[room:]
            if len(part) == CHUNK_BYTES:
                yield part
                continue
            partial += part
            if len(partial) == CHUNK_BYTES:
                yield memoryview(partial)
                partial = bytearray()
    if partial:
        yield memoryview(partial)


class Blob:
    """Reads a blob, fetching each chunk when it is first needed."""

    def __init__(self, database: Database, token: str) -> None:
        self._database = database
        self._key = BLOB_PREFIX + token
        size, first = self._fetch(["size", "0"])
        self.size = int(size)
        # The system gives this memory only as chunks are written into it.
        self._buffer = np.empty(self.size, np.uint8)
        self._absent = set(range(-(-self.size // CHUNK_BYTES)))
        if self.size:
            self._keep(0, first)

    def view(self, start: int, stop: int) -> NDArray[np.uint8]:
        needed = range(start // CHUNK_BYTES, -(-stop // CHUNK_BYTES))
        for index, chunk in self._chunks([index for index in needed if index in self._absent]):
            self._keep(index, chunk)
        return self._buffer[start:stop]

    def read(self) -> bytes:
        return self.view(0, self.size).tobytes()

    def stream(self) -> Iterator[Piece]:
        """Yields the whole blob without holding it in memory."""
        yield self.view(0, min(self.size, CHUNK_BYTES)).data
        for _, chunk in self._chunks(range(1, -(-self.size // CHUNK_BYTES))):
            yield chunk

    def _keep(self, index: int, chunk: bytes) -> None:
        start = index * CHUNK_BYTES
        self._buffer.data[start : start + len(chunk)] = chunk
        self._absent.discard(index)

    def _chunks(self, indices: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        for start in range(0, len(indices), _CHUNKS_PER_TRIP):
            batch = indices[start : start + _CHUNKS_PER_TRIP]
            yield from zip(batch, self._fetch([str(index) for index in batch]), strict=True)

    def _fetch(self, fields: list[str]) -> list[bytes]:
        with translated_errors():
            values = self._database.patient.hmget(self._key, fields)
        if values[0] is None:  # Its chunks go all at once.
            raise NotFound("The dataset or model was deleted while it was being read.")
        return cast("list[bytes]", values)
