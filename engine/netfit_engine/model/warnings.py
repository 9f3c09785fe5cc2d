"""What to know of a model before acting on it. It follows from the weight JSON alone."""

from collections.abc import Iterator

from netfit_engine.data.encoding import NumberCoding, listing
from netfit_engine.model.model import Model

_MATTERS = 0.25
"""Of a target's largest gain, with each input in units of its own spread."""
_UNDETERMINED = 0.5


def model_warnings(model: Model) -> list[str]:
    return [*_parameter_warnings(model), *_gain_warnings(model)]


def _parameter_warnings(model: Model) -> Iterator[str]:
    estimates, named = (model.parameters or {}) | (model.initial_states or {}), set()
    for name, estimate in estimates.items():
        if estimate.confounded_with and name not in named:
            named.update(group := [name, *estimate.confounded_with])
            yield (
                f"The data cannot tell {listing(group)} apart, so do not trust their separate "
                "values. Make one a constant, merge them, or record data that separates them."
            )
    if unknown := [n for n, each in estimates.items() if each.stderr is None and n not in named]:
        yield (
            f"The data does not determine {listing(unknown)}. Record more, or where they have an "
            "effect, or make them constants."
        )
    for name, estimate in (model.parameters or {}).items():
        if estimate.at_bound:
            yield (
                f"{name[:100]!r} is at its bound, `{estimate.at_bound}`, so the data would have it "
                "further out. Check the bound and the equations."
            )


def _gain_warnings(model: Model) -> list[str]:
    if not (gains := _open_gains(model)):
        return []
    moves = "each setpoint is stepped" if model.feedback else "each input moves on its own"
    return [
        f"The data does not determine the steady gain from {listing(gains)}, so do not act on "
        f"it. Record a stretch in which {moves}, and is held until the plant settles."
    ]


def _open_gains(model: Model) -> list[str]:
    inputs = [coding for coding in model.inputs if isinstance(coding, NumberCoding)]
    found = []
    for target, estimates in (model.steady_gain or {}).items():
        gains = [(x, estimates[x.name]) for x in inputs if estimates and x.name in estimates]
        largest = max((abs(gain.value) * coding.scale for coding, gain in gains), default=0.0)
        for coding, gain in gains:
            size = max(abs(gain.value), _MATTERS * largest / coding.scale)
            never_moved = coding.min is not None and coding.min == coding.max
            if never_moved or (gain.stderr or 0.0) > _UNDETERMINED * size:
                found.append(f"{coding.name} to {target}")
    return found
