"""A static network's JᵀJ from the pair products of `kernels.products`."""

import operator
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.compiled.lanes import LANES
from netfit_engine.dynamics.passes import GraphPasses
from netfit_engine.dynamics.rollout import chunks
from netfit_engine.dynamics.workspace import workspace
from netfit_engine.graph import Graph
from netfit_engine.kernels.gram import beats_blas
from netfit_engine.kernels.products import multiply_pairs, write_signals
from netfit_engine.kernels.program import Program, Records, program_of, whole_vectors
from netfit_engine.kernels.segments import new_scratch
from netfit_engine.optimizers.curvature import Dense
from netfit_engine.optimizers.interface import Precision, Quadratic

_CHUNK_VALUES = 2**20
_MOST_CHUNK_VALUES = 2**23
_SEGMENT_ROWS = 64
_COLUMN_COST, _PAIR_COST, _ENTRY_COST, _GRADIENTS_COST = 100, 30, 300, 60
"""In BLAS's flops: writing and packing a value of J, and a pair's; putting an entry of JᵀJ in its
place; and for each weight, the further gradients that a step takes with no J at hand."""
_OWN_PRODUCT_SHARE = 0.75
_NO_SHIFTS = np.empty(0, np.int64)


class _Side(NamedTuple):
    """One layer's rows among the signals, and its weights."""

    units: range
    taps: range
    weights: slice


class _Pairs(NamedTuple):
    firsts: Ints
    seconds: Ints
    shifts: Ints


def _places_on_tape(program: Program) -> tuple[Ints, Ints]:
    """Of the signals that the links read, and of the units."""
    taps = [offset + n for offset, sources, *_ in program.links.tolist() for n in range(sources)]
    units = [column + n for column, count, *_ in program.layers.tolist() for n in range(count)]
    return np.array(taps, np.int64), np.array(units, np.int64)


def _layer_pairs(graph: Graph) -> Iterator[tuple[_Side, _Side]]:
    program, sides = program_of(graph), []
    tap, unit = 0, int(program.links["units"].sum())
    for layer, bias in zip(program.layers, graph.bias_spans, strict=True):
        units, weights = int(layer["units"]), slice(int(layer["weights"]), bias.stop)
        if taps := (weights.stop - weights.start) // units:
            sides.append(_Side(range(unit, unit + units), range(tap, tap + taps), weights))
        tap, unit = tap + taps, unit + units
    return combinations_with_replacement(sides, 2)


def _is_plain(graph: Graph, a: _Side, b: _Side) -> bool:
    """A lone unit's columns of J are fewer than the pairs of its taps."""
    return a == b and len(a.units) == graph.outputs == 1


def _pair_count(first: range, second: range) -> int:
    return len(first) * (len(first) + 1) // 2 if first == second else len(first) * len(second)


def _paired(first: range, second: range, shifts: Ints) -> tuple[_Pairs, Ints]:
    """The distinct pairs, and which of them each (i, j) is."""
    shape = len(first), len(second)
    i, j = np.triu_indices(len(first)) if first == second else np.indices(shape).reshape(2, -1)
    numbers = np.empty(shape, np.int64)
    if first == second:
        numbers[j, i] = np.arange(len(i))
    numbers[i, j] = np.arange(len(i))
    return _Pairs(first.start + i, second.start + j, shifts), numbers


def is_worthwhile(graph: Graph, rows: int) -> bool:
    """Whether this form needs less work than the plain product."""
    weights = graph.weight_count
    plain: float = graph.outputs * weights * (weights + _COLUMN_COST)
    plain *= _OWN_PRODUCT_SHARE if beats_blas(weights + 1) else 1.0
    structured = weights * (_GRADIENTS_COST + _ENTRY_COST * weights / rows)
    for a, b in _layer_pairs(graph):
        deltas, taps = _pair_count(a.units, b.units), _pair_count(a.taps, b.taps)
        values = len(a.taps) if _is_plain(graph, a, b) else deltas + taps
        structured += 2 * deltas * taps + _PAIR_COST * values
    return structured < plain


class StructuredGram:
    def __init__(self, loss: GraphPasses) -> None:
        self._loss, graph = loss, loss.graph
        self._taps, self._units = _places_on_tape(loss.program)
        self._signals = len(self._taps) + graph.outputs * len(self._units)
        self._products: list[tuple[_Pairs, ...]] = []
        self._places = np.empty((loss.size, loss.size), np.intp)
        place, other_outputs = 0, len(self._units) * np.arange(1, graph.outputs)
        for a, b in _layer_pairs(graph):
            if _is_plain(graph, a, b):
                self._products.append((_paired(a.units, a.taps, _NO_SHIFTS)[0],))
                block = np.arange(len(a.taps) ** 2).reshape(len(a.taps), -1)
            else:
                deltas, by_unit = _paired(a.units, b.units, other_outputs)
                taps, by_tap = _paired(a.taps, b.taps, _NO_SHIFTS)
                self._products.append((taps, deltas))
                block = len(deltas.firsts) * by_tap[:, None, :, None] + by_unit[:, None]
                block = block.reshape(len(a.taps) * len(a.units), -1)
            block += place
            self._places[a.weights, b.weights], self._places[b.weights, a.weights] = block, block.T
            place = int(block.max()) + 1
        counts = (sum(len(pairs.firsts) for pairs in product) for product in self._products)
        self._height = self._signals + max(counts)
        least = min(256, _MOST_CHUNK_VALUES // self._height + 1)
        rows_each = min(max(_CHUNK_VALUES // self._height, least), -(-loss.steps // 2))
        segments = loss.rollout.segments(min(loss.longest, _SEGMENT_ROWS, least))
        self._chunks = chunks(segments, rows_each)

    def __call__(self, point: Floats, cores: Cores, precision: Precision) -> Quadratic:
        unpacked, total = self._loss.unpack(point), list[Any]()

        def add(parts: tuple[Any, ...]) -> None:
            total[:] = map(operator.iadd, total, parts) if total else parts

        cores.each(
            self._chunks, partial(self._of_chunk, unpacked, precision), add, len(self._chunks)
        )
        value, gradient, products = total
        return Quadratic(value, gradient, Dense(products.take(self._places, mode="clip")))

    def _of_chunk(
        self, unpacked: tuple[Floats, Floats], precision: Precision, segments: Records
    ) -> tuple[float, Floats, Floats]:
        loss, (weights, initial) = self._loss, unpacked
        rows = int(segments["stop"][-1] - segments["start"][0])
        # Rows that lie a power of two apart would crowd each other out of the cache.
        room = workspace((self._height, whole_vectors(rows) | LANES), precision)
        scratch, gradient = new_scratch(loss.program, _SEGMENT_ROWS), np.zeros(loss.size + LANES)
        arguments = (loss.program, weights, loss.rows, segments, initial, scratch)
        value, scored = write_signals(*arguments, self._taps, self._units, room, gradient)
        products = []
        for product in self._products:
            factors, start = [], self._signals
            for pairs in product:
                out = room[start : start + len(pairs.firsts)]
                multiply_pairs(room, *pairs, scored, out)
                factors.append(out[:, :scored])
                start += len(out)
            products.append((factors[0] @ factors[-1].T).ravel())
        return value, gradient[: loss.size], np.concatenate(products)
