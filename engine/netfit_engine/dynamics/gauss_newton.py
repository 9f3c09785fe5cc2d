"""A loss's gradient and Gauss-Newton matrix JᵀJ, summed over chunks of the Jacobian."""

from functools import cached_property, partial
from itertools import accumulate, pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.loss import NO_OUTPUTS, RowFilter
from netfit_engine.dynamics.passes import GraphPasses
from netfit_engine.dynamics.rollout import chunks
from netfit_engine.dynamics.structured import StructuredGram, is_worthwhile
from netfit_engine.dynamics.workspace import workspace
from netfit_engine.kernels.gram import gram_of
from netfit_engine.kernels.jacobian import pull_back, write_jacobian
from netfit_engine.kernels.program import Records, whole_vectors
from netfit_engine.kernels.segments import CARRY_ON, Scratch, new_scratch
from netfit_engine.kernels.sensitivities import Window, new_window
from netfit_engine.optimizers.curvature import MOST_KEPT_VALUES, Arrow, Dense, Dual, suits_dual
from netfit_engine.optimizers.interface import Precision, Quadratic

_LEAST_CHUNK_VALUES = 2**16
_CHUNK_VALUES = 2**19
_SEGMENT_ROWS = 64


class _Block(NamedTuple):
    """A chunk's rows of the Jacobian, then the residuals as a column, then padding."""

    segments: Records
    loss: float
    rows: Floats
    ends: Ints
    gradient: Floats
    """Only where the rows are rounded."""


