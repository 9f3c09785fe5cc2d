"""A member of equations to and from its part of the weight JSON."""

from collections.abc import Sequence

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.base.errors import InvalidInput
from netfit_engine.base.limits import Limits
from netfit_engine.data.encoding import NumberCoding, key_for
from netfit_engine.data.pace import seconds_of
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.program import program_of
from netfit_engine.equations.system import System
from netfit_engine.families.equations import Equations
from netfit_engine.formats.checks import check_delay, wrong
from netfit_engine.formats.weight_document import FittedDocument, WeightDocument

_AT = "/members/0"


def fitted_document(plant: EquationDynamics, weights: Floats) -> dict[str, object]:
    system, values = plant.program.system, weights.tolist()
    names = [variable.name for variable in system.variables]
    return {
        "parameters": dict(zip(system.parameters, values, strict=False)),
        "starts": dict(zip(names, values[system.starts], strict=True)),
        "sizes": dict(zip(names, values[system.sizes], strict=True)),
        "nets": [
            {
                "scaling": [values[system.places[slot]] for slot in net.scaling],
                "weights": [values[system.places[slot]] for slot in net.weights],
            }
            for net in system.nets
        ],
        "stiff": plant.method.stiff,
        "attempts": plant.attempts,
    }


def fitted_plant(document: WeightDocument, limits: Limits) -> tuple[EquationDynamics, Floats]:
    """The equations are parsed and checked as a request's are."""
    member, clock = document.members[0], document.clock
    network, fitted = member.network, member.fitted
    if not (isinstance(network, Equations) and fitted) or member.layers or member.connections:
        raise wrong(_AT, "`fitted` goes with a `network` of equations, and with no layers")
    if len(document.members) > 1 or document.calendar:
        raise wrong("/members", "equations are a model's only member, and read no calendar")
    try:
        system = network.system
    except InvalidInput as error:
        error.pointer = _AT + error.pointer
        raise
    inputs = _numbers(document.inputs, list(system.columns), "/inputs")
    targets = _numbers(document.targets, list(system.outputs), "/targets")
    is_timed = bool(clock and clock.continuous)
    if is_timed and not system.is_continuous:
        raise wrong("/clock/continuous", "these equations count even steps")
    if member.history == "zero":
        raise wrong(f"{_AT}/history", "equations start by `fit` or `known`")
    step = seconds_of(clock.step) if clock and clock.step else 1.0
    program, weights = program_of(system, inputs, targets, step), _weights(system, fitted)
    for lag in program.lags(weights):
        if lag < 0:
            raise wrong(f"{_AT}/fitted/parameters", "a dead time cannot be negative")
        check_delay(int(min(lag, 1e18)), limits, f"{_AT}/fitted/parameters")
    plant = EquationDynamics(
        program, weights, is_timed, stiff=fitted.stiff, attempts=fitted.attempts
    )
    return plant, weights


def _numbers(codings: Sequence[object], names: list[str], pointer: str) -> tuple[NumberCoding, ...]:
    numbers = tuple(coding for coding in codings if isinstance(coding, NumberCoding))
    found = {key_for(coding.name, dict.fromkeys(names)) for coding in numbers}
    if len(codings) != len(names) or found != set(names):
        raise wrong(pointer, "they must be the numeric columns that the equations name")
    return numbers


def _weights(system: System, fitted: FittedDocument) -> Floats:
    variables, values = [variable.name for variable in system.variables], {}
    for field, names in (
        ("parameters", system.parameters),
        ("starts", variables),
        ("sizes", variables),
    ):
        given = getattr(fitted, field)
        if given.keys() != set(names):
            raise wrong(f"{_AT}/fitted/{field}", f"it must hold {', '.join(names) or 'nothing'}")
        values[field] = [given[name] for name in names]
    shapes = [(len(net.weights), len(net.scaling)) for net in system.nets]
    if [(len(net.weights), len(net.scaling)) for net in fitted.nets] != shapes:
        raise wrong(f"{_AT}/fitted/nets", "they must fit the `net` terms, and `hidden`")
    weights = [weight for net in fitted.nets for weight in net.weights]
    scaling = [number for net in fitted.nets for number in net.scaling]
    return np.array(
        [*values["parameters"], *weights, *values["starts"], *values["sizes"], *scaling]
    )
