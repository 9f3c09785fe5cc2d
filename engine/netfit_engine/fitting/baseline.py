"""The simple method that a model's held-out error is shown beside."""

from dataclasses import replace

import numpy as np

from netfit_engine.data.samples import Samples
from netfit_engine.families.narx import Narx
from netfit_engine.fitting.runs import schedules_for
from netfit_engine.model.model import Model
from netfit_engine.training.options import Training
from netfit_engine.training.split import Split

_MOST_ORDER = 10
_ROWS_PER_WEIGHT = 5
_MOST_ROWS = 20_000


def linear_baseline(model: Model, known: Samples, warmup: int) -> Model:
    """A least-squares fit, with delays as far back as the warm-up where the model is dynamic."""
    known = known.subset(np.arange(len(known.targets)) < _MOST_ROWS, dynamic=model.is_dynamic)
    affordable = len(known.targets) // (_ROWS_PER_WEIGHT * sum(known.widths))
    order = min(max(affordable, 1), warmup, _MOST_ORDER)
    delays = list(range(order + 1))
    network = Narx(hidden=[], input_delays=delays, output_delays=delays[1:])
    schedule = schedules_for(network, Training().filled(), Split(known), None)[0]
    member = schedule.member(*schedule.first(np.random.default_rng(0), 1.0))
    return replace(model, members=(member,), min_history=order, combine="mean")
