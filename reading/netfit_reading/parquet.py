"""Reads Parquet, with Polars."""

import os
from pathlib import Path

import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_reading.task import NamedCells, Task


def read_parquet(path: Path, task: Task) -> NamedCells:
    # Polars has no other way to accept a zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()
    task.check_shape(rows, len(schema))
    size = 8 * rows * len(schema)
    task.check_bytes(size)
    unusable = [name for name, dtype in schema.items() if not _is_usable(dtype)]
    scan = scan.select(~pl.selectors.by_name(unusable))
    # Only the text's size is unknown until it is unpacked; this sum streams through it.
    text = pl.selectors.by_dtype(pl.String, pl.Binary).cast(pl.Binary).bin.size()
    sizes = scan.select(text.cast(pl.Int64).sum()).collect(engine="streaming")
    task.check_bytes(size + sum(column.item() for column in sizes))
    columns: NamedCells = []
    for column in scan.collect():
        try:
            is_bytes = column.dtype == pl.Binary  # which is how some programs write text
            columns.append((column.name, column.cast(pl.String) if is_bytes else column))
        except pl.exceptions.ComputeError:
            unusable.append(column.name)
    if unusable:
        reason = "lists, structs, JSON, bytes or decimals of over 38 digits"
        if not columns:
            raise InvalidInput(f"Every column holds {reason}. Save numbers, times or text.")
        task.notes.append(f"Skipped {unusable[:20]}, which hold {reason}.")
    return columns


def _is_usable(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Decimal):
        return (dtype.precision or 0) <= 38
    return not dtype.is_nested() and not isinstance(dtype, pl.BaseExtension)
