"""Whether a loop has no disturbance to speak of, as a servo with an encoder has none.

A linear pilot takes the plant's own nonlinearity, such as friction, for a disturbance, and a model
of that would hold the network to the pilot's run. The controller's inverse explains a real
disturbance too, but that is linear. So the sign is a network that runs far better than any linear
model.
"""

import numpy as np

from netfit_engine.base.errors import Diverged
from netfit_engine.data.samples import Samples
from netfit_engine.families.state_space import StateSpace
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.pilot import Pilot
from netfit_engine.training.split import Split, contiguous_rows
from netfit_engine.training.trainer import Trainer

_MOST_SIGNALS = 10
_MOST_VALUES = 20_000
_MOST_NEWS = 1e-3
"""Of a target's variance, in one step."""
_HELD_OUT = 0.25
_ITERATIONS = 40
_SHARE = 0.04
"""Of the linear models' squared error."""


@np.errstate(all="ignore")
def is_calm(samples: Samples, pilot: Pilot) -> bool:
    signals, variances = sum(samples.widths), np.nanvar(samples.targets, axis=0)
    if signals > _MOST_SIGNALS or (pilot.variances > _MOST_NEWS * variances).any():
        return False
    first = samples.subset(np.arange(len(samples.targets)) < _MOST_VALUES // signals, dynamic=True)
    split, targets = Split(first, contiguous_rows(first, _HELD_OUT)), samples.widths[1]

    def error(further_states: int, hidden: list[int], integrator: bool) -> float:
        network = StateSpace(
            states=targets + further_states,
            hidden=hidden,
            integrator=integrator,
            linear_input=integrator,
        )
        return _held_out_error(network.without_feedthrough(), split)

    mark = _SHARE * min(error(1, [], True), error(2, [], False), variances.mean())
    shapes = ((1, True), (2, False), (0, True), (1, False))
    return any(error(states, [5], integrator) < mark for states, integrator in shapes)


def _held_out_error(network: StateSpace, split: Split) -> float:
    schedule = network.schedule(split, FilledTraining(max_iterations=_ITERATIONS))
    if not len(schedule.held_out_rows):
        return np.inf
    trainer = Trainer(schedule, stops_early=False)
    try:
        member = trainer.member(trainer.finished(0).best)
        return trainer.held_out.squared_error([schedule.held_out_outputs(member)])
    except (Diverged, np.linalg.LinAlgError):
        return np.inf
