"""A request that has been checked against its data."""

from engine.schema import Schema
from engine.spec import Auto, ColumnRoles, FitRequest


class LeftOut(Schema):
    """A column, or a number of rows, that training does not use."""

    reason: str
    column: str | None = None
    rows: int | None = None


class Plan(Schema):
    request: FitRequest
    """With every default filled in."""
    roles: ColumnRoles
    dynamic: bool
    left_out: list[LeftOut]
    memory_bytes: int
    """An estimate of the job's peak memory."""

    @property
    def is_search(self) -> bool:
        return isinstance(self.request.network, Auto) or self.request.search is not None