class GaussNewton:
    """With `states_only`, the weights are held fixed and the result covers the initial states."""

    def __init__(self, loss: GraphPasses, *, states_only: bool = False) -> None:
        self.loss, graph = loss, loss.graph
        self._weights = 0 if states_only else graph.weight_count
        self._states = graph.state_size if loss.learned_states else 0
        self._columns = self._weights + self._states + 1
        self._stride = whole_vectors(self._columns)
        residuals = np.count_nonzero(loss.rows.weights) * graph.outputs
        self.is_dual = suits_dual(self._weights, int(residuals), has_states=self._states > 0)
        self._longest = min(max(_SEGMENT_ROWS, graph.memory), loss.longest)
        self._spare: list[tuple[Scratch, Window]] = []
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
        # The first chunk is written, and the last one multiplied, while other threads wait.
        parts = max(2 * -(-values // (2 * _CHUNK_VALUES)), 4)
        parts = min(parts, 2 * (values // (2 * _LEAST_CHUNK_VALUES))) or 1
        # A product of fewer rows would be bound by memory.
        least = min(2 * self._columns, 2048, -(-self.loss.steps // 2) * self.loss.graph.outputs)
        rows = max(-(-self.loss.steps // parts), -(-least // self.loss.graph.outputs))
        return chunks(self._segments, rows)

    @cached_property
    def _spans(self) -> list[slice]:
        """Each chunk's room in the whole Jacobian."""
        rows = [int(np.sum(chunk["stop"] - chunk["start"])) for chunk in self._chunks]
        ends = [end * self.loss.graph.outputs for end in accumulate(rows, initial=0)]
        return list(map(slice, ends, ends[1:]))

    def __call__(
        self,
        point: Floats,
        cores: Cores,
        precision: type[Any] = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        """`precision` applies to JᵀJ alone, never to the value or gradient. It must be float64 with
        learned states, and with `row_filter`, which is for a dynamic network."""
        if self._structured:
            return self._structured(point, cores, precision)
        if self.is_dual:
            out = workspace((self._spans[-1].stop, self._stride), np.float64)
            whole = self._block(
                self.loss.unpack(point), self._segments, self._fresh(), out, row_filter
            )
            rows = (
                self._by_sequence(whole) if self._states else whole.rows[:, : self._columns].copy()
            )
            return Quadratic(whole.loss, rows[:, -1] @ rows[:, :-1], Dual(rows[:, :-1]))
        return self._summed(point, cores, precision, row_filter)

    def _by_sequence(self, whole: _Block) -> Floats:
        """The Jacobian, with columns of its own for each sequence's initial state."""
        weights, states, jacobian = self._weights, self._states, whole.rows[:, : self._columns]
        rows = np.zeros((len(jacobian), self.loss.size + 1))
        rows[:, :weights], rows[:, -1] = jacobian[:, :weights], jacobian[:, -1]
        sequences = np.maximum.accumulate(whole.segments["sequence"])
        own = np.repeat(sequences, np.diff(whole.ends, prepend=0))[:, None] * states
        np.put_along_axis(rows, weights + own + np.arange(states), jacobian[:, weights:-1], axis=1)
        return rows

    def _fresh(self) -> tuple[Scratch, Window]:
        scratch = new_scratch(self.loss.program, self._longest)
        return scratch, new_window(self.loss.graph, self._weights, self._columns)

    def _borrowed(self) -> tuple[Scratch, Window]:
        """A sequence's start sets all of it that is read."""
        try:
            return self._spare.pop()
        except IndexError:
            return self._fresh()

    def _block(
        self,
        unpacked: tuple[Floats, Floats],
        segments: Records,
        memory: tuple[Scratch, Window],
        out: Floats,
        row_filter: RowFilter | None,
    ) -> _Block:
        loss, (weights, initial) = self.loss, unpacked
        ends = np.empty(len(segments), np.int64)
        gradient = np.zeros(self._stride if out.dtype == np.float32 else 0)
        arguments = (loss.program, weights, loss.rows, segments, initial, *memory)
        value = write_jacobian(*arguments, self._weights, out, ends, gradient)
        rows = out[: ends[-1]]
        if row_filter:
            row_filter(rows)
        return _Block(segments, value, rows, ends, gradient)

    def _summed(
        self, point: Floats, cores: Cores, precision: Precision, row_filter: RowFilter | None
    ) -> Quadratic:
        loss, weights, states, unpacked = (
            self.loss,
            self._weights,
            self._states,
            self.loss.unpack(point),
        )
        by_state = np.zeros((loss.learned_states, states, self._columns))
        shape = (self._spans[-1].stop, self._stride)
        keeps = (
            loss.likelihood.has_fixed_factor and not row_filter and prod(shape) < MOST_KEPT_VALUES
        )
        whole = workspace(shape, precision) if keeps else None
        gram: Any = None
        gradient, sequence, blocks = np.zeros(weights), 0, list[_Block]()

        def written(number: int, memory: tuple[Scratch, Window]) -> _Block:
            span = self._spans[number]
            if whole is None:
                out = workspace((span.stop - span.start, self._stride), precision)
            else:
                out = whole[span]
            return self._block(unpacked, self._chunks[number], memory, out, row_filter)

        def multiply(block: _Block) -> tuple[_Block, Floats]:
            return block, gram_of(block.rows, self._columns)

        def add(result: tuple[_Block, Floats]) -> None:
            nonlocal gram, gradient, sequence
            block, product = result
            blocks.append(block if keeps else block._replace(rows=NO_OUTPUTS))
            gradient += (block.gradient if len(block.gradient) else product[-1])[:weights]
            if states:
                sequence = self._add_state_rows(block, product, by_state, sequence)
            gram = product if gram is None else np.add(gram, product, out=gram)

        # Time steps must be run in order, so only their products are spread over the threads.
        numbers = range(len(self._chunks))
        if loss.graph.memory:
            memory = self._borrowed()
            cores.each((written(n, memory) for n in numbers), multiply, add, len(numbers))
            self._spare.append(memory)
        else:
            cores.each(numbers, lambda n: multiply(written(n, self._fresh())), add, len(numbers))
        value, shared = sum(block.loss for block in blocks), gram[:weights, :weights]
        slope_at = partial(self._pulled_back, blocks) if keeps else None
        if not states:
            return Quadratic(value, gradient, Dense(shared), slope_at)
        curvature = Arrow(shared, by_state[..., :weights], by_state[..., weights:-1])
        return Quadratic(value, np.append(gradient, by_state[..., -1]), curvature, slope_at)

    def _pulled_back(self, blocks: list[_Block], outputs: Floats) -> Floats:
        loss, weights, sequence = self.loss, self._weights, 0
        if outputs.shape != loss.rows.targets.shape:
            raise ValueError("the outputs do not fit the rows")
        sums = np.zeros((len(loss.rollout.sequences), self._stride))
        room = np.empty((2, loss.graph.outputs))
        for block in blocks:
            sequence = pull_back(
                loss.rows, block.segments, block.rows, outputs, room, sums, sequence
            )
        if len(sums) == 1:
            return sums[0, : self._columns - 1]
        return np.append(sums[:, :weights].sum(axis=0), sums[:, weights : self._columns - 1])

    def _add_state_rows(self, block: _Block, product: Floats, total: Floats, sequence: int) -> int:
        """Sequences share the state's columns of J, so their rows of JᵀJ are summed apart.
        Takes and returns the sequence that is under way."""
        own, numbers = slice(self._weights, -1), block.segments["sequence"]
        firsts = (numbers[1:] != CARRY_ON).nonzero()[0]
        sequence = max(sequence, int(numbers[0]))
        if not len(firsts):
            total[sequence] += product[own]
            return sequence
        bounds = pairwise([0, *block.ends[firsts].tolist(), len(block.rows)])
        for number, (start, stop) in enumerate(bounds, sequence):
            rows = block.rows[start:stop, : self._columns]
            total[number] += rows[:, own].T @ rows
        return sequence + len(firsts)
