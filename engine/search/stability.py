"""Whether a dynamic network stays bounded on inputs that it was not trained on."""

import numpy as np

from engine.model.ensemble import feedback, member_state
from engine.model.model import Member, Model
from engine.network.forward import simulate
from engine.samples import Samples

_STEPS = 4000
_HISTORY = 50
_RUNAWAY = 50.0
"""Times the largest target: far above an integrator's drift, and soon passed by real growth."""
_PROBES = ((1.0, 1), (1.0, -1), (-1.0, 1), (1.3, -1))
"""The training input's gain and its direction in time."""


def is_stable(member: Member, samples: Samples) -> bool:
    if not member.graph.is_recurrent:
        return True
    longest = max(samples.sequences, key=len)
    rows = slice(longest.start, min(longest.stop, longest.start + _STEPS))
    inputs, targets = samples.inputs[rows], samples.targets[rows]
    model = Model(samples.input_codings, samples.target_codings, (member,))
    past = slice(max(_HISTORY, member.graph.memory))
    state = member_state(member, inputs[past], feedback(model, targets[past]), None)
    bound = _RUNAWAY * np.nanmax(np.abs(targets), initial=1.0)
    repeated = inputs.take(np.arange(_STEPS), axis=0, mode="wrap")
    # A sign flip about the mean can leave the range of a skewed input, where nothing is known.
    low, high = 1.3 * inputs.min(axis=0), 1.3 * inputs.max(axis=0)
    for gain, direction in _PROBES:
        probe = np.clip(gain * repeated[::direction], np.minimum(low, 0), np.maximum(high, 0))
        if not (np.abs(simulate(member.graph, member.weights, probe, state).outputs) < bound).all():
            return False
    return True
