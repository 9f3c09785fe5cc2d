"""How the records of each earlier layout become those of the next.

A migration works on plain documents, since the classes that wrote them are gone. It may change only
fields that never change once their record exists, because older processes work on meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass

from netfit_store.errors import LayoutMismatch

LAYOUT_VERSION = 1


@dataclass(frozen=True)
class Migration:
    changes: Callable[[str, dict[str, str]], dict[str, str]]
    """From a record's kind and fields, the fields that get a new value."""
    restarts_jobs: bool
    """Unfinished jobs cannot go on from their checkpoints and trials."""


MIGRATIONS: dict[int, Migration] = {}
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

    def changes(self, kind: str, fields: dict[str, str]) -> dict[str, str]:
        changed: dict[str, str] = {}
        for migration in self._migrations:
            changed |= migration.changes(kind, fields | changed)
        return changed
