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
from netfit_engine.kernels.activations import CODES, slope, value, values_of_pair
from netfit_engine.kernels.program import INPUT_COLUMN, Program

LINEAR = CODES["linear"]


@inlined
def fill_zeros(data: Floats, start: int, stop: int) -> None:
    """May write up to a vector past `stop`."""
    for index in range(start, stop, LANES):
        store(data, index, splat(0.0))


@inlined
def add_at(tape: Floats, index: int, amount: float) -> None:
    """Adds through a whole vector, since a vector load stalls behind a scalar store."""
    block = index & -LANES
    store(tape, block, load(tape, block) + only(amount, index - block))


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
    summed, index = splat(0.0), layer["first_term"]
    while index < layer["end_term"]:
        term = program.reads[np.uint64(index)]
        summed = fma(load(tape, now + term["offset"]), load(weights, term["weights"]), summed)
        index += 1
    result: Lanes = total(summed)
    return result


@inlined
def _sums(
    program: Program, layer: Any, weights: Floats, tape: Floats, now: int, unit: int
) -> Lanes:
    """Of a vector of units. The terms take turns in two sums, which halves the wait for them."""
    summed = other = splat(0.0)
    index = layer["first_term"]
    while index < layer["end_term"]:
        term = program.reads[np.uint64(index)]
        signal = splat(peek(tape, now + term["offset"]))
        summed, other = other, fma(signal, load(weights, term["weights"] + unit), summed)
        index += 1
    result: Lanes = summed + other
    return result


@inlined
def _paired_sums(
    program: Program, layer: Any, weights: Floats, tape: Floats, now: int, unit: int
) -> tuple[Lanes, Lanes]:
    """Of two vectors of units, which share each signal's load."""
    low = high = splat(0.0)
    index = layer["first_term"]
    while index < layer["end_term"]:
        term = program.reads[np.uint64(index)]
        signal, at = splat(peek(tape, now + term["offset"])), term["weights"] + unit
        low = fma(signal, load(weights, at), low)
        high = fma(signal, load(weights, at + LANES), high)
        index += 1
    return low, high


@inlined
def _keep(layer: Any, tape: Floats, now: int, unit: int, sums: Lanes, signals: Lanes) -> None:
    if layer["sums"] != layer["column"]:
        store(tape, now + layer["sums"] + unit, head(sums, layer["units"] - unit))
    store(tape, now + layer["column"] + unit, head(signals, layer["units"] - unit))


@inlined
def forward(program: Program, weights: Floats, tape: Floats, now: int) -> None:
    for number in range(len(program.layers)):
        layer, unit = program.layers[np.uint64(number)], 0
        while layer["units"] - unit > LANES:
            low, high = _paired_sums(program, layer, weights, tape, now, unit)
            signals = values_of_pair(layer["activation"], low, high)
            _keep(layer, tape, now, unit, low, signals[0])
            _keep(layer, tape, now, unit + LANES, high, signals[1])
            unit += 2 * LANES
        if unit < layer["units"]:
            if layer["units"] == 1:
                sums = _one_sum(program, layer, weights, tape, now)
            else:
                sums = _sums(program, layer, weights, tape, now, unit)
            _keep(layer, tape, now, unit, sums, value(layer["activation"], sums, sums))


@inlined
def slopes_of(layer: Any, tape: Floats, now: int, unit: int) -> Lanes:
    sums, signals = load(tape, now + layer["sums"] + unit), load(tape, now + layer["column"] + unit)
    slopes: Lanes = slope(layer["activation"], sums, signals)
    return slopes


@inlined
def _through_slopes(layer: Any, tape: Floats, now: int, adjoints: Floats, deltas: int) -> None:
    unit = 0
    while unit < layer["units"] and layer["activation"] != LINEAR:
        delta = load(adjoints, deltas + unit) * slopes_of(layer, tape, now, unit)
        store(adjoints, deltas + unit, delta)
        unit += LANES


@inlined
def _flows(
    layer: Any, weights: Floats, matrix: int, sources: int, adjoints: Floats, deltas: int
) -> Lanes:
    """To at most a vector of sources, whose rows of weights begin at `matrix`."""
    units = layer["units"]
    if units == 1:
        scaled: Lanes = head(load(weights, matrix) * splat(peek(adjoints, deltas)), sources)
        return scaled
    flows: Lanes = splat(0.0)
    first, source = load(adjoints, deltas), 0
    while source < sources:
        flow, unit = load(weights, matrix) * first, LANES
        while unit < units:
            flow = fma(load(weights, matrix + unit), load(adjoints, deltas + unit), flow)
            unit += LANES
        flows = flows + only(total(flow), source)
        source, matrix = source + 1, matrix + layer["pitch"]
    return flows


@inlined
def backward(
    program: Program, weights: Floats, tape: Floats, now: int, adjoints: Floats, at: int, reach: int
) -> None:
    """Backpropagates through one step.

    `adjoints` is laid out like a tape, with this step at `at`. Its row holds the derivatives with
    respect to the layers' signals, and ends up holding those with respect to their sums (δ).
    What flows to earlier steps is added to their rows. `reach` is the last link origin followed.
    """
    number = len(program.layers)
    while number > 0:
        number -= 1
        layer = program.layers[np.uint64(number)]
        deltas, index = at + layer["column"], layer["first_link"]
        _through_slopes(layer, tape, now, adjoints, deltas)
        while index < layer["end_link"]:
            link, source = program.links[np.uint64(index)], 0
            while link["origin"] <= reach and source < link["units"]:
                matrix, place = (
                    link["weights"] + source * layer["pitch"],
                    at + link["offset"] + source,
                )
                sources = min(link["units"] - source, LANES)
                flows = _flows(layer, weights, matrix, sources, adjoints, deltas)
                store(adjoints, place, load(adjoints, place) + flows)
                source += LANES
            index += 1
