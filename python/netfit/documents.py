"""Between Python's values and the JSON of requests and replies."""

from collections.abc import Iterable, Mapping
from typing import Any

Document = dict[str, Any]
"""A JSON object."""


def given(**fields: Any) -> Document:
    """Only the fields that the user set, so that defaults fill in the rest."""
    return {name: plain(value) for name, value in fields.items() if value is not None}


def plain(value: Any) -> Any:
    """With lists for tuples, ranges and arrays, and Python's numbers for NumPy's."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if getattr(getattr(value, "dtype", None), "kind", "") == "M" and not value.ndim:
        return str(value)  # NumPy's `tolist` makes a number of a time in nanoseconds
    if hasattr(value, "tolist") and getattr(value, "ndim", 0) == 2:
        # As in a state, where NaN is a missing measurement.
        return [[None if cell != cell else plain(cell) for cell in row] for row in value.tolist()]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return str(value)
