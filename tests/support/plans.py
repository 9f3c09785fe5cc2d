"""Plans and samples made from small tables."""

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import DataOptions
from netfit_engine.planning.planner import make_plan
from netfit_engine.planning.prepare import training_samples
from netfit_engine.planning.request import FitRequest
from tests.support.tables import table

MLP = {"type": "mlp"}
NARX = {"type": "narx", "output_delays": [1, 2]}


def signal(rows=40, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def plain(rows=40):
    return table(u=signal(rows), y=signal(rows, 1))


def plan(*tables, roles=None, initial=None, limits=None, **request):
    if initial is None:
        request.setdefault("targets", ["y"])
    return make_plan(
        FitRequest.model_validate(request),
        DataOptions(**roles or {}),
        tables or [plain()],
        initial,
        Limits(**limits or {}),
    )


def planned_samples(*tables, initial=None, **request):
    made = plan(*tables, initial=initial, **request)
    return made, training_samples(made, tables, initial)


def refused(*tables, **request):
    """The error's pointer and its message."""
    with pytest.raises(InvalidInput) as caught:
        plan(*tables, **request)
    return caught.value.pointer, str(caught.value)


def omitted(made):
    return {entry.column: entry.rows for entry in made.left_out}
