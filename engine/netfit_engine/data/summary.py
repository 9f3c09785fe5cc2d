"""Columns from arrays, each with the summary that planning and users see."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.data.table import Column, ColumnSummary, StrayValue

_COUNTER_NAME = re.compile(
    r"(?i:#|index|idx|level_0|unnamed: ?0|row|row ?names?|line|sample|record|obs|observation|step)"
    r"|(?i:(.*[ _.-])?(id|no|nr|number|index)\.?|.*num)|.*[a-z](Id|ID|No)"
)
CLOCK_NAME = re.compile(
    r"(t|(?i:time|timestamp|date|datetime|epoch|elapsed([ _]time)?|zeit|seconds)|X_Value(_\d+)?)"
    r"(?i:[ _]*[(\[].*[)\]]|[ _/]+(s|ms|us|sec|min|h))?"
)
_AXIS_UNIT = re.compile(r"[mµun]?s|(?i:sec(ond)?s?|sequence|counter|samples?)")
_NINES = re.compile(r"(99+|\d999+)(\.9+)?|32767|32768|65535")
_SAMPLE_SIZE = 10_000
_FEWEST_ROW_NAMES = 20


def number_column(
    name: str,
    values: Floats,
    *,
    unit: str | None = None,
    stray: StrayValue | None = None,
    real: Collection[float] = (),
    is_index: bool = False,
) -> Column:
    """`values` are finite or NaN. Those in `real` are readings, however much they stand out."""
    present = _present(values)
    extent = _extent(present)
    suspects = (
        value
        for value in (extent.get("min"), extent.get("max"))
        if value is not None
        and not any(math.isclose(value, reading, rel_tol=1e-6) for reading in real)
        and _looks_like_marker(value, present)
    )
    summary = ColumnSummary(
        name=name,
        type="number",
        missing=len(values) - len(present),
        unit=unit,
        stray=stray,
        is_index=is_index or _numbers_the_rows(name, present) or _is_axis(unit, present),
        suspect_value=next(suspects, None),
        **extent,
    )
    return Column(summary, lambda: values)


def time_column(
    name: str,
    seconds: Floats,
    *,
    unit: str | None = None,
    time_zone: str | None = None,
    stray: StrayValue | None = None,
) -> Column:
    present = _present(seconds)
    summary = ColumnSummary(
        name=name,
        type="time",
        missing=len(seconds) - len(present),
        unit=unit,
        time_zone=time_zone,
        stray=stray,
        **_extent(present),
    )
    return Column(summary, lambda: seconds)


def text_column(
    name: str, codes: Floats, labels: Sequence[str], *, is_index: bool = False
) -> Column:
    """`codes` are positions in `labels`, or NaN."""
    missing = int(np.count_nonzero(np.isnan(codes)))
    names_the_rows = len(labels) == len(codes) - missing and len(labels) >= _FEWEST_ROW_NAMES
    summary = ColumnSummary(
        name=name,
        type="text",
        missing=missing,
        distinct=len(labels),
        is_index=is_index or names_the_rows,
    )
    return Column(summary, lambda: codes, lambda: labels)


def _present(values: Floats) -> Floats:
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def _extent(present: Floats) -> dict[str, Any]:
    if not len(present):
        return {}
    low, high = float(present.min()), float(present.max())
    sum_could_overflow = max(-low, high) > 1e290
    mean = (present / (2 * len(present))).sum().item() * 2 if sum_could_overflow else present.mean()
    return {"min": low, "max": high, "mean": min(max(float(mean), low), high)}


def _numbers_the_rows(name: str, present: Floats) -> bool:
    """Values alone cannot tell a counter from a swept input, so the name has to agree."""
    head = present[:_SAMPLE_SIZE]
    if len(head) < 3:
        return False
    if CLOCK_NAME.fullmatch(name):
        return bool(np.mean(head[1:] > head[:-1]) >= 0.9)
    if not _COUNTER_NAME.fullmatch(name) or (head != np.floor(head)).any():
        return False
    if name.lower().endswith("id"):
        return len(np.unique(head)) >= 0.9 * len(head)
    return bool(np.mean(head[1:] == head[:-1] + 1) >= 0.9)


def _is_axis(unit: str | None, present: Floats) -> bool:
    """Whether a column counts off seconds or samples evenly, whatever it is called."""
    if not _AXIS_UNIT.fullmatch(unit or "") or len(present) < _FEWEST_ROW_NAMES:
        return False
    steps = np.diff(present[:_SAMPLE_SIZE] / 2)  # halved, so that none overflows
    return bool(0 < steps.max() / 2 < steps.min())


def _looks_like_marker(extreme: float, present: Floats) -> bool:
    """Whether a column's least or greatest value is round, repeated and unlike the rest."""
    size = abs(extreme)
    digits = f"{size:.7g}"
    nines = bool(_NINES.fullmatch(digits)) or size >= 1e30 or 0 <= 2**31 - size <= 1
    is_round = size >= 100 and float(f"{size:.2g}") == size
    if not (nines or is_round or extreme in (-1, -9)):
        return False
    # Loggers mark both ends of their range, and one marker must not hide the other.
    rest = present[np.abs(present) != size] if nines else present[present != extreme]
    repeats = np.count_nonzero(present == extreme)
    # 1999 could be a year or a price.
    unmistakable = nines and size >= 999 and (extreme < 0 or not re.match("[1-8]999", digits))
    if not len(rest) or (repeats < 2 and not (unmistakable and extreme < 0)):
        return False
    low, high = float(rest.min()), float(rest.max())
    gap, span = max(low - extreme, extreme - high), high - low
    # A few set points, such as 0, 10 and 1000, are far apart by design.
    stride = len(rest) // _SAMPLE_SIZE + 1
    counts = np.unique(rest[::stride], return_counts=True)[1]
    levels = len(counts)
    # Readings may run right up to an over-range mark, which then shows only by piling up.
    piles_up = levels >= 10 and repeats > 3 * stride * np.median(counts)
    if piles_up and nines and size >= 999 and extreme != 1999:
        return True
    if extreme <= -99 and extreme < 1.5 * low and levels >= (3 if low >= 0 else 10):
        return gap > min(span, 5 * span / levels)
    if nines:
        return gap > span and (unmistakable or levels >= 5)
    return gap > 2 * span and levels >= 10
