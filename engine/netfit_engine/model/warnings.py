"""What to know of a model before acting on it. It follows from the weight JSON alone."""

from netfit_engine.data.encoding import NumberCoding, listing
from netfit_engine.model.model import Model

_MATTERS = 0.25
"""Of a target's largest gain, with each input in units of its own spread."""
_UNDETERMINED = 0.5


def model_warnings(model: Model) -> list[str]:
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
