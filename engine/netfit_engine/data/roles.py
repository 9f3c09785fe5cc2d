"""The parts that columns can play beside inputs and targets."""

from netfit_engine.base.schema import Schema


class ColumnRoles(Schema):
    """Columns that describe the rows and are neither inputs nor targets."""

    sequence_column: str | None = None
    """A new sequence starts wherever this column changes."""
    weight_column: str | None = None
    """Each row's weight in the error."""
    time_column: str | None = None
    """The time of each row; steps must be even."""

    @staticmethod
    def of(request: Schema) -> "ColumnRoles":
        """The roles among a request's fields."""
        roles = ColumnRoles.model_fields
        return ColumnRoles(**{name: value for name, value in request if name in roles})
