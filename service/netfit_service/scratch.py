"""Temporary folders that do not outlast a killed process for long.

Each is locked while it is in use. The system frees the locks of a process however it ends, so the
next one to start can tell which folders were left behind.
"""

import asyncio
import fcntl
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

_SUFFIX = ".netfit-scratch"


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    draft = Path(tempfile.mkdtemp())
    with _locked(draft):
        folder = draft.rename(f"{draft}{_SUFFIX}")  # so it never has that name without its lock
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def remove_abandoned_folders() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"*{_SUFFIX}"):
        with suppress(OSError), _locked(folder):  # it is in use, or another user's
            shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
