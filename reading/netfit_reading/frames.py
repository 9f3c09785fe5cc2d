"""Tables from pandas frames, Polars frames and dicts of arrays.

Each becomes a Polars frame first. Read directly or by way of Parquet, that gives the same table.
"""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import Coding
from netfit_engine.data.table import Table
from netfit_reading.assemble import assemble
from netfit_reading.columns import as_text
from netfit_reading.long_form import suggest_long_form
from netfit_reading.options import ReadOptions
from netfit_reading.task import Task

_zone_names = cache(available_timezones)


def is_pandas(data: object) -> bool:
    """Without importing pandas, which is slow to load."""
    return isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def to_polars(data: Any, wanted: Collection[str] = ()) -> pl.DataFrame:
    """A level of a pandas index is a column if it holds timestamps, or its name is `wanted`."""
    if isinstance(data, pl.DataFrame):
        return data.select(~(pl.selectors.nested() | pl.selectors.object()))
    if is_pandas(data):
        named = [*_index_levels(data, wanted), *data.items()]
    elif isinstance(data, Mapping):
        named = list(data.items())
    else:
        raise InvalidInput(
            f"This is a {type(data).__name__}, and not a table. Give a pandas or Polars DataFrame, "
            'a dict of arrays such as {"u": u, "y": y}, or a file\'s path.'
        )
    columns = [to_series(str(name), values) for name, values in named]
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InvalidInput(f"{count} columns are named {name!r}. Give each its own name.")
    for column in columns:
        if len(column) != len(columns[0]):
            raise InvalidInput(
                f"Column {column.name!r} has {len(column):,} rows and {columns[0].name!r} has "
                f"{len(columns[0]):,}. Make them equally long, with NaN for a missing value."
            )
    return pl.DataFrame(columns)


def categorical_columns(frame: pl.DataFrame) -> list[str]:
    """They hold categories by their type, even where those look like numbers."""
    return [name for name, dtype in frame.schema.items() if dtype in (pl.Categorical, pl.Enum)]


def read_frame(
    frame: pl.DataFrame, options: ReadOptions, limits: Limits, codings: Sequence[Coding] = ()
) -> tuple[Table, list[str]]:
    """The table, and notes on what was renamed or assumed."""
    task = Task(options, limits, codings=codings, decimal=options.decimal_mark)
    table = assemble([(column.name, column) for column in frame], task)
    suggest_long_form(table, task)
    return table, task.notes


def _index_levels(frame: Any, wanted: Collection[str]) -> list[tuple[object, Any]]:
    levels = []
    for position, name in enumerate(frame.index.names):
        name = "index" if name is None and frame.index.nlevels == 1 else name
        level = frame.index.get_level_values(position)
        if name is not None and name not in frame and (name in wanted or level.dtype.kind == "M"):
            levels.append((name, level))
    return levels


def to_series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "isna"):
        return _from_pandas(name, values)
    if np.ma.is_masked(values):
        return to_series(name, values.data).scatter(np.flatnonzero(values.mask), None)
    array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if array.ndim != 1:
        raise InvalidInput(
            f"Column {name!r} has the shape {array.shape}. Give it one value for each row."
        )
    if array.dtype.kind in "Mm":
        unit = "ns" if array.dtype == "m8[ns]" else "us"
        return pl.Series(name, array.astype(f"{array.dtype.kind}8[{unit}]"))
    if array.dtype.kind in "biu":
        return pl.Series(name, array.astype(array.dtype.newbyteorder("="), copy=False))
    if array.dtype.kind == "f":
        return pl.Series(name, array.astype(np.float64, copy=False), nan_to_null=True)
    return _from_objects(name, array.tolist())


def _from_pandas(name: str, values: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow for text and for nullable types."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return to_series(name, values.to_numpy())
    if getattr(values.dtype, "tz", None) is not None:
        moments = to_series(name, values.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        zone = str(values.dtype.tz)
        return moments.dt.convert_time_zone(zone) if zone in _zone_names() else moments
    objects = np.array(values.astype(object), dtype=object)
    objects[np.asarray(values.isna())] = None
    series = _from_objects(name, objects.tolist())
    if values.dtype.name != "category" or series.dtype == pl.Boolean:
        return series
    return as_text(series).cast(pl.Categorical)


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    """Anything but numbers and truth values becomes text, to be read as a file's cells are."""
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(name, values, dtype=pl.Boolean)
    if types <= {int, float, np.int64, np.float64}:
        return to_series(name, np.array(values, dtype=np.float64))
    texts = [None if value is None or value != value else str(value) for value in values]
    return pl.Series(name, texts, dtype=pl.String)
