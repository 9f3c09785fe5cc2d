"""Reads a file as a table."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from engine.encoding import Coding
from engine.limits import Limits
from service.reading.assemble import assemble
from service.reading.options import ReadOptions
from service.reading.result import Reading, Understood
from service.reading.task import Task


def read_table(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    max_bytes: int,
    *,
    codings: Sequence[Coding] = (),
) -> Reading:
    task = Task(options, limits, max_bytes, codings)
    frame = pl.read_csv(path, infer_schema=False)
    table = assemble([(cells.name, cells) for cells in frame], task)
    return Reading(table, Understood(format="text", notes=task.notes))
