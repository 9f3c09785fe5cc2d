"""Derivatives with respect to the weights, from the signals and δ on the tapes.

Vectors of signal × δ come in the order of the weights, and are padded with zeros. Unless the
program is spaced, a store runs over into the next weights' places, which the next store then mends.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from netfit_engine.base.arrays import Floats
from netfit_engine.compiled.compiling import inlined
from netfit_engine.compiled.lanes import LANES, Lanes, fma, load, peek, splat, store
from netfit_engine.kernels.program import Program


def each_derivative(take: Callable[..., None]) -> Callable[..., None]:
    """A part that calls `take(out, place, derivatives)` for each vector of one step's weights."""

    @inlined
    def of_step(program: Program, tape: Floats, now: int, adjoints: Floats, out: Any) -> None:
        """The step's δ lie in the first row of `adjoints`."""
        for number in range(len(program.layers)):
            layer = program.layers[np.uint64(number)]
            units, deltas, index = layer["units"], layer["column"], layer["first_term"]
            delta = splat(peek(adjoints, deltas)) if units == 1 else load(adjoints, deltas)
            while index < layer["end_term"]:
                term, unit = program.terms[np.uint64(index)], LANES
                source, place = now + term["offset"], term["weights"]
                signal = load(tape, source) if units == 1 else splat(peek(tape, source))
                take(out, place, signal * delta)
                while unit < units:
                    take(out, place + unit, signal * load(adjoints, deltas + unit))
                    unit += LANES
                index += 1

    return of_step


write_weight_derivatives = each_derivative(store)


@inlined
def _sum_over_steps(
    scalars: Floats, scalar: int, vectors: Floats, vector: int, steps: int, width: int
) -> Lanes:
    """Four steps at a time, so that no sum waits for the one before it."""
    a = b = c = d = splat(0.0)
    for _ in range(steps // 4):
        a = fma(splat(peek(scalars, scalar)), load(vectors, vector), a)
        b = fma(splat(peek(scalars, scalar + width)), load(vectors, vector + width), b)
        c = fma(splat(peek(scalars, scalar + 2 * width)), load(vectors, vector + 2 * width), c)
        d = fma(splat(peek(scalars, scalar + 3 * width)), load(vectors, vector + 3 * width), d)
        scalar, vector = scalar + 4 * width, vector + 4 * width
    for row in range(0, steps % 4 * width, width):
        a = fma(splat(peek(scalars, scalar + row)), load(vectors, vector + row), a)
    summed: Lanes = (a + b) + (c + d)
    return summed


@inlined
def write_summed_derivatives(
    program: Program, tape: Floats, adjoints: Floats, now: int, steps: int, out: Floats
) -> None:
    """Summed over some steps. Time is the inner loop, so the sums stay in registers."""
    width = program.width
    for number in range(len(program.layers)):
        layer = program.layers[number]
        deltas = now + layer["column"]
        for index in range(layer["first_term"], layer["end_term"]):
            signal, place = now + program.terms[index]["offset"], program.terms[index]["weights"]
            if layer["units"] == 1:
                store(out, place, _sum_over_steps(adjoints, deltas, tape, signal, steps, width))
                continue
            for unit in range(0, layer["units"], LANES):
                summed = _sum_over_steps(tape, signal, adjoints, deltas + unit, steps, width)
                store(out, place + unit, summed)
