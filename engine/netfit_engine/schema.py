"""The base of every validated document."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable, with no unknown fields and no NaN or infinity."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
