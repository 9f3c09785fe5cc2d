"""A prediction as the columns of a table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from netfit_engine.base.arrays import Floats

_SUFFIXES = {"outputs": "", "lower": "_lower", "upper": "_upper"}


def number_columns(reply: Mapping[str, Any], targets: Sequence[str]) -> list[tuple[str, Floats]]:
    """Each target and then its bounds, or a classifier's probability of each class."""
    names = [f"probability_{label}" for label in reply.get("classes", ())] or targets
    return [
        (name + suffix, reply[field][:, position])
        for field, suffix in _SUFFIXES.items()
        if field in reply
        for position, name in enumerate(names)
    ]


def time_name(time_column: str | None, taken: Collection[str]) -> str:
    """For the column of times, beside those that are taken."""
    name = time_column or "time"
    while name in taken:
        name += "_"
    return name
