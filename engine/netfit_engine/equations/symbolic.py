"""A step of equations as a CasADi function. CasADi loads slowly, so import this late."""

from collections.abc import Callable
from typing import Any

import casadi

from netfit_engine.base.arrays import Floats
from netfit_engine.equations import kernel
from netfit_engine.equations.dynamics import EquationDynamics
from netfit_engine.equations.translation import fixed_slots, translated

_SPARE_ATTEMPTS = 16

_FORMS: dict[str, Callable[..., Any]] = {
    "add": casadi.plus,
    "sub": casadi.minus,
    "mul": casadi.times,
    "div": casadi.rdivide,
    "chain": lambda a, b: casadi.if_else(casadi.logic_or(a == 0, b == 0), 0, a * b),
    "neg": lambda a: -a,
    "copy": lambda a: a,
    "abs": casadi.fabs,
    "min": lambda a, b: casadi.if_else(b < a, b, a),
    "max": lambda a, b: casadi.if_else(a < b, b, a),
    "where": casadi.if_else,
    "less": casadi.lt,
    "at_most": casadi.le,
    "equal": casadi.eq,
    "finite": lambda a: casadi.if_else(casadi.fabs(a) < casadi.inf, a, 0),
    "pow": casadi.power,
    # At 0 its slope would be infinite, and that times 0 is NaN.
    "sqrt": lambda a: casadi.sqrt(a + 1e-300),
    **{name: getattr(casadi, name) for name in ("sign", "exp", "log", "sin", "cos", "tan")},
    **{name: getattr(casadi, name) for name in ("atan", "tanh")},
}


def step_function(plant: EquationDynamics, weights: Floats) -> Any:
    """From scaled `inputs` and `state` to `outputs` and `next_state`, over one even step.

    CasADi has no loop of unknown length. So it allows twice the attempts that any row needed in
    training, and a few more, and gives NaN where those are not enough.
    """
    program, count, width = plant.program, plant.count, plant.width
    begin, advance, read = (_function(plant, weights, tape) for tape in range(kernel.PROLOGUE))
    inputs, state = casadi.MX.sym("inputs", plant.inputs), casadi.MX.sym("state", plant.state_size)
    now, names = [inputs[n] for n in range(width)], (["inputs", "state"], ["outputs", "next_state"])
    if not plant.memory:
        outputs = read(casadi.MX(0, 1), casadi.vertcat(*now), [0.0] * kernel.FLAGS)
        return casadi.Function("equations", [inputs, state], [outputs, state], *names)
    started, past = state[count] > 0.5, range(width * plant.lags)
    rows = now + [casadi.if_else(started, state[count + 1 + n], now[n % width]) for n in past]

    def signals(age: int) -> Any:
        values = rows[age * width : (age + 1) * width]
        for delay, lag in zip(program.system.delays, program.lags(weights), strict=True):
            newer = (age + int(lag)) * width + program.source(delay)
            values.append(rows[newer] + lag % 1.0 * (rows[newer + width] - rows[newer]))
        return casadi.vertcat(*values)

    variables = casadi.vertcat(
        *(plant.offsets[n] + plant.scales[n] * state[n] for n in range(count))
    )
    variables = begin(variables, signals(1), casadi.vertcat(0, 0, 1 - started, 0))
    if count:
        attempts = 2 * plant.attempts + _SPARE_ATTEMPTS if program.has_rates else 1
        loop = _attempt(advance, count, program.step).fold(attempts)
        end = loop(casadi.vertcat(variables, started, 1), casadi.repmat(signals(1), 1, attempts))
        variables = end[:count] + casadi.if_else(end[count] > 0, float("nan"), 0)
    scaled = [(variables[n] - plant.offsets[n]) / plant.scales[n] for n in range(count)]
    results = [
        read(variables, signals(0), [0.0] * 4),
        casadi.vertcat(*scaled, 1, *rows[: len(past)]),
    ]
    return casadi.Function("equations", [inputs, state], results, *names)


def _function(plant: EquationDynamics, weights: Floats, tape: int) -> Any:
    program = plant.program
    sizes = plant.count, plant.width + len(program.system.delays), kernel.FLAGS
    arguments = [casadi.SX.sym(name, size) for name, size in zip("xuf", sizes, strict=True)]
    slots = {slot: casadi.SX(value) for slot, value in fixed_slots(program, weights).items()}
    varying = [slot for slot in program.slots[: program.varying] if slot not in slots]
    slots |= zip(varying, casadi.vertsplit(casadi.vertcat(*arguments)), strict=True)
    terms = program.terms(plant.method.stiff)[tape]
    results = translated(terms, slots, casadi.SX, lambda name, values: _FORMS[name](*values))
    return casadi.Function(f"tape{tape}", arguments, [casadi.vertcat(*results)], {"cse": True})


def _attempt(advance: Any, count: int, step: float) -> Any:
    """On the variables, the share of the step that is left, and the share to try."""
    now, signals = casadi.SX.sym("now", count + 2), casadi.SX.sym("u", advance.size1_in(1))
    variables, left = now[:count], now[count]
    share = casadi.fmin(now[count + 1], left)
    tried = advance(variables, signals, casadi.vertcat(step, share, left == 1, share == left))
    is_good = casadi.logic_and(tried[count] <= 1, left > 0)
    longer = share * casadi.if_else(tried[count] < kernel.EASY_ERROR, 2, 1)
    taken, refused = (
        casadi.vertcat(tried[:count], left - share, longer),
        casadi.vertcat(variables, left, share / 2),
    )
    return casadi.Function("attempt", [now, signals], [casadi.if_else(is_good, taken, refused)])
