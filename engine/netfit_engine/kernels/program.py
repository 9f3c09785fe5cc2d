"""A graph as the tables that kernels walk.

Kernels keep signals on a flat *tape* with one row for each step, after `memory` rows of the past.
A row holds a constant 1, the input and each layer, each padded with zeros to whole vectors. So
every delayed signal lies at a fixed offset from the current row, and a bias is one more link.
After those come the weighted sums of each layer whose slope needs them.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from netfit_engine.activations.registry import ACTIVATIONS
from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.compiled.lanes import LANES
from netfit_engine.graph import INPUT, Graph, Layer
from netfit_engine.kernels.activations import CODES

Records = NDArray[Any]

FROM_LAYER, FROM_INPUT, FROM_CONSTANT = range(3)
INPUT_COLUMN = LANES


def record_type(*fields: str) -> np.dtype[Any]:
    return np.dtype([(field, np.int64) for field in fields], align=True)


_LAYER = record_type(
    "column", "units", "activation", "sums", "first_link", "end_link",
    "first_term", "end_term", "weights", "pitch",
)  # fmt: skip
_LINK = record_type("offset", "units", "weights", "origin")
_TERM = record_type("offset", "weights")
_SLOT = record_type("offset", "root", "lag")


class Program(NamedTuple):
    layers: Records
    links: Records
    """In the order of their weights."""
    terms: Records
    """Of each layer's sums, in the same order: a signal and its weights to all units or, in a
    layer of one unit, a vector of signals and their weights."""
    reads: Records
    """Each layer's terms with the newest signals last, so that the others need not wait."""
    slots: Records
    """For each entry of the state: its offset on the tape, its root (or −1) and its lag."""
    feeds: Records
    """The slots that hold a layer's past and that some link reads."""
    roots: Ints
    """The columns whose derivatives are carried: the outputs, then other delayed units."""
    width: int
    memory: int
    outputs: int
    weight_count: int


def whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


def padded(weights: Floats) -> Floats:
    result = np.zeros(len(weights) + 2 * LANES)
    result[: len(weights)] = weights
    return result


def aligned_zeros(count: int) -> Floats:
    """A vector that straddles two cache lines costs two accesses."""
    room = np.zeros(count + LANES)
    return room[-room.ctypes.data // room.itemsize % LANES :][:count]


def tape_size(program: Program, steps: int) -> int:
    return (program.memory + steps) * program.width


def new_tape(program: Program, steps: int) -> Floats:
    return np.zeros(tape_size(program, steps))


def _terms(links: Sequence[tuple[int, ...]], units: int, pitch: int) -> list[tuple[int, int]]:
    return [
        (offset + source, weights + source * pitch)
        for offset, sources, weights, _ in links
        for source in range(0, sources, LANES if units == 1 else 1)
    ]


def weight_places(program: Program) -> Ints:
    """Where each of the graph's weights lies among the program's."""
    places = [np.empty(0, np.int64)]
    for layer in program.layers:
        for _, sources, first, _ in program.links[layer["first_link"] : layer["end_link"]]:
            rows = first + layer["pitch"] * np.arange(sources)
            places.append(np.add.outer(rows, np.arange(layer["units"])).ravel())
    return np.concatenate(places)


@lru_cache(maxsize=512)
def program_of(graph: Graph, *, spaced: bool = False) -> Program:
    """With `spaced`, zeros pad the weights so that each vector of them starts on a multiple of its
    size. That pays where they are written at every row."""
    columns, width = {}, INPUT_COLUMN
    for source in graph.sources:
        columns[source] = width
        width += whole_vectors(graph.size(source))
    sums = dict(columns)
    for target, layer in enumerate(graph.layers):
        if ACTIVATIONS[layer.activation].slope_reads_sum:
            sums[target] = width
            width += whole_vectors(layer.size)

    layers: list[tuple[int, ...]] = []
    links: list[tuple[int, ...]] = []
    terms: list[tuple[int, int]] = []
    reads: list[tuple[int, int]] = []
    weight_count = 0
    for target, layer in enumerate(graph.layers):
        sources = [
            (columns[link.source] - link.delay * width, graph.size(link.source),
             FROM_INPUT if link.source == INPUT else FROM_LAYER)
            for link in graph.links
            if link.target == target
        ]  # fmt: skip
        if layer.bias:
            sources.append((0, 1, FROM_CONSTANT))
        pitch = whole_vectors(layer.size) if spaced and layer.size > 1 else layer.size
        own, first_weight = [], weight_count
        for offset, count, origin in sources:
            own.append((offset, count, weight_count, origin))
            weight_count += whole_vectors(count * pitch) if spaced else count * pitch
        own_terms = _terms(own, layer.size, pitch)
        shape = (columns[target], layer.size, CODES[layer.activation], sums[target])
        spans = (len(links), len(links) + len(own), len(terms), len(terms) + len(own_terms))
        layers.append((*shape, *spans, first_weight, pitch))
        links += own
        terms += own_terms
        newest_last = sorted(own, key=lambda link: (link[3] == FROM_LAYER, link[0]))
        reads += _terms(newest_last, layer.size, pitch)

    delayed = [source for source in range(graph.output_layer) if graph.lags[source]]
    roots = [
        columns[source] + unit
        for source in (graph.output_layer, *delayed)
        for unit in range(graph.size(source))
    ]
    root_of = {column: root for root, column in enumerate(roots)}
    read = {(link.source, link.delay) for link in graph.links if link.source != INPUT}
    slots, feeds = [], []
    for source in graph.sources:
        for lag in range(1, graph.lags[source] + 1):
            for column in range(columns[source], columns[source] + graph.size(source)):
                slots.append((column - lag * width, root_of.get(column, -1), lag))
                if (source, lag) in read:
                    feeds.append(slots[-1])
    return Program(
        np.array(layers, _LAYER),
        np.array(links, _LINK),
        np.array(terms, _TERM),
        np.array(reads, _TERM),
        np.array(slots, _SLOT),
        np.array(feeds, _SLOT),
        np.array(roots, np.int64),
        width,
        graph.memory,
        graph.outputs,
        weight_count,
    )


PROGRAM = numba.typeof(program_of(Graph(1, (Layer(1, "linear"),), ())))
