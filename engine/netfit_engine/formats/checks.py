"""The limits that every imported model is held to, before its arrays are made."""

from collections.abc import Sequence

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.graph import Graph

SMALLER = "Import a smaller model"


def wrong(pointer: str, cause: str) -> InvalidInput:
    return InvalidInput(f"The weight JSON is wrong at {pointer}: {cause}.", pointer)


def check_delay(delay: int, limits: Limits, pointer: str = "") -> None:
    found = f"The model has a delay of {delay:,}"
    limits.check("max_delay", delay, found=found, mend=SMALLER, pointer=pointer)


def check_columns(count: int, limits: Limits) -> None:
    limits.check("max_columns", count, found=f"The model has {count:,} columns", mend=SMALLER)


def check_size(graphs: Sequence[Graph], limits: Limits) -> None:
    weights = sum(graph.weight_count for graph in graphs)
    limits.check("max_weights", weights, found=f"The model has {weights:,} weights", mend=SMALLER)
    # A few weights can describe wide layers with long delays, and a run holds all their past.
    signals = sum((g.memory + 1) * sum(map(g.size, g.sources)) for g in graphs)
    found = f"Running the model takes {signals:,} signals, present and delayed"
    limits.check("max_weights", signals, found=found, mend=SMALLER)
