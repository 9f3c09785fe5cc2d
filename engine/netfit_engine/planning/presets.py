"""The presets: bundles of ordinary options, which fill whatever a request leaves unset."""

from typing import Literal, NamedTuple, TypeVar

from netfit_engine.base.schema import Schema

PresetName = Literal["pyrenn", "textbook"]
SchemaT = TypeVar("SchemaT", bound=Schema)


class Preset(NamedTuple):
    family: str
    network: dict[str, object]
    training: dict[str, object]


_ONE_PLAIN_RUN: dict[str, object] = {
    "error_measure": "sum",
    "restarts": 1,
    "ensemble": False,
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


def fill_unset(options: SchemaT, defaults: dict[str, object]) -> SchemaT:
    unset = defaults.keys() - options.model_fields_set
    return options.replace(**{name: defaults[name] for name in unset})
