"""Decides where a prediction runs: on the event loop if it is small, otherwise on a thread."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from netfit_engine.model.model import Model
from netfit_engine.model.query import Query

Result = TypeVar("Result")

# In multiplications. Handing a job to a thread costs about as much as this many.
_INLINE_WORK = 1_500_000
_WORK_PER_VALUE = 100
_WORK_PER_STATE_FIT = 30


async def run(model: Model, query: Query, work: Callable[[], Result]) -> Result:
    """Do the work of a query where it holds up no other request for long."""
    rows = _length(query.inputs) + (query.steps or 0)
    per_row = model.weight_count + _WORK_PER_VALUE * (len(model.inputs) + len(model.targets))
    if query.signals:
        per_row *= _WORK_PER_VALUE
    if query.history:
        past = max(_length(query.history.inputs), _length(query.history.outputs))
        rows += past * _WORK_PER_STATE_FIT
    iterates = query.initial == "steady" or query.warmup
    if rows * per_row <= _INLINE_WORK and not iterates:
        return work()
    return await asyncio.to_thread(work)


def _length(rows: Any) -> int:
    return 0 if rows is None else len(rows)
