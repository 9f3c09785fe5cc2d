"""How the records of each earlier layout become those of the next.

A migration works on plain documents, since the classes that wrote them are gone. It may change only
fields that never change once their record exists, because older processes work on meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from netfit_store.errors import LayoutMismatch

LAYOUT_VERSION = 2

_Document = dict[str, Any]
_UNKNOWN_SECONDS = 30
_QUEUES_OF_LAYOUT_1 = ("queue", "queue:searches", "searching", "turns", "waiting", "wake")


@dataclass(frozen=True)
class Migration:
    changes: Callable[[str, dict[str, str]], dict[str, str]]
    """From a record's kind and fields, the fields that get a new value."""
    restarts_jobs: bool
    """Unfinished jobs cannot go on from their checkpoints and trials."""
    dropped_keys: tuple[str, ...] = ()
    """Keys that go, both alone and followed by a job's id."""


def _to_layout_2(kind: str, fields: dict[str, str]) -> dict[str, str]:
    """A plan names its method, a job has an expected length, and `auto` no longer takes 100
    iterations to mean no bound."""
    if kind == "job":
        submission = orjson.loads(fields["submission"])
        submission["plan"] = _plan_with_method(submission["plan"])
        seconds = submission["plan"]["method"]["training"]["max_seconds"] or _UNKNOWN_SECONDS
        return {"submission": orjson.dumps(submission).decode(), "expected_seconds": str(seconds)}
    if kind == "delivery":
        job = orjson.loads(fields["job"])
        return {"job": orjson.dumps(job | _to_layout_2("job", job)).decode()}
    if kind == "model":
        about = orjson.loads(fields["about"])
        request, initial = about["origin"]["request"], about["origin"]["initial_model"]
        if request and request["network"]["type"] == "auto" and not initial:
            request["training"] = _without_filled_iterations(request["training"])
            return {"about": orjson.dumps(about).decode()}
    return {}


def _plan_with_method(plan: _Document) -> _Document:
    request = plan.pop("request")
    network, training, values = (request.pop(name) for name in ("network", "training", "search"))
    if plan.pop("continues"):
        shared = None if network["type"] == "auto" else network
        network = {"type": "initial_model", "shared": shared}
    if network["type"] == "auto":
        method = {"kind": "auto", "training": _without_filled_iterations(training)}
    elif values is None:
        method = {"kind": "single", "network": network, "training": training}
    else:
        method = {"kind": "grid", "network": network, "training": training, "values": values}
    return {**request, "method": method, **plan}


def _without_filled_iterations(training: _Document) -> _Document:
    return {**training, "max_iterations": None} if training["max_iterations"] == 100 else training


MIGRATIONS = {1: Migration(_to_layout_2, restarts_jobs=True, dropped_keys=_QUEUES_OF_LAYOUT_1)}
"""By the layout that each starts from."""


class Upgrade:
    """The migrations from `layout` to today's. `holder` names what has that layout."""

    def __init__(self, holder: str, layout: int) -> None:
        if layout > LAYOUT_VERSION:
            raise LayoutMismatch(
                f"{holder} holds netfit data in layout {layout}, and this netfit reads layouts up "
                f"to {LAYOUT_VERSION}. Upgrade netfit."
            )
        self._migrations = [MIGRATIONS[number] for number in range(layout, LAYOUT_VERSION)]
        self.restarts_jobs = any(migration.restarts_jobs for migration in self._migrations)
        self.dropped_keys = [key for each in self._migrations for key in each.dropped_keys]

    def changes(self, kind: str, fields: dict[str, str]) -> dict[str, str]:
        changed: dict[str, str] = {}
        for migration in self._migrations:
            changed |= migration.changes(kind, fields | changed)
        return changed
