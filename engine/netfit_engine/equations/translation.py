"""Terms in other languages. Only numbers and these operations are ever passed on, never a name."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from netfit_engine.base.arrays import Floats
from netfit_engine.equations.program import Program
from netfit_engine.equations.terms import Term, needed_for

Value = TypeVar("Value")


def translated(
    results: Sequence[Term],
    slots: Mapping[Term, Value],
    number: Callable[[float], Value],
    operated: Callable[[str, list[Value]], Value],
) -> list[Value]:
    values = dict(slots)
    for each in needed_for(results):
        if each.operation == "number":
            values[each] = number(each.value)
        elif each.operation != "slot":
            values[each] = operated(each.operation, [values[a] for a in each.arguments])
    return [values[result] for result in results]


def fixed_slots(program: Program, weights: Floats) -> dict[Term, float]:
    """All but the variables, the signals and the flags."""
    fixed = program.slots[program.varying :]
    values = program.slot_values(weights)[program.varying :].tolist()
    return dict(zip(fixed, values, strict=True)) | {d.slope: 0.0 for d in program.system.delays}
