"""The derivatives S of a recurrent network's roots (its outputs and delayed units) by its weights.

Real-time recurrent learning (Williams and Zipser 1989) carries S from step to step, at a cost of
roots² for each weight. Here it is carried across a *window* of steps at once (Schmidhuber 1992).
The *seeds* are the outputs in the window, and the roots that later steps will read.
Backpropagating from a seed to the window's start gives its δ at each step, and its derivative A by
each entry k of the state there:

    S[seed, weight] = Σ signal[step] · δ[step] + Σ A[k] · S[k, weight]

Seeds lie across the lanes, so each place on a tape has a whole vector of adjoints.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.compiling import inlined
from netfit_engine.compiled.lanes import (
    LANES,
    Lanes,
    fma,
    load,
    load_eight,
    only,
    peek,
    splat,
    store,
    store_transposed,
)
from netfit_engine.graph import Graph, Layer
from netfit_engine.kernels.program import (
    FROM_LAYER,
    Program,
    Records,
    aligned_zeros,
    program_of,
    record_type,
    whole_vectors,
)
from netfit_engine.kernels.segments import Scratch
from netfit_engine.kernels.step import LINEAR, slopes_of

_LONGEST_WINDOW = 16
_STEP_WORK, _TRANSPOSING_WORK = 2.5, 3.0
"""For a weight and a vector of seeds, where an entry of the state counts as 1."""
_AT_ONCE = 4
"""Sums that run side by side, so that none waits for its last term."""
_UNREAD = 0
"""The column that pads the flows: nothing reads the constant's adjoint."""

Four = tuple[Lanes, Lanes, Lanes, Lanes]

_FACTORS = record_type("column", "signal", "delta", "shares_delta")
_FLOW = record_type("offset", "weights")
_RING = record_type("first", "length", "depth", "next")


class Window(NamedTuple):
    factors: Records
    """For four columns of S, the places of the first signal and δ whose products they sum. They
    share the signal or, in a layer of one unit, the δ."""
    flows: Records
    """Each unit that a layer reads, and its weights to that layer."""
    flow_bounds: Ints
    entries: Records
    """The slots of the state that a window reads."""
    rings: Records
    """Each root keeps its last rows of S in a ring. `depth` is the longest delay that reads it."""
    rows: Floats
    adjoints: Floats
    gains: Floats
    """A vector for each term of a sum of rows: its gain for each seed."""
    places: Ints
    """Of those rows."""
    seeds: Ints
    """The places of the seeds' rows. Idle lanes go to a spare row after the rings."""
    sums: Floats
    """A vector for each column of S."""
    steps: int
    stride: int


def _factors(program: Program) -> Records:
    factors = []
    for layer in program.layers:
        deltas, units = int(layer["column"]), int(layer["units"])
        for offset, sources, first, _ in program.links[layer["first_link"] : layer["end_link"]]:
            factors += [
                (first + source * units + unit, offset + source, deltas + unit, units == 1)
                for source in range(0, sources, _AT_ONCE if units == 1 else 1)
                for unit in range(0, units, _AT_ONCE)
            ]
    return np.array(factors, _FACTORS)


def _flows(program: Program) -> tuple[Records, Ints]:
    flows, bounds = list[tuple[int, int]](), [0]
    for layer in program.layers:
        links = program.links[layer["first_link"] : layer["end_link"]]
        for offset, sources, first, _ in links[links["origin"] == FROM_LAYER]:
            flows += [(offset + n, first + n * layer["units"]) for n in range(sources)]
        flows += [(_UNREAD, layer["weights"])] * (-len(flows) % _AT_ONCE)
        bounds.append(len(flows))
    return np.array(flows, _FLOW), np.array(bounds)


def _cheapest_window(program: Program) -> tuple[int, Records, Records]:
    """Its steps, its entries and its rings."""
    rings, feeds = np.zeros(len(program.roots), _RING), program.feeds
    np.maximum.at(rings["depth"], feeds["root"], feeds["lag"])
    is_output = np.arange(len(rings)) < program.outputs
    # A slot waits until it has aged to the next delay at which its root is read.
    slots = program.slots[program.slots["root"] >= 0]
    held, read = (each["root"] * (program.memory + 1) + each["lag"] for each in (slots, feeds))
    read.sort()
    waits = read[np.searchsorted(read, held)] - held

    def seeds(steps: int) -> Ints:
        return np.where(is_output, steps, np.minimum(rings["depth"], steps))

    def work_per_step(steps: int) -> float:
        work = _STEP_WORK * steps + int(np.sum(waits < steps)) + _TRANSPOSING_WORK
        return whole_vectors(int(seeds(steps).sum())) * work / steps

    steps = min(range(1, _LONGEST_WINDOW + 1), key=work_per_step) if len(feeds) else 1
    rings["length"] = rings["depth"] + seeds(steps)
    rings["first"] = np.cumsum(rings["length"]) - rings["length"]
    return steps, slots[waits < steps], rings


