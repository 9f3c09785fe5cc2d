"""What optimize, control and linearize will cost. See `cost`."""

from netfit_engine.acting import linearize, moves, multistart, responses
from netfit_engine.acting.optimize import MOST_FREE_INPUTS, effort_for
from netfit_engine.acting.requests import ControlRequest, LinearizeRequest, OptimizeRequest
from netfit_engine.acting.terms import MOST_UNKNOWNS, Terms
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from netfit_engine.operations.cost import Cost, ModelCosts, array_cost

_ITERATION = Cost(300e-6)
"""Python's part in a step of a solver."""
_AT_REST = Query(initial="steady")


def optimize_cost(costs: ModelCosts, predictor: Predictor, request: OptimizeRequest) -> Cost:
    model = predictor.model
    effort = effort_for(model)
    free = min(max(len(model.inputs) - len(request.fixed), 0), MOST_FREE_INPUTS)
    others = sum(x.width for x in model.inputs if isinstance(x, CategoryCoding))
    rounds = 1 + (multistart.SWEEPS if others else 0)

    def rows(count: int) -> Cost:
        if not model.is_dynamic:
            return costs.run(count)
        return costs.start(_AT_REST).repeated(count) + costs.run(count)

    step = _ITERATION + rows(free + 3) + array_cost(10 * free**3)
    descents = step.repeated(rounds * effort.starts * multistart.ITERATIONS)
    evolution = rows(multistart.POPULATION).repeated(effort.generations)
    stages = evolution, descents, rows(2 * effort.samples + rounds * others)
    return Cost(sum(stage.seconds for stage in stages), max(stage.bytes for stage in stages))


def control_cost(costs: ModelCosts, predictor: Predictor, request: ControlRequest) -> Cost:
    """What the plan would refuse need not wait for its turn."""
    model, terms = predictor.model, Terms(predictor, request)
    steps, outputs = terms.horizon or responses.LONGEST_DEFAULT, len(model.targets)
    if terms.horizon:
        terms.check_size(steps)
    unknowns = min(steps * (len(terms.free) + len(request.limits)), MOST_UNKNOWNS)
    signals = [m.plant.state_size + m.plant.inputs + outputs for m in model.members]
    slopes = array_cost(
        steps * sum(size**2 * (unknowns + 30) for size in signals),
        steps * (max(signals) + 3 * outputs) * (3 * max(signals) + unknowns),
    )
    solving = array_cost(unknowns**2 * (10 * unknowns + steps * outputs), 8 * unknowns**2)
    step = _ITERATION + costs.run(steps).repeated(2) + slopes + solving
    start = costs.start(Query(history=request.history, state=request.state))
    first_use = costs.run(responses.STEPS).repeated(2 * len(terms.free))
    first_use += array_cost(
        floats=4 * responses.STEPS * len(model.members) * outputs * len(terms.free)
    )
    return start.repeated(outputs + 3) + first_use + step.repeated(moves.MOST_ITERATIONS)


def linearize_cost(costs: ModelCosts, predictor: Predictor, request: LinearizeRequest) -> Cost:
    linearize.check_states(predictor.model)
    size, inputs = predictor.model.state_size, len(predictor.inputs.scale)
    points = len(request.frequencies or range(linearize.FREQUENCIES))
    numbers = 2 * len(predictor.targets.scale) * inputs
    predictor.check_result(points, numbers)
    each = Cost(30e-6) + array_cost(8 * size**2 * inputs, 12 * numbers)
    solving = array_cost(100 * size**3, 10 * size**2)
    return costs.start(_AT_REST) + costs.linearization(1) + solving + each * points
