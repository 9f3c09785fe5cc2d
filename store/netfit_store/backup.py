"""Moves everything from one Redis to another, through a zip file.

    manifest.json             the layout version, and the highest sequence number
    records/{kind}/{n}.json   a page of records, as Redis holds them
    blobs/{token}             the tables, weights and checkpoints that they own

The service may keep running during a backup. The backup then holds all that was stored when it
began, unless that has been deleted, and each record is whole. A store in an earlier layout is
backed up as it is, so that the netfit that wrote it can restore the file.
"""

import os
import secrets
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

import orjson

from netfit_engine.base.errors import InvalidInput
from netfit_store.blobs import Blob, stage
from netfit_store.database import CHUNK_BYTES, KINDS, Database, Fields
from netfit_store.errors import Conflict, NotFound
from netfit_store.migrations import Upgrade
from netfit_store.store import Store

_MANIFEST = "manifest.json"
# A record is read before those that it points at, and restored after them. So the models that
# arrive while the names are read, and that an alias may point at, are read in a second pass.
_READING_ORDER = ("job", "delivery", "dataset", "model", "name", "model")


def backup(store: Store, path: Path) -> dict[str, int]:
    """Writes a file that only its owner can read. Returns the number of records of each kind."""
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        draft = Path(file.name)
        try:
            counts = _write_archive(store.database, file)
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return counts


def restore(store: Store, path: Path) -> dict[str, int]:
    """Fills an empty store. Unfinished jobs are queued again, and go on from their checkpoints."""
    try:
        with ZipFile(path) as archive:
            if archive.testzip() or _MANIFEST not in archive.namelist():
                raise BadZipFile
            return _read_archive(store, archive)
    except (BadZipFile, zlib.error) as error:
        raise InvalidInput(
            f"{path} is damaged or is not a backup. Use a file written by `netfit backup`."
        ) from error


def _write_archive(database: Database, file: IO[bytes]) -> dict[str, int]:
    layout = database.layout()
    Upgrade("This Redis", layout)  # Refuses a later layout.
    counts = dict.fromkeys(KINDS, 0)
    reached = dict.fromkeys(KINDS, 0)
    written: set[str] = set()
    stuck: Fields | None = None
    with ZipFile(file, "w") as archive:
        for kind in _READING_ORDER:
            # As a write, a large page is given time.
            while records := database.write("dump", layout=layout, kind=kind, after=reached[kind]):
                # The next page starts at a record that lost a blob, and so reads it afresh.
                whole = list(takewhile(partial(_copy_blobs, database, archive, written), records))
                if whole:
                    archive.writestr(f"records/{kind}/{counts[kind]}.json", orjson.dumps(whole))
                    counts[kind] += len(whole)
                    reached[kind] = int(whole[-1]["fields"]["sequence"])
                elif records[0] == stuck:
                    raise NotFound(
                        f"Redis has lost the data of the {kind} {records[0]['fields']['id']}. "
                        "Delete it, and set Redis's maxmemory-policy to noeviction."
                    )
                else:
                    stuck = records[0]
        manifest = {
            "layout": layout,
            "id": secrets.token_hex(10),
            "sequence": max(reached.values()),
        }
        archive.writestr(_MANIFEST, orjson.dumps(manifest))
    return counts


def _copy_blobs(database: Database, archive: ZipFile, written: set[str], record: Fields) -> bool:
    """False if one has gone, as a checkpoint does when the next is saved."""
    try:
        for token in set(_blobs(record).values()) - written:
            blob = Blob(database, token)
            with archive.open(f"blobs/{token}", "w", force_zip64=True) as entry:
                entry.writelines(blob.stream())
            written.add(token)
    except NotFound:
        return False
    return True


def _read_archive(store: Store, archive: ZipFile) -> dict[str, int]:
    database = store.database
    manifest = orjson.loads(archive.read(_MANIFEST))
    upgrade = Upgrade("This backup", manifest["layout"])
    if not database.write("begin_restore", backup=manifest["id"], sequence=manifest["sequence"]):
        raise Conflict("This store already holds datasets, jobs or models. Restore to a fresh one.")
    counts = dict.fromkeys(KINDS, 0)
    for kind in KINDS:
        for record in _records(archive, kind):
            record["fields"] |= upgrade.changes(kind, record["fields"])
            blobs = {}
            for field, token in _blobs(record).items():
                store.quota.require(archive.getinfo(f"blobs/{token}").file_size)
                with archive.open(f"blobs/{token}") as entry:
                    blobs[field] = stage(database, iter(partial(entry.read, CHUNK_BYTES), b""))
            database.write(
                "restore", kind=kind, record=record, blobs=blobs, restart=upgrade.restarts_jobs
            )
            counts[kind] += 1
    database.write("end_restore")
    return counts


def _records(archive: ZipFile, kind: str) -> Iterator[Fields]:
    for name in archive.namelist():
        if name.startswith(f"records/{kind}/"):
            yield from orjson.loads(archive.read(name))


def _blobs(record: Fields) -> dict[str, str]:
    return {name: token for name, token in record["fields"].items() if name.endswith("_blob")}