@lru_cache(maxsize=512)
def _tables(graph: Graph) -> tuple[Records, Records, Ints, int, Records, Records]:
    program = program_of(graph)
    factors = _factors(program) if len(program.feeds) else np.empty(0, _FACTORS)
    return factors, *_flows(program), *_cheapest_window(program)


def new_window(graph: Graph, weights: int, columns: int) -> Window:
    """Of the columns, the first `weights` are the graph's weights: all of them, or none."""
    stride = whole_vectors(columns)
    factors, flows, bounds, steps, entries, rings = _tables(graph)
    terms, width = max(len(entries), graph.outputs), program_of(graph).width
    rows = int(rings["first"][-1] + rings["length"][-1] + 1) * stride + LANES
    adjoints = rows + (graph.memory + steps) * width * LANES * (len(entries) > 0)
    gains = adjoints + terms * LANES
    room = aligned_zeros(gains + (stride + _AT_ONCE) * LANES * (len(entries) > 0))
    return Window(
        factors if weights else factors[:0], flows, bounds, entries, rings.copy(),
        room[:rows], room[rows:adjoints], room[adjoints:gains],
        np.empty(terms, np.int64), np.empty(LANES, np.int64), room[gains:], steps, stride,
    )  # fmt: skip


WINDOW = numba.typeof(new_window(Graph(1, (Layer(1, "linear"),), ()), 1, 1))


@inlined
def place_of(window: Window, root: int, lag: int) -> int:
    """Of a root's row, so many steps before the next window."""
    ring = window.rings[np.uint64(root)]
    row = ring["next"] - lag
    return int(ring["first"] + row + (ring["length"] if row < 0 else 0)) * window.stride


@inlined
def _add(adjoints: Floats, place: int, lanes: Lanes) -> None:
    store(adjoints, place * LANES, load(adjoints, place * LANES) + lanes)


@inlined
def _backward(
    program: Program, weights: Floats, slopes: Floats, now: int, window: Window, at: int
) -> None:
    """Through the step that lies at `now` among the slopes, and `at` among the adjoints."""
    adjoints, flows = window.adjoints, window.flows
    for number in range(len(program.layers) - 1, -1, -1):
        layer = program.layers[np.uint64(number)]
        units, deltas = layer["units"], (at + layer["column"]) * LANES
        for unit in range(units if layer["activation"] != LINEAR else 0):
            slope, place = splat(peek(slopes, now + layer["column"] + unit)), deltas + unit * LANES
            store(adjoints, place, load(adjoints, place) * slope)
        for index in range(window.flow_bounds[number], window.flow_bounds[number + 1], _AT_ONCE):
            i, j, k, m = _four(flows, index)
            a = b = c = d = splat(0.0)
            for unit in range(units):
                delta = load(adjoints, deltas + unit * LANES)
                a = fma(splat(peek(weights, i["weights"] + unit)), delta, a)
                b = fma(splat(peek(weights, j["weights"] + unit)), delta, b)
                c = fma(splat(peek(weights, k["weights"] + unit)), delta, c)
                d = fma(splat(peek(weights, m["weights"] + unit)), delta, d)
            _add(adjoints, at + i["offset"], a)
            _add(adjoints, at + j["offset"], b)
            _add(adjoints, at + k["offset"], c)
            _add(adjoints, at + m["offset"], d)


@inlined
def _four(records: Records, index: int) -> tuple[Any, Any, Any, Any]:
    return (
        records[np.uint64(index)], records[np.uint64(index + 1)],
        records[np.uint64(index + 2)], records[np.uint64(index + 3)],
    )  # fmt: skip


@inlined
def _plus_four(sums: Any, scalars: Floats, first: int, lanes: Lanes) -> Four:
    """Each sum gains the next of the scalars times the lanes."""
    return (
        fma(splat(peek(scalars, first)), lanes, sums[0]),
        fma(splat(peek(scalars, first + 1)), lanes, sums[1]),
        fma(splat(peek(scalars, first + 2)), lanes, sums[2]),
        fma(splat(peek(scalars, first + 3)), lanes, sums[3]),
    )


