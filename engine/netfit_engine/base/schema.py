"""The bases of every validated document."""

import base64
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from netfit_engine.base.arrays import Floats


class Document(BaseModel):
    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: object) -> Self:
        """A validated copy with some fields changed. Those that were unset stay so."""
        return self.model_validate(self.given() | changes)

    def with_defaults(self, defaults: dict[str, object]) -> Self:
        """A validated copy in which these fill the fields that were unset."""
        return self.model_validate(defaults | self.given())

    def given(self) -> dict[str, object]:
        """The fields that would make it again."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class Schema(Document):
    """Immutable, with no unknown fields and no NaN or infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def _pack(array: Floats) -> str:
    return base64.b64encode(array.astype("<f8").tobytes()).decode()


def _unpack(value: Floats | str) -> Floats:
    return np.frombuffer(base64.b64decode(value), "<f8").copy() if isinstance(value, str) else value


Vector = Annotated[Floats, PlainValidator(_unpack), PlainSerializer(_pack, when_used="json")]


class Packed(Document):
    """An internal document, which may hold infinite errors, and vectors bit for bit."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
