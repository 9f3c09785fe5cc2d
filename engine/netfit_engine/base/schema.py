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
    """In base64. A vector of one repeated number, as penalties often are, is "count*number"."""
    bits = array.astype("<f8").view("<u8")
    if bits.size > 1 and bits.min() == bits.max():
        return f"{bits.size}*{_pack(array.ravel()[:1])}"
    return base64.b64encode(bits.tobytes()).decode()


def _unpack(value: Floats | str) -> Floats:
    if not isinstance(value, str):
        return value
    count, _, text = value.rpartition("*")
    return np.frombuffer(base64.b64decode(text), "<f8").repeat(int(count or 1))


Vector = Annotated[Floats, PlainValidator(_unpack), PlainSerializer(_pack, when_used="json")]


class Packed(Document):
    """An internal document, which may hold infinite errors, and vectors bit for bit."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
