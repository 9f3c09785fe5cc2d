"""What a user may ask for. A preset is a bundle of options, which fill whatever is left unset."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Union

from pydantic import Field, JsonValue, StrictBool, model_validator

from netfit_engine.base.fields import Names, ReadsCalendar
from netfit_engine.base.schema import Schema
from netfit_engine.data.samples import Task
from netfit_engine.families.family import Family
from netfit_engine.families.registry import FAMILIES
from netfit_engine.training.options import Training

PresetName = Literal["pyrenn", "textbook"]


class Preset(NamedTuple):
    family: str
    network: dict[str, object]
    training: dict[str, object]


_ONE_PLAIN_RUN: dict[str, object] = {
    "error_measure": "sum",
    "restarts": 1,
    "ensemble": False,
    "noise": "white",
    "regularization": 0.0,
    "initialization": "uniform",
    "history": "zero",
}
PRESETS = {
    "pyrenn": Preset(
        family="narx",
        network={"bypass": False},
        training={
            **_ONE_PLAIN_RUN,
            "min_change": 1e-9,
            "damping": 3.0,
            "damping_factor": 10.0,
            "scaling": "max",
        },
    ),
    "textbook": Preset(
        family="mlp",
        network={"bypass": False, "output_activation": "tanh", "output_bias": False},
        training={
            **_ONE_PLAIN_RUN,
            "algorithm": "backprop",
            "min_change": 0.0,
            "learning_rate": 0.5,
            "momentum": 0.2,
            "momentum_on": "previous_change",
            "scaling": "none",
        },
    ),
}


class Auto(Schema):
    """netfit picks the structure and the training."""

    type: Literal["auto"] = "auto"
    dynamic: StrictBool | None = None
    """Whether rows are time steps. By default, true only with a `time_column` or no inputs."""
    calendar: ReadsCalendar = None


if TYPE_CHECKING:
    Network = Family | Auto
else:
    Network = Annotated[Union[*FAMILIES.values(), Auto], Field(discriminator="type")]


class FitRequest(Schema):
    inputs: Names | None = None
    """By default the other columns, less timestamps and index columns. `[]` is a plain series."""
    targets: Names | None = None
    """The columns to predict. Pairs, matrices and an initial model imply them."""
    task: Task | None = None
    """By default a text target is classified and a numeric one is regressed."""
    network: Network = Auto()
    training: Training = Training()
    preset: PresetName | None = None
    """Switches every default to that source's behaviour."""
    search: dict[str, list[JsonValue]] | None = None
    """Values to try in every combination, such as `{"network.hidden": [[5], [10], [20]]}`."""

    @model_validator(mode="before")
    @classmethod
    def _imply_network_type(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        network, search = data.get("network", {}), data.get("search")
        if not isinstance(network, dict) or "type" in network:
            return data
        paths = search if isinstance(search, dict) else {}
        options = {*network, *(str(path).removeprefix("network.") for path in paths)}
        implied = _implied_type(options - {"calendar"}, str(data.get("preset")))
        if "network" not in data and not _known(options, implied):
            return data
        return {**data, "network": {**network, "type": implied}}


def _known(options: set[str], family: str) -> int:
    return len(options & FAMILIES[family].names().keys()) if family in FAMILIES else 0


def _implied_type(options: set[str], preset: str) -> str:
    """The first type that knows the most of these options."""
    default = PRESETS[preset].family if preset in PRESETS else "auto"
    return max([default, *FAMILIES], key=lambda family: _known(options, family))
