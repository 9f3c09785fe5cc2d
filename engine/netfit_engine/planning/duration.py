"""How long a job may take on one core, to within a factor of about ten. Queues order jobs by it."""

from math import inf, prod

from netfit_engine.model.model import Model
from netfit_engine.optimizers.registry import ALGORITHMS
from netfit_engine.planning.plan import AutoSearch, GridSearch, InitialModel, Method

_CELLS_THAT_FILL_A_SEARCH = 1_000
"""On fewer, `auto` runs out of gains before it runs out of time."""


def expected_seconds(
    method: Method, initial: Model | None, widths: tuple[int, int], rows: int
) -> float:
    most = method.training.max_seconds or inf
    if isinstance(method, AutoSearch):
        return most * min(rows * sum(widths) / _CELLS_THAT_FILL_A_SEARCH, 1)
    if isinstance(method.network, InitialModel):
        assert initial
        weights = initial.weight_count
    else:
        weights = method.network.dynamics(*widths).weight_count
    training = method.training
    iteration = 3e-4 + rows * (1.5e-7 + 5e-10 * weights)
    if ALGORITHMS[training.algorithm].traits.is_dense:
        iteration += (rows + weights) * weights**2 / 4e10
    trials = prod(map(len, method.values.values())) if isinstance(method, GridSearch) else 1
    return min(trials * training.restarts * training.max_iterations * iteration, most)
