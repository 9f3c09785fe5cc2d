"""Terms as the kernel's tapes: a value is computed once, in a prologue if no row changes it."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.interruption import check
from netfit_engine.compiled.lanes import LANES
from netfit_engine.equations import kernel
from netfit_engine.equations.kernel import OPERATIONS, Codes, Drive, Scratch, Tapes, Trace
from netfit_engine.equations.native import compiled
from netfit_engine.equations.terms import Term, needed_for
from netfit_engine.kernels.observer import NO_OBSERVER, Observer

Result = tuple[Term, int, int]
"""With the row and the column of a derivative."""

NOTHING, NO_STATE = np.empty((0, 0)), np.empty(0)
_LEVELS = ((10_000, 6_000), (300_000, 2_000))
"""For each level of optimisation: the runs in which it would have paid, and the most operations."""
_CODES = {name: code for code, name in enumerate(OPERATIONS)}
_FUSED = {"mul": "mul_add", "chain": "chain_add"}


class Routine:
    """Tapes, which are compiled, and later optimised, once that would have paid for itself."""

    def __init__(self, tapes: Tapes) -> None:
        self.tapes, self.size = tapes, len(tapes.code)
        self._runs, self._engines = 0, list[object]()

    def spend(self, runs: int) -> None:
        self._runs += runs
        for level, (due, most) in enumerate(_LEVELS):
            if len(self._engines) == level and self._runs > due and self.size <= most:
                self._engines.append(compiled(self.tapes, level))

    def loaded(self, slots: Floats) -> Floats:
        return np.concatenate([slots, self.tapes.registers[len(slots) :]])


def assemble(groups: Sequence[Sequence[Result]], slots: Sequence[Term], varying: int) -> Routine:
    """A tape for each group. Only the first `varying` slots change within a run."""
    registers, is_varying = [0.0] * len(slots), [n < varying for n in range(len(slots))]
    fixed: dict[object, int] = {}
    codes: list[list[tuple[int, ...]]] = [[] for _ in range(len(groups) + 1)]
    results = []
    for group, code in zip(groups, codes, strict=False):
        # A result has a register of its own, since slots are written while it is read.
        wanted = [Term("copy", t) if t.operation == "slot" else t for t, _, _ in group]
        places, known = {slot: place for place, slot in enumerate(slots)}, dict(fixed)
        for each, operation, arguments in _fused(wanted):
            sources = [places[argument] for argument in arguments]
            key = (operation, *sources) if sources else each.value
            if (place := known.get(key)) is None:
                place = known[key] = len(registers)
                registers.append(each.value)
                is_varying.append(any(map(is_varying.__getitem__, sources)))
                if not is_varying[place]:
                    fixed[key] = place
                if sources:
                    line = (_CODES[operation], place, *sources, 0, 0)[:5]
                    (code if is_varying[place] else codes[-1]).append(line)
            places[each] = place
        results.append([(places[t], *entry[1:]) for t, entry in zip(wanted, group, strict=True)])
    addresses = np.zeros(len(codes), np.int64)
    return Routine(Tapes(*_joined(codes, 5), *_joined(results, 3), np.array(registers), addresses))


def _fused(results: list[Term]) -> list[tuple[Term, str, tuple[Term, ...]]]:
    """The work in order, with each product that only a sum reads made a part of that sum."""
    terms = [each for each in needed_for(results) if each.operation != "slot"]
    uses = Counter([*results, *(argument for each in terms for argument in each.arguments)])
    work = {}
    for each in terms:
        work[each] = each, each.operation, each.arguments
        if each.operation == "add":
            other, product = each.arguments
            if product.operation in _FUSED and uses[product] == 1:
                work[each] = each, _FUSED[product.operation], (*product.arguments, other)
                del work[product]
    return list(work.values())


def _joined(parts: Sequence[Sequence[tuple[int, ...]]], width: int) -> tuple[Codes, Ints]:
    rows = np.array([row for part in parts for row in part], np.uint32).reshape(-1, width)
    return rows, np.array(list(accumulate(map(len, parts), initial=0)))


def executed(
    values: Routine,
    slopes: Routine,
    slots: Floats,
    drive: Drive,
    trace: Trace,
    observer: Observer = NO_OBSERVER,
    observed: Floats = NO_STATE,
) -> tuple[bool, int]:
    """Fills the trace. Gives whether it ran out of attempts, and the most that one row took."""
    variables, (_, outputs, columns) = drive.starts.shape[1], trace.jacobian.shape
    differentiates = trace.jacobian.size > 0
    work = values.size + differentiates * (slopes.size + variables * columns) + 1
    progress = np.array([0, 0, drive.most_credit, 0, 0])
    slope_registers = slopes.loaded(slots) if differentiates else NO_STATE
    stride = columns + -columns % LANES
    carried, fresh = np.zeros((variables, stride)), np.zeros((max(variables, outputs), stride))
    scratch = Scratch(progress, values.loaded(slots), observed, slope_registers, carried, fresh)
    status, tapes = kernel.PAUSED, (values.tapes, slopes.tapes)
    while status == kernel.PAUSED:
        check()
        progress[kernel.ATTEMPTS] = 0
        status = kernel.run_equations(*tapes, drive, observer, trace, scratch, work)
        for routine in (values, slopes) if differentiates else (values,):
            routine.spend(int(progress[kernel.ATTEMPTS]))
    return status == kernel.TOO_SLOW, int(scratch.progress[kernel.MOST_ATTEMPTS])


def tabulated(
    terms: Sequence[Term], columns: Sequence[Term], rows: Floats, fixed: Sequence[Term], at: Floats
) -> Floats:
    """(rows, terms), where the first `columns` read the rows, and the `fixed` slots hold `at`."""
    count, width = rows.shape
    slots = [*columns[:width], *(Term("slot") for _ in range(kernel.FLAGS)), *fixed]
    tapes = assemble([[], [], [(term, 0, 0) for term in terms]], slots, width)
    piece, nothing = np.array([[0, count, 1]]), np.empty((count, 0))
    drive = Drive(rows.copy("C"), np.ones(count), piece, nothing[:1], 1.0, NOTHING, 1, 1, False)
    trace = Trace(np.empty((count, len(terms))), nothing, np.empty((0, 0, 0)), 0)
    executed(tapes, tapes, np.append(np.zeros(width + kernel.FLAGS), at), drive, trace)
    return trace.outputs
