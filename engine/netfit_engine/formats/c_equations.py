"""Equations as C, with the same steps and the same control of their error as in netfit."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template

from netfit_engine.base.arrays import Floats
from netfit_engine.equations import kernel
from netfit_engine.equations.dynamics import MOST_ATTEMPTS, EquationDynamics
from netfit_engine.equations.terms import Term
from netfit_engine.equations.translation import fixed_slots, translated

_FORMS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "chain": "{0} == 0.0 || {1} == 0.0 ? 0.0 : {0} * {1}",
    "neg": "-{0}",
    "copy": "{0}",
    "abs": "fabs({0})",
    "min": "{0} <= {1} || isnan({0}) ? {0} : {1}",
    "max": "{0} >= {1} || isnan({0}) ? {0} : {1}",
    "where": "{0} != 0.0 ? {1} : {2}",
    "less": "{0} < {1}",
    "at_most": "{0} <= {1}",
    "equal": "{0} == {1}",
    "sign": "{0} > 0.0 ? 1.0 : {0} < 0.0 ? -1.0 : {0}",
    "finite": "isfinite({0}) ? {0} : 0.0",
    "pow": "pow({0}, {1})",
    **{
        name: name + "({0})" for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh")
    },
}


def equations_source(plant: EquationDynamics, weights: Floats) -> str:
    """Defines `run_equations(state, x, y)`."""
    program = plant.program
    slots = {slot: f"r[{place}]" for place, slot in enumerate(program.slots[: program.varying])}
    slots |= {slot: _number(value) for slot, value in fixed_slots(program, weights).items()}
    tapes = zip(("begin", "advance", "read"), program.terms(plant.method.stiff), strict=True)
    columns = [*range(plant.width), *map(program.source, program.system.delays)]
    lags = [0.0] * plant.width + program.lags(weights)

    def listed(values: Sequence[float]) -> str:
        return ", ".join(map(repr, [*values, 0]))  # C has no empty arrays

    template = Template(
        files("netfit_engine.formats").joinpath("equations.c.in").read_text("utf-8")
    )
    return template.substitute(
        {name: "\n    ".join(_statements(terms, slots)) for name, terms in tapes},
        variables=plant.count,
        width=plant.width,
        lags=plant.lags if plant.memory else 0,
        readings=len(columns),
        flags=program.varying - kernel.FLAGS,
        offsets=listed(plant.offsets.tolist()),
        scales=listed(plant.scales.tolist()),
        columns=listed(columns),
        dead_times=listed(lags),
        step=repr(program.step),
        most_attempts=MOST_ATTEMPTS,
        least_share=repr(kernel.LEAST_SHARE),
        easy_error=repr(kernel.EASY_ERROR),
    )


def _number(value: float) -> str:
    return f"({float(value)!r})"


def _statements(terms: Sequence[Term], slots: dict[Term, str]) -> Iterator[str]:
    names: dict[str, str] = {}

    def operated(operation: str, arguments: list[str]) -> str:
        return names.setdefault(_FORMS[operation].format(*arguments), f"t{len(names)}")

    results = translated(terms, slots, _number, operated)
    yield from (f"const double {name} = {code};" for code, name in names.items())
    yield from (f"out[{place}] = {result};" for place, result in enumerate(results))
    yield "(void)r, (void)out;"
