"""A graph's passes over given rows: for its loss, its gradient and its online descent."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.compiled.lanes import LANES
from netfit_engine.dynamics.loss import NO_OUTPUTS, Loss
from netfit_engine.dynamics.rollout import Rollout, chunks
from netfit_engine.graph import Graph
from netfit_engine.kernels.gradient import Mover, descend, sum_gradient, sum_loss
from netfit_engine.kernels.program import (
    Program,
    Records,
    aligned_zeros,
    padded,
    program_of,
    weight_places,
)
from netfit_engine.kernels.segments import SEGMENT, Scratch, new_scratch
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.optimizers.interface import Descent

_TAPE_VALUES = 2**15
"""A tape and its adjoints stay in the core's own cache."""
_LONG_TAPE_VALUES = 2**20
"""A sequence that fits is run only once for a gradient."""
_ROW_WORK = 300
"""A row's fixed cost, counted in weights."""
_LEAST_WORK = 2_100_000
_MOST_WORK = 100_000_000
"""Rows × weights in a chunk: worth waking a thread for, yet short enough to cancel promptly."""


def finite(value: float) -> float:
    return value if math.isfinite(value) else math.inf


class _Cut:
    """A rollout's chunks of segments, and working memory for one of those segments."""

    def __init__(self, loss: "GraphPasses", longest: int) -> None:
        work = loss.weight_count + _ROW_WORK
        rows_each = max(min(_MOST_WORK, max(_LEAST_WORK, loss.steps * work // 4)) // work, 1)
        segments = loss.rollout.segments(longest)
        self.chunks = chunks(segments, rows_each, whole_sequences=loss.graph.memory > 0)
        self._program, self._longest, self._spare = loss.program, longest, list[Scratch]()

    def with_scratch(self, work: Callable[[Scratch], float]) -> float:
        """Lends working memory. Reusing it saves more time than a short pass takes."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = new_scratch(self._program, self._longest)
        result = work(scratch)
        if math.isfinite(result):  # an overflow leaves NaN in the padding
            self._spare.append(scratch)
        return result


class GraphPasses(Loss):
    def __init__(self, graph: Graph, rows: WeightedRows, rollout: Rollout) -> None:
        if (rows.inputs.shape[1], rows.targets.shape[1]) != (graph.inputs, graph.outputs):
            raise ValueError("the rows do not fit the graph")
        super().__init__(rows, rollout, graph.weight_count, graph.state_size)
        self.graph, self.program = graph, program_of(graph)
        self._updates: dict[int, Records] = {}
        self.longest = self._rows_in(_TAPE_VALUES)

    def _rows_in(self, tape_values: int) -> int:
        rows = max(tape_values // self.program.width, self.graph.memory, 1)
        return min(rows, max(map(len, self.rollout.sequences)))

    @cached_property
    def _short(self) -> _Cut:
        return _Cut(self, self.longest)

    @cached_property
    def _long(self) -> _Cut:
        return _Cut(self, self._rows_in(_LONG_TAPE_VALUES)) if self.graph.memory else self._short

    def unpack(self, point: Floats) -> tuple[Floats, Floats]:
        """The padded weights and the initial states, as kernels take them."""
        if point.shape != (self.size,):
            raise ValueError(f"expected {self.size} parameters, not {point.shape}")
        weights, states = point[: self.graph.weight_count], point[self.graph.weight_count :]
        return padded(weights), states.reshape(self.learned_states, self.graph.state_size)

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        (weights, initial), cut = self.unpack(point), self._short

        def of_chunk(chunk: Records) -> float:
            arguments = (self.program, weights, self.rows, chunk, initial)
            return cut.with_scratch(lambda scratch: sum_loss(*arguments, scratch, outputs))

        parts: list[float] = []
        cores.each(cut.chunks, of_chunk, parts.append, len(cut.chunks))
        return finite(sum(parts))

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        (weights, initial), cut = self.unpack(point), self._long
        total = np.zeros(self.size + 1)
        count = self.graph.weight_count
        by_state = total[count:-1].reshape(initial.shape)

        def of_chunk(chunk: Records) -> Floats:
            starts, part = np.zeros((len(chunk), initial.shape[1])), np.zeros(count + LANES)

            def work(scratch: Scratch) -> float:
                arguments = (self.program, weights, self.rows, chunk, initial, scratch)
                part[-1] = sum_gradient(*arguments, outputs, starts, part, by_state)
                return float(part.sum())

            cut.with_scratch(work)
            return part

        def add(part: Floats) -> None:
            total[:count] += part[:count]
            total[-1] += part[-1]

        cores.each(cut.chunks, of_chunk, add, len(cut.chunks))
        return finite(float(total[-1])), total[:-1]

    def _segments_between_updates(self, truncation: int) -> Records:
        """Static rows, or stretches of time steps."""
        if self.graph.memory:
            return self.rollout.segments(truncation)
        updates = np.zeros(np.count_nonzero(self.rows.weights), SEGMENT)
        updates["start"] = np.flatnonzero(self.rows.weights)
        updates["stop"] = updates["start"] + 1
        return updates

    @cached_property
    def _spaced(self) -> tuple[Program, Ints]:
        program = program_of(self.graph, spaced=True)
        return program, weight_places(program)

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        """Static rows are shuffled and time steps stay in order. Initial states do not change."""
        count, truncation = self.graph.weight_count, 1
        if self.graph.memory:
            truncation = min(descent.truncation, max(map(len, self.rollout.sequences)))
        if truncation not in self._updates:
            self._updates[truncation] = self._segments_between_updates(truncation)
        updates = self._updates[truncation]
        initial = point[count:].reshape(self.learned_states, self.graph.state_size)
        if not self.graph.memory:
            updates = updates.take(np.random.default_rng(descent.seed).permutation(len(updates)))
        program, places = self._spaced
        scratch, length = new_scratch(program, truncation), program.weight_count + LANES
        weights, gradient, remembered, decay = aligned_zeros(4 * length).reshape(4, length)
        weights[places], remembered[places] = point[:count], memory[:count]
        decay[places] = -penalties[:count] / self.steps
        rule = float(descent.rate), float(descent.momentum), descent.velocity
        mover = Mover(weights, remembered, decay, *rule)
        loss, batch = 0.0, max(_MOST_WORK // (length * truncation), 1)
        for start in range(0, len(updates), batch):
            cores.check()
            part = updates[start : start + batch]
            loss += descend(program, mover, self.rows, part, initial, scratch, gradient)
        reached = np.concatenate([weights[places], point[count:]])
        return finite(loss), reached, np.concatenate([remembered[places], memory[count:]])
