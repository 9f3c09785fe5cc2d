"""A request that has been checked against its data."""

from pydantic import Field

from netfit_engine.schema import Schema
from netfit_engine.spec import Auto, ColumnRoles, FitRequest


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
    notes: list[str] = Field(default=[])
    """What else the user should know of the data."""
    shortest_sequence: int = 1
    """Shorter runs of time steps are left out."""
    continues: bool = False
    """The job continues an initial model. If no one spec describes its members, the request's
    network is `auto`, which then means the model's own networks."""

    @property
    def is_search(self) -> bool:
        picks_network = isinstance(self.request.network, Auto) and not self.continues
        return picks_network or self.request.search is not None
