"""The parts that columns can play beside inputs and targets."""

from typing import Self

from pydantic import StrictBool

from netfit_engine.base.schema import Schema
from netfit_engine.data.clock import Hold, StepField, ZoneName


class ColumnRoles(Schema):
    """Columns that describe the rows and are neither inputs nor targets."""

    sequence_column: str | None = None
    """A new sequence starts wherever this column changes."""
    weight_column: str | None = None
    """Each row's weight in the error."""
    time_column: str | None = None
    """The time of each row. A dynamic model finds a table's one column of timestamps itself."""

    @classmethod
    def of(cls, request: Schema) -> Self:
        """From those among a request's fields."""
        return cls(**{name: value for name, value in request if name in cls.model_fields})

    def columns(self) -> dict[str, str]:
        """The column that has each role, where one does."""
        names = {role: getattr(self, role) for role in ColumnRoles.model_fields}
        return {role: name for role, name in names.items() if name is not None}


class DataOptions(ColumnRoles):
    """What a job is told of its data."""

    step: StepField | None = None
    """The model's time step: seconds for timestamps, else in the time column's unit. By default,
    the data's usual one."""
    time_zone: ZoneName | None = None
    """The IANA name of the clock that the timestamps were read from."""
    max_hold: Hold | None = None
    """The most steps for which an input keeps its last reading. By default, 8 times the usual
    wait between its readings."""
    feedback: StrictBool | None = None
    """Whether a controller or an operator set the inputs in response to the targets. By default it
    is detected."""
