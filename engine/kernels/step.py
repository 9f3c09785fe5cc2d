"""One time step, forwards and backwards. Every kernel is a loop over these parts.

`now` is the position of the step's row on the tape. A layer's units lie across the lanes, except
in a layer of one unit, whose sources do.
"""

from engine.arrays import Floats
from engine.kernels.activations import activate, times_slope
from engine.kernels.compiling import inlined
from engine.kernels.lanes import LANES, fma, head, load, peek, splat, store, total
from engine.kernels.program import INPUT_COLUMN, Program


@inlined
def fill_zeros(data: Floats, start: int, stop: int) -> None:
    """May write up to a vector past `stop`."""
    for index in range(start, stop, LANES):
        store(data, index, splat(0.0))


@inlined
def begin(
    program: Program, tape: Floats, state: Floats, inputs: Floats, start: int, stop: int
) -> int:
    """Lays the state and the input rows on the tape, and returns the first row's position."""
    first = program.memory * program.width
    for index in range(len(program.slots)):
        tape[first + program.slots[index]["offset"]] = state[index]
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
def forward(program: Program, weights: Floats, tape: Floats, now: int) -> None:
    for number in range(len(program.layers)):
        layer = program.layers[number]
        units = layer["units"]
        for unit in range(0, units, LANES):
            summed = splat(0.0)
            for index in range(layer["first_link"], layer["end_link"]):
                link = program.links[index]
                source, matrix = now + link["offset"], link["weights"] + unit
                if units == 1:
                    for tap in range(0, link["units"], LANES):
                        summed = fma(load(tape, source + tap), load(weights, matrix + tap), summed)
                else:
                    for tap in range(link["units"]):
                        signal = splat(peek(tape, source + tap))
                        summed = fma(signal, load(weights, matrix + tap * units), summed)
            if units == 1:
                summed = splat(total(summed))
            signals = head(activate(layer["activation"], summed), units - unit)
            store(tape, now + layer["column"] + unit, signals)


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
            delta = times_slope(layer["activation"], signals, load(adjoints, deltas + unit))
            store(adjoints, deltas + unit, delta)
        for index in range(layer["first_link"], layer["end_link"]):
            link = program.links[index]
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
                    flow = splat(0.0)
                    for unit in range(0, units, LANES):
                        row = load(weights, matrix + tap * units + unit)
                        flow = fma(row, load(adjoints, deltas + unit), flow)
                    adjoints[source + tap] += total(flow)


@inlined
def write_weight_derivatives(
    program: Program, tape: Floats, now: int, adjoints: Floats, at: int, out: Floats, start: int
) -> None:
    """Writes signal × δ for every weight, then up to a vector of zeros.

    Each store runs over into the next weights' places, which the next store then mends.
    """
    for number in range(len(program.layers)):
        layer = program.layers[number]
        units, deltas = layer["units"], at + layer["column"]
        for index in range(layer["first_link"], layer["end_link"]):
            link = program.links[index]
            source, matrix = now + link["offset"], start + link["weights"]
            if units == 1:
                delta = splat(peek(adjoints, deltas))
                for tap in range(0, link["units"], LANES):
                    store(out, matrix + tap, load(tape, source + tap) * delta)
            else:
                for tap in range(link["units"]):
                    signal = splat(peek(tape, source + tap))
                    for unit in range(0, units, LANES):
                        product = signal * load(adjoints, deltas + unit)
                        store(out, matrix + tap * units + unit, product)
