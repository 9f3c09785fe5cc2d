"""Lets one thread read a file while another is still writing it."""

import io
import threading
from pathlib import Path
from typing import Any


class Arrival:
    def __init__(self, path: Path, expected_bytes: int) -> None:
        self.path, self.expected_bytes = path, expected_bytes
        self._written = 0
        self._complete = self._abandoned = False
        self._changed = threading.Condition()

    def advance(self, written: int, *, complete: bool = False) -> None:
        with self._changed:
            self._written, self._complete = written, complete
            self._changed.notify_all()

    def abandon(self) -> None:
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()

    def wait_for(self, size: int) -> None:
        """Returns once the file has this many bytes, or all that it will have."""
        with self._changed:
            while not (self._written >= size or self._complete or self._abandoned):
                self._changed.wait()
        if self._abandoned:
            raise EOFError("the upload was abandoned")

    def open(self) -> io.BufferedReader:
        """Reads wait for their bytes, so the file ends only at its true end."""
        return io.BufferedReader(_WaitingFile(self))


class _WaitingFile(io.FileIO):
    def __init__(self, arrival: Arrival) -> None:
        super().__init__(arrival.path)
        self._arrival = arrival

    def readinto(self, buffer: Any) -> int:
        self._arrival.wait_for(self.tell() + len(buffer))
        return super().readinto(buffer)