@inlined
def _sum_steps(program: Program, tape: Floats, now: int, steps: int, window: Window) -> None:
    """Σ signal · δ, four columns at a time. What runs over is mended by the next four."""
    adjoints, width = window.adjoints, program.width
    for index in range(len(window.factors)):
        factors = window.factors[np.uint64(index)]
        signal, at = now + factors["signal"], (program.memory * width + factors["delta"]) * LANES
        a = b = c = d = splat(0.0)
        end = signal + steps * width
        if factors["shares_delta"]:
            while signal < end:
                a, b, c, d = _plus_four((a, b, c, d), tape, signal, load(adjoints, at))
                signal, at = signal + width, at + width * LANES
        while signal < end:
            shared = splat(peek(tape, signal))
            a = fma(shared, load(adjoints, at), a)
            b = fma(shared, load(adjoints, at + LANES), b)
            c = fma(shared, load(adjoints, at + 2 * LANES), c)
            d = fma(shared, load(adjoints, at + 3 * LANES), d)
            signal, at = signal + width, at + width * LANES
        place = factors["column"] * LANES
        store(window.sums, place, a)
        store(window.sums, place + LANES, b)
        store(window.sums, place + 2 * LANES, c)
        store(window.sums, place + 3 * LANES, d)


@inlined
def _add_entries(window: Window) -> None:
    """Adds Σ A · S to the sums, and turns them into the seeds' rows."""
    for column in range(0, window.stride, LANES):
        sums, term = load_eight(window.sums, column * LANES, LANES), 0
        low, high = sums[:4], sums[4:]
        while term < len(window.entries):
            gains, place = load(window.gains, term * LANES), window.places[np.uint64(term)] + column
            low = _plus_four(low, window.rows, place, gains)
            high = _plus_four(high, window.rows, place + 4, gains)
            term += 1
        store_transposed(window.rows, column, window.seeds, low + high)


@inlined
def _write_seeds(
    program: Program,
    weights: Floats,
    scratch: Scratch,
    now: int,
    steps: int,
    window: Window,
    seeds: int,
) -> None:
    """Writes the rows of the seeds in the lanes, which lie within `steps`, and clears the lanes."""
    adjoints, width, first = window.adjoints, program.width, program.memory * program.width
    for row in range((steps - 1) * width, -1, -width):
        _backward(program, weights, scratch.adjoints, now + row, window, first + row)
    for term in range(len(window.entries)):
        place = (first + window.entries[np.uint64(term)]["offset"]) * LANES
        store(window.gains, term * LANES, load(adjoints, place))
        store(adjoints, place, splat(0.0))
    for seed in range(seeds, LANES):
        window.seeds[np.uint64(seed)] = len(window.rows) - window.stride - LANES
    _sum_steps(program, scratch.tape, now, steps, window)
    _add_entries(window)
    for number in range(len(program.layers)):
        layer = program.layers[np.uint64(number)]
        for unit in range(layer["column"], layer["column"] + layer["units"]):
            for step in range(steps):
                store(adjoints, (first + step * width + unit) * LANES, splat(0.0))


@inlined
def advance(
    program: Program, weights: Floats, scratch: Scratch, now: int, steps: int, window: Window
) -> None:
    """Carries S over the steps on the tape from `now`. Their slopes go to `scratch.adjoints`."""
    width, roots = program.width, len(program.roots)
    for number in range(len(program.layers)):
        layer = program.layers[np.uint64(number)]
        for unit in range(0, layer["units"] if layer["activation"] != LINEAR else 0, LANES):
            for step in range(steps):
                row = now + step * width
                store(
                    scratch.adjoints,
                    row + layer["column"] + unit,
                    slopes_of(layer, scratch.tape, row, unit),
                )
    for term in range(len(window.entries)):
        entry = window.entries[np.uint64(term)]
        window.places[np.uint64(term)] = place_of(window, entry["root"], entry["lag"])
    for root in range(roots):
        ring = window.rings[np.uint64(root)]
        ring["next"] += steps if root < program.outputs else min(ring["depth"], steps)
        ring["next"] -= ring["length"] if ring["next"] >= ring["length"] else 0
    seeds = 0
    for step in range(steps):
        for root in range(roots):
            if root >= program.outputs and steps - step > window.rings[np.uint64(root)]["depth"]:
                continue
            place = (program.memory + step) * width + program.roots[np.uint64(root)]
            _add(window.adjoints, place, only(1.0, seeds))
            window.seeds[np.uint64(seeds)] = place_of(window, root, steps - step)
            seeds += 1
            if seeds == LANES or (step == steps - 1 and root == roots - 1):
                _write_seeds(program, weights, scratch, now, step + 1, window, seeds)
                seeds = 0
