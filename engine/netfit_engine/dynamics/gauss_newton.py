"""A loss's gradient and Gauss-Newton matrix JᵀJ, summed over chunks of the Jacobian."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.loss import RowFilter
from netfit_engine.dynamics.passes import GraphPasses
from netfit_engine.dynamics.rollout import chunks
from netfit_engine.dynamics.structured import StructuredGram, is_worthwhile
from netfit_engine.dynamics.workspace import workspace
from netfit_engine.kernels.jacobian import Ring, new_ring, write_jacobian
from netfit_engine.kernels.program import Records
from netfit_engine.kernels.segments import CARRY_ON, Scratch, new_scratch
from netfit_engine.optimizers.curvature import Arrow, Dense, Dual, suits_dual
from netfit_engine.optimizers.interface import Quadratic

_LEAST_CHUNK_VALUES = 2**16
_CHUNK_VALUES = 2**19
_SEGMENT_ROWS = 64


class _Block(NamedTuple):
    """A chunk's rows of the Jacobian, with the residuals as a last column."""

    segments: Records
    loss: float
    jacobian: Floats
    ends: Ints


class GaussNewton:
    """With `states_only`, the weights are held fixed and the result covers the initial states."""

    def __init__(self, loss: GraphPasses, *, states_only: bool = False) -> None:
        self.loss, graph = loss, loss.graph
        self._weights = 0 if states_only else graph.weight_count
        self._states = graph.state_size if loss.learned_states else 0
        self._columns = self._weights + self._states + 1
        residuals = np.count_nonzero(loss.rows.weights) * graph.outputs
        self.is_dual = suits_dual(self._weights, int(residuals), has_states=self._states > 0)
        self._longest = min(max(_SEGMENT_ROWS, graph.memory), loss.longest)
        self._structured = None
        if not (graph.memory or self.is_dual) and is_worthwhile(graph, loss.steps):
            self._structured = StructuredGram(loss)

    @cached_property
    def _segments(self) -> Records:
        return self.loss.rollout.segments(self._longest)

    @cached_property
    def _chunks(self) -> list[Records]:
        """Fixed by the problem's shape, so that the sum does not depend on the threads."""
        values = self.loss.steps * self.loss.graph.outputs * self._columns
        parts = 2 * -(-values // (2 * _CHUNK_VALUES)) if values > 2 * _LEAST_CHUNK_VALUES else 1
        # A product of fewer rows would be bound by memory.
        least = min(2 * self._columns, 2048, -(-self.loss.steps // 2) * self.loss.graph.outputs)
        rows = max(-(-self.loss.steps // parts), -(-least // self.loss.graph.outputs))
        return chunks(self._segments, rows)

    def __call__(
        self,
        point: Floats,
        cores: Cores,
        precision: type[Any] = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        """`precision` applies to a static network's JᵀJ alone, never to the value or gradient,
        and `row_filter` to a dynamic network."""
        if self._structured:
            value, gradient = self.loss.gradient(point, cores)
            return Quadratic(value, gradient, Dense(self._structured(point, cores, precision)))
        if self.is_dual:
            whole = self._block(point, self._segments, *self._fresh(), row_filter)
            rows = self._by_sequence(whole) if self._states else whole.jacobian.copy()
            return Quadratic(whole.loss, rows[:, -1] @ rows[:, :-1], Dual(rows[:, :-1]))
        return self._summed(point, cores, precision, row_filter)

    def _by_sequence(self, whole: _Block) -> Floats:
        """The Jacobian, with columns of its own for each sequence's initial state."""
        weights, states, jacobian = self._weights, self._states, whole.jacobian
        rows = np.zeros((len(jacobian), self.loss.size + 1))
        rows[:, :weights], rows[:, -1] = jacobian[:, :weights], jacobian[:, -1]
        sequences = np.maximum.accumulate(whole.segments["sequence"])
        own = np.repeat(sequences, np.diff(whole.ends, prepend=0))[:, None] * states
        np.put_along_axis(rows, weights + own + np.arange(states), jacobian[:, weights:-1], axis=1)
        return rows

    def _fresh(self) -> tuple[Scratch, Ring]:
        program = self.loss.program
        return new_scratch(program, self._longest), new_ring(program, self._columns)

    def _block(
        self,
        point: Floats,
        segments: Records,
        scratch: Scratch,
        ring: Ring,
        row_filter: RowFilter | None = None,
    ) -> _Block:
        loss = self.loss
        steps = int(segments["stop"][-1] - segments["start"][0])
        out = workspace((steps * loss.graph.outputs, ring.stride), np.float64)
        ends = np.empty(len(segments), np.int64)
        weights, initial = loss.unpack(point)
        arguments = (loss.program, weights, loss.rows, segments, initial, scratch)
        value = write_jacobian(*arguments, ring, self._weights, out, ends)
        if row_filter:
            row_filter(out[: ends[-1]])
        return _Block(segments, value, out[: ends[-1], : self._columns], ends)

    def _blocks(self, point: Floats, row_filter: RowFilter | None) -> Iterator[_Block]:
        memory = self._fresh()
        return (self._block(point, segments, *memory, row_filter) for segments in self._chunks)

    def _summed(
        self, point: Floats, cores: Cores, precision: type[Any], row_filter: RowFilter | None
    ) -> Quadratic:
        weights, states = self._weights, self._states
        by_state = np.zeros((self.loss.learned_states, states, self._columns))
        gram: Any = None
        value, gradient, sequence = 0.0, np.zeros(weights), 0

        def multiply(block: _Block) -> tuple[_Block, Floats, Floats]:
            if precision is np.float64:
                product = block.jacobian.T @ block.jacobian
                return block, product, product[-1, :weights]
            rounded = workspace((len(block.jacobian), self._columns), precision)
            rounded[:] = block.jacobian
            return block, rounded.T @ rounded, (block.jacobian[:, -1] @ block.jacobian)[:weights]

        def from_rows(segments: Records) -> tuple[_Block, Floats, Floats]:
            return multiply(self._block(point, segments, *self._fresh()))

        def add(result: tuple[_Block, Floats, Floats]) -> None:
            nonlocal gram, value, gradient, sequence
            block, product, slope = result
            value, gradient = value + block.loss, gradient + slope
            gram = product if gram is None else np.add(gram, product, out=gram)
            if states:
                sequence = self._add_state_rows(block, product, by_state, sequence)

        # Time steps must be run in order, so only their products are spread over the threads.
        if self.loss.graph.memory:
            cores.each(self._blocks(point, row_filter), multiply, add, len(self._chunks))
        else:
            cores.each(self._chunks, from_rows, add, len(self._chunks))
        if not states:
            return Quadratic(value, gradient, Dense(gram[:weights, :weights]))
        cross, blocks, slopes = np.split(by_state, [weights, weights + states], axis=2)
        curvature = Arrow(gram[:weights, :weights], cross, blocks)
        return Quadratic(value, np.concatenate([gradient, slopes.ravel()]), curvature)

    def _add_state_rows(self, block: _Block, product: Floats, total: Floats, sequence: int) -> int:
        """Sequences share the state's columns of J, so their rows of JᵀJ are summed apart.
        Takes and returns the sequence that is under way."""
        own = slice(self._weights, -1)
        firsts = np.flatnonzero(block.segments["sequence"] != CARRY_ON)
        if not len(firsts):
            total[sequence] += product[own]
            return sequence
        parts = np.split(block.jacobian, np.append(0, block.ends)[firsts])
        numbers = [sequence, *block.segments["sequence"][firsts].tolist()]
        for number, rows in zip(numbers, parts, strict=True):
            total[number] += rows[:, own].T @ rows
        return int(numbers[-1])
