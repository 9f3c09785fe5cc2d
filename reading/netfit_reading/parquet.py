"""Reads Parquet, with Polars."""

from pathlib import Path

import polars as pl

from netfit_reading.task import NamedCells, Task


def read_parquet(path: Path, task: Task) -> NamedCells:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    rows = scan.select(pl.len()).collect().item()
    task.check_shape(rows, len(schema))
    size = 8 * rows * len(schema)
    task.check_bytes(size)
    if nested := [name for name, dtype in schema.items() if dtype.is_nested()]:
        task.notes.append(f"Skipped {nested[:20]}, which hold lists or structs.")
        scan = scan.select(~pl.selectors.by_name(nested))
    # Only the text's size is unknown until it is unpacked; this sum streams through it.
    text = pl.selectors.by_dtype(pl.String, pl.Binary).cast(pl.Binary).bin.size()
    sizes = scan.select(text.cast(pl.Int64).sum()).collect(engine="streaming")
    task.check_bytes(size + sum(column.item() for column in sizes))
    return [(column.name, column) for column in scan.collect()]
