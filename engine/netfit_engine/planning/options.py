"""Refuse options that would have no effect, so that none is silently ignored."""

from collections.abc import Sequence

from netfit_engine.errors import InvalidInput
from netfit_engine.planning.presets import preset_training
from netfit_engine.spec import Auto, FitRequest, Training

_ALGORITHM_OF = {
    "damping": "lm",
    "damping_factor": "lm",
    "learning_rate": "backprop",
    "momentum": "backprop",
    "momentum_on": "backprop",
    "truncation": "backprop",
}
_DYNAMIC_ONLY = {"horizon", "history", "truncation"}
_FRESH_ONLY = {"scaling", "initialization"}
_UNDER_AUTO = {
    "seed", "max_seconds", "horizon", "validation", "scaling", "ensemble",
    "max_iterations", "error_goal", "error_measure",
}  # fmt: skip


def refuse_ignored_options(
    requests: Sequence[FitRequest], *, dynamic: bool, continues: bool
) -> None:
    """An option passes if it has its default value or any combination of a search uses it."""
    default = preset_training(Training(), requests[0].preset)
    for name, default_value in default:
        reasons = [
            _why_ignored(name, request, dynamic, continues, searching=len(requests) > 1)
            for request in requests
            if getattr(request.training, name) != default_value
        ]
        if reasons and all(reasons):
            raise InvalidInput(f"`{name}` has no effect {reasons[0]}.", f"/training/{name}")


def _why_ignored(
    name: str, request: FitRequest, dynamic: bool, continues: bool, *, searching: bool
) -> str | None:
    training = request.training
    if isinstance(request.network, Auto) and not continues and name not in _UNDER_AUTO:
        return (
            "under `auto`, which picks the training itself. Remove it, or set `network.type` to "
            "`mlp`, `narx` or `state_space`"
        )
    if (needed := _ALGORITHM_OF.get(name, training.algorithm)) != training.algorithm:
        return f"on `{training.algorithm}`. Remove it, or set `algorithm` to `{needed}`"
    if name in _DYNAMIC_ONLY and not dynamic:
        return "on a static network. Remove it, or use a dynamic network"
    if name == "patience" and not (training.validation or searching):
        return "without held-out rows. Remove it, or set `validation`"
    if continues and (name in _FRESH_ONLY or (name == "restarts" and training.restarts != 1)):
        return "with `initial_model`, whose weights and scaling are kept. Remove it"
    return None
