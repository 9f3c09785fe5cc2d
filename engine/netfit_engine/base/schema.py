"""The base of every validated document."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Document(BaseModel):
    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: object) -> Self:
        """A validated copy with some fields changed. Those that were unset stay so."""
        return self.model_validate(self.given() | changes)

    def given(self) -> dict[str, object]:
        """The fields that would make it again."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class Schema(Document):
    """Immutable, with no unknown fields and no NaN or infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
