"""Refuse options that would have no effect, so that none is silently ignored."""

from collections.abc import Sequence

from netfit_engine.base.errors import InvalidInput
from netfit_engine.families.registry import FAMILIES
from netfit_engine.model.model import Model
from netfit_engine.optimizers.registry import ALGORITHMS
from netfit_engine.training.options import Training

_DYNAMIC_ONLY = {"horizon", "history", "noise", "truncation"}
_FRESH_ONLY = {"scaling", "initialization"}
_UNDER_AUTO = {
    "seed", "max_seconds", "horizon", "validation", "scaling", "ensemble",
    "max_iterations", "error_goal", "error_measure", "loss", "noise",
}  # fmt: skip


def refuse_options_under_auto(training: Training) -> None:
    for name, default in Training():
        if name not in _UNDER_AUTO and getattr(training, name) != default:
            raise InvalidInput(
                f"`{name}` has no effect under `auto`, which picks the training itself. Remove it, "
                f"or set `network.type` to {_either(list(FAMILIES))}.",
                f"/training/{name}",
            )


def refuse_ignored_options(
    trainings: Sequence[Training], defaults: Training, dynamic: bool, initial: Model | None
) -> None:
    """An option passes if it has its default value or any combination of a search uses it."""
    for name, default in defaults:
        reasons = [
            _why_ignored(name, training, dynamic, initial, searching=len(trainings) > 1)
            for training in trainings
            if getattr(training, name) != default
        ]
        if reasons and all(reasons):
            raise InvalidInput(f"`{name}` has no effect {reasons[0]}.", f"/training/{name}")


def _why_ignored(
    name: str, training: Training, dynamic: bool, initial: Model | None, *, searching: bool
) -> str | None:
    readers = [key for key, algorithm in ALGORITHMS.items() if name in algorithm.option_names()]
    if readers and training.algorithm not in readers:
        return f"on `{training.algorithm}`. Remove it, or set `algorithm` to {_either(readers)}"
    if name in _DYNAMIC_ONLY and not dynamic:
        return "on a static network. Remove it, or use a dynamic network"
    if name == "patience" and not (training.validation or searching):
        return "without held-out rows. Remove it, or set `validation`"
    if initial and (name in _FRESH_ONLY or (name == "restarts" and training.restarts != 1)):
        return "with `initial_model`, whose weights and scaling are kept. Remove it"
    if initial and name == "history" and all(m.history == "fit" for m in initial.members):
        return "on this initial model, which learns the state that each sequence starts from"
    return None


def _either(names: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} or {last}" if others else last
