"""A static network's JᵀJ from the pair products of `kernels.products`."""

from collections.abc import Iterator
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
from netfit_engine.kernels.products import PAIRING, write_products
from netfit_engine.kernels.program import Records, program_of
from netfit_engine.kernels.segments import new_scratch

_CHUNK_VALUES = 2**20
_MOST_CHUNK_VALUES = 2**23
_COST_OF_A_VALUE = 100
"""Writing one value and packing it for BLAS takes about as long as this many of its flops."""


class _Side(NamedTuple):
    """One layer: its δ on the tape, its taps among all taps, and its first weight."""

    column: int
    units: int
    tap: int
    taps: int
    weight: int


def _layer_pairs(graph: Graph) -> Iterator[tuple[_Side, _Side]]:
    sides = [
        _Side(column, units, first_tap, end_tap - first_tap, weight)
        for column, units, *_, first_tap, end_tap, weight in program_of(graph).layers.tolist()
        if end_tap > first_tap
    ]
    return combinations_with_replacement(sides, 2)


def _pair_counts(a: _Side, b: _Side) -> tuple[int, int]:
    if a == b:
        return a.units * (a.units + 1) // 2, a.taps * (a.taps + 1) // 2
    return a.units * b.units, a.taps * b.taps


def _pair_numbers(first: int, second: int, symmetric: bool) -> Ints:
    """Where the product of each (i, j) lies among those that the kernel writes."""
    i, j = np.ogrid[:first, :second]
    low, high = np.minimum(i, j), np.maximum(i, j)
    numbers: Ints = low * first - low * (low + 1) // 2 + high if symmetric else i * second + j
    return numbers


def is_worthwhile(graph: Graph, rows: int) -> bool:
    """Whether this form needs less work than the plain product."""
    weights = graph.weight_count
    plain = graph.outputs * weights * (weights + 2 * _COST_OF_A_VALUE)
    structured = _COST_OF_A_VALUE * weights * (1 + 3 * weights / rows)
    for pair in _layer_pairs(graph):
        deltas, taps = _pair_counts(*pair)
        structured += 2 * deltas * taps + _COST_OF_A_VALUE * (deltas + taps)
    return structured < plain


class StructuredGram:
    def __init__(self, loss: GraphPasses) -> None:
        self._loss = loss
        self._spans: list[tuple[slice, slice]] = []
        self._places = np.empty((loss.size, loss.size), np.intp)
        pairings, column, place = [], 0, 0
        for a, b in _layer_pairs(loss.graph):
            deltas, taps = _pair_counts(a, b)
            pairings += [
                (a.column, a.units, b.column, b.units, 0),
                (a.tap, a.taps, b.tap, b.taps, 1),
            ]
            middle, end = column + deltas, column + deltas + taps
            self._spans.append((slice(column, middle), slice(middle, end)))
            by_tap = place + deltas * _pair_numbers(a.taps, b.taps, a == b)
            by_unit = _pair_numbers(a.units, b.units, a == b)
            block = (by_tap[:, None, :, None] + by_unit[:, None]).reshape(a.taps * a.units, -1)
            rows = slice(a.weight, a.weight + block.shape[0])
            columns = slice(b.weight, b.weight + block.shape[1])
            self._places[rows, columns], self._places[columns, rows] = block, block.T
            column, place = end, place + deltas * taps
        self._pairings, self._width = np.array(pairings, PAIRING), column + LANES
        least = min(256, _MOST_CHUNK_VALUES // self._width + 1)
        rows_each = min(max(_CHUNK_VALUES // self._width, least), -(-loss.steps // 2))
        self._chunks = chunks(loss.rollout.segments(min(loss.longest, 64, least)), rows_each)

    def __call__(self, point: Floats, cores: Cores, precision: type[Any]) -> Floats:
        loss, program = self._loss, self._loss.program
        weights, initial = loss.unpack(point)
        total: Any = None

        def multiply(segments: Records) -> Floats:
            out = workspace((segments["stop"][-1] - segments["start"][0], self._width), precision)
            deltas = np.zeros(program.outputs * program.width + LANES)
            taps = np.zeros(program.layers["end_tap"][-1] + 2 * LANES)
            arguments = (program, weights, loss.rows, segments, initial, new_scratch(program, 64))
            rows = out[: write_products(*arguments, self._pairings, deltas, taps, out)]
            return np.concatenate([(rows[:, x].T @ rows[:, d]).ravel() for d, x in self._spans])

        def add(product: Floats) -> None:
            nonlocal total
            total = product if total is None else np.add(total, product, out=total)

        cores.each(self._chunks, multiply, add, len(self._chunks))
        matrix: Floats = total.take(self._places, mode="clip")
        return matrix
