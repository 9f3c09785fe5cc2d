"""Every type of network, the simplest first."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from netfit_engine.families import equations, fourier, mlp, narx, seasonal, state_space
from netfit_engine.families.family import Family

_ALL: tuple[type[Family], ...] = (
    mlp.Mlp,
    fourier.Fourier,
    narx.Narx,
    state_space.StateSpace,
    seasonal.Seasonal,
    equations.Equations,
)
FAMILIES = {str(family.model_fields["type"].default): family for family in _ALL}

if TYPE_CHECKING:
    AnyFamily = Family
else:
    AnyFamily = Annotated[Union[_ALL], Field(discriminator="type")]  # noqa: UP007
