"""One time step, forwards and backwards. Every kernel is a loop over these parts.

`now` is the position of the step's row on the tape. A layer's units lie across the lanes, except
in a layer of one unit, whose sources do. Short loops are written with `while`, and indices are
unsigned, because numba's set-up for `range` and for negative indices costs more than their bodies.
"""

from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import inlined
from netfit_engine.compiled.lanes import (
    LANES,
    Lanes,
    fma,
    head,
    load,
    only,
    peek,
    splat,
    store,
    total,
)
from netfit_engine.kernels.activations import activate, slope
from netfit_engine.kernels.program import INPUT_COLUMN, Program


@inlined
def fill_zeros(data: Floats, start: int, stop: int) -> None:
    """May write up to a vector past `stop`."""
    for index in range(start, stop, LANES):
        store(data, index, splat(0.0))


@inlined
def add_at(tape: Floats, index: int, value: float) -> None:
    """Adds through a whole vector, since a vector load stalls behind a scalar store."""
    block = index & -LANES
    store(tape, block, load(tape, block) + only(value, index - block))


@inlined
def write_state(program: Program, tape: Floats, now: int, state: Floats) -> None:
    for index in range(len(program.slots)):
        tape[now + program.slots[index]["offset"]] = state[index]


@inlined
def begin(
    program: Program, tape: Floats, state: Floats, inputs: Floats, start: int, stop: int
) -> int:
    """Lays the state and the input rows on the tape, and returns the first row's position."""
    first = program.memory * program.width
    write_state(program, tape, first, state)
    for row in range(start, stop):
        now = first + (row - start) * program.width
        tape[now] = 1.0
        for column in range(inputs.shape[1]):
            tape[now + INPUT_COLUMN + column] = inputs[row, column]
    return first


@inlined
def read_state(program: Program, tape: Floats, now: int, state: Floats) -> None:
    for index in range(len(program.slots)):
        state[index] = peek(tape, now + program.slots[index]["offset"])


@inlined
def _one_sum(program: Program, layer: Any, weights: Floats, tape: Floats, now: int) -> Lanes:
    summed = splat(0.0)
    for index in range(layer["first_link"], layer["end_link"]):
        link = program.links[np.uint64(index)]
        source, matrix, tap = now + link["offset"], link["weights"], 0
        while tap < link["units"]:
            summed = fma(load(tape, source + tap), load(weights, matrix + tap), summed)
            tap += LANES
    result: Lanes = splat(total(summed))
    return result


@inlined
def _sums(
    program: Program, layer: Any, weights: Floats, tape: Floats, now: int, unit: int
) -> tuple[Lanes, Lanes]:
    """Of two vectors of units, which share each signal's load."""
    low = high = splat(0.0)
    at = layer["weights"] + unit
    for index in range(layer["first_tap"], layer["end_tap"]):
        signal = splat(peek(tape, now + program.taps[np.uint64(index)]))
        low = fma(signal, load(weights, at), low)
        high = fma(signal, load(weights, at + LANES), high)
        at += layer["units"]
    return low, high


@inlined
def _fire(layer: Any, tape: Floats, now: int, unit: int, sums: Lanes) -> None:
    """Writes a vector of the layer's signals, over their sums unless those have their own place."""
    signals = head(activate(layer["activation"], sums), layer["units"] - unit)
    store(tape, now + layer["sums"] + unit, head(sums, layer["units"] - unit))
    store(tape, now + layer["column"] + unit, signals)


@inlined
def forward(program: Program, weights: Floats, tape: Floats, now: int) -> None:
    for number in range(len(program.layers)):
        layer = program.layers[number]
        units = layer["units"]
        if units == 1:
            _fire(layer, tape, now, 0, _one_sum(program, layer, weights, tape, now))
            continue
        for unit in range(0, units, 2 * LANES):
            low, high = _sums(program, layer, weights, tape, now, unit)
            _fire(layer, tape, now, unit, low)
            if units - unit > LANES:
                _fire(layer, tape, now, unit + LANES, high)


@inlined
def backward(
    program: Program, weights: Floats, tape: Floats, now: int, adjoints: Floats, at: int, reach: int
) -> None:
    """Backpropagates through one step.

    `adjoints` is laid out like a tape, with this step at `at`. Its row holds the derivatives with
    respect to the layers' signals, and ends up holding those with respect to their sums (δ).
    What flows to earlier steps is added to their rows. `reach` is the last link origin followed.
    """
    for number in range(len(program.layers) - 1, -1, -1):
        layer = program.layers[number]
        units, deltas = layer["units"], at + layer["column"]
        for unit in range(0, units, LANES):
            signals = load(tape, now + layer["column"] + unit)
            sums = load(tape, now + layer["sums"] + unit)
            delta = load(adjoints, deltas + unit) * slope(layer["activation"], sums, signals)
            store(adjoints, deltas + unit, delta)
        for index in range(layer["first_link"], layer["end_link"]):
            link = program.links[np.uint64(index)]
            if link["origin"] > reach:
                continue
            source, matrix = at + link["offset"], link["weights"]
            if units == 1:
                delta = splat(peek(adjoints, deltas))
                for tap in range(0, link["units"], LANES):
                    flow = head(load(weights, matrix + tap) * delta, link["units"] - tap)
                    store(adjoints, source + tap, load(adjoints, source + tap) + flow)
            else:
                for tap in range(link["units"]):
                    row, unit = matrix + tap * units, LANES
                    flow = load(weights, row) * load(adjoints, deltas)
                    while unit < units:
                        flow = fma(load(weights, row + unit), load(adjoints, deltas + unit), flow)
                        unit += LANES
                    add_at(adjoints, source + tap, total(flow))
