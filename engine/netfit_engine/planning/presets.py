"""The presets: bundles of ordinary options, which fill whatever a request leaves unset."""

from typing import TypeVar

from netfit_engine.errors import InvalidInput
from netfit_engine.schema import Schema
from netfit_engine.spec import FitRequest, Layered, Mlp, Narx, Preset, Training

_ONE_PLAIN_RUN: dict[str, object] = {
    "error_measure": "sum",
    "restarts": 1,
    "ensemble": False,
    "regularization": 0.0,
    "initialization": "uniform",
    "history": "zero",
}
_TRAINING: dict[Preset, dict[str, object]] = {
    "pyrenn": {
        **_ONE_PLAIN_RUN,
        "min_change": 1e-9,
        "damping": 3.0,
        "damping_factor": 10.0,
        "scaling": "max",
    },
    "textbook": {
        **_ONE_PLAIN_RUN,
        "algorithm": "backprop",
        "min_change": 0.0,
        "learning_rate": 0.5,
        "momentum": 0.2,
        "momentum_on": "previous_change",
        "scaling": "none",
    },
}
_NETWORK: dict[Preset, dict[str, object]] = {
    "pyrenn": {"bypass": False},
    "textbook": {"bypass": False, "output_activation": "tanh", "output_bias": False},
}

SchemaT = TypeVar("SchemaT", bound=Schema)


def fill_unset(options: SchemaT, defaults: dict[str, object]) -> SchemaT:
    unset = defaults.keys() - options.model_fields_set
    return options.model_copy(update={name: defaults[name] for name in unset})


def preset_training(training: Training, preset: Preset | None) -> Training:
    return fill_unset(training, _TRAINING[preset]) if preset else training


def with_preset_network(request: FitRequest) -> FitRequest:
    if request.preset is None:
        return request
    network = request.network
    if "network" not in request.model_fields_set:
        network = Narx() if request.preset == "pyrenn" else Mlp()
    if not isinstance(network, Layered):
        raise InvalidInput(
            f"The {request.preset} preset has no `{network.type}` network. Use `mlp` or `narx`, "
            "or remove the preset.",
            "/network/type",
        )
    if request.task == "classification":
        network = fill_unset(network, {"output_activation": "linear"})
    return request.model_copy(update={"network": fill_unset(network, _NETWORK[request.preset])})
