"""A network's loss on given rows, with its gradient and its online descent."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from netfit_engine.arrays import Floats
from netfit_engine.kernels.gradient import descend, sum_gradient, sum_loss
from netfit_engine.kernels.lanes import LANES
from netfit_engine.kernels.loss import Rows
from netfit_engine.kernels.program import Records, aligned_zeros, padded, program_of, whole_vectors
from netfit_engine.kernels.segments import SEGMENT, Scratch, new_scratch
from netfit_engine.network.cores import Cores
from netfit_engine.network.course import Course, chunks
from netfit_engine.network.graph import Graph
from netfit_engine.optimizers.interface import Descent

_TAPE_VALUES = 2**15
"""A tape and its adjoints stay in the core's own cache."""
_LONG_TAPE_VALUES = 2**18
"""A sequence that fits is run only once for a gradient."""
_ROW_WORK = 300
"""A row's fixed cost, counted in weights."""
_LEAST_WORK = 2_100_000
_MOST_WORK = 100_000_000
"""Rows × weights in a chunk: worth waking a thread for, yet short enough to cancel promptly."""
_NO_OUTPUTS = np.empty((0, 0))


def _finite(value: float) -> float:
    return value if math.isfinite(value) else math.inf


class Loss:
    """A point is the weights, then each sequence's initial state if the course learns them."""

    def __init__(self, graph: Graph, rows: Rows, course: Course, truncation: int = 1) -> None:
        if (rows.inputs.shape[1], rows.targets.shape[1]) != (graph.inputs, graph.outputs):
            raise ValueError("the rows do not fit the graph")
        self.graph, self.rows, self.course = graph, rows, course
        self.program = program_of(graph)
        self.learned_states = len(course.sequences) if course.learns_states else 0
        self.size = graph.weight_count + self.learned_states * graph.state_size
        self.steps = sum(map(len, course.sequences))
        self._truncation = truncation if graph.memory else 1
        values = _LONG_TAPE_VALUES if graph.memory else _TAPE_VALUES
        longest = max(values // self.program.width, graph.memory, 1)
        self.longest = min(longest, max(map(len, course.sequences)))
        self.segments = course.segments(self.longest)
        self._spare: list[Scratch] = []

        work = graph.weight_count + _ROW_WORK
        rows_each = max(min(_MOST_WORK, max(_LEAST_WORK, self.steps * work // 4)) // work, 1)
        self.chunks = chunks(self.segments, rows_each, whole_sequences=graph.memory > 0)

    @cached_property
    def scored(self) -> Floats:
        """For each output, the total weight of its scored rows."""
        scored = np.zeros(self.graph.outputs)
        for chunk in chunks(self.segments, 2**16):
            rows = slice(chunk["start"][0], chunk["stop"][-1])
            scored += self.rows.weights[rows] @ ~np.isnan(self.rows.targets[rows])
        return scored

    @cached_property
    def count(self) -> float:
        """The number of scored values: what a mean error divides by."""
        return float(self.scored[0] if self.rows.softmax else self.scored.sum())

    def unpack(self, point: Floats) -> tuple[Floats, Floats]:
        """The padded weights and the initial states, as kernels take them."""
        if point.shape != (self.size,):
            raise ValueError(f"expected {self.size} parameters, not {point.shape}")
        weights, states = point[: self.graph.weight_count], point[self.graph.weight_count :]
        return padded(weights), states.reshape(self.learned_states, self.graph.state_size)

    def with_scratch(self, work: Callable[[Scratch], float]) -> float:
        """Lends working memory. Reusing it saves more time than a short pass takes."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = new_scratch(self.program, self.longest)
        result = work(scratch)
        if math.isfinite(result):  # an overflow leaves NaN in the padding
            self._spare.append(scratch)
        return result

    def outputs(self, point: Floats) -> Floats:
        """The network's output at every scored row. The other rows mean nothing."""
        outputs = np.zeros_like(self.rows.targets)
        self.value(point, Cores(), outputs)
        return outputs

    def value(self, point: Floats, cores: Cores, outputs: Floats = _NO_OUTPUTS) -> float:
        """Also fills the scored rows of `outputs`, where that is given."""
        weights, initial = self.unpack(point)

        def of_chunk(chunk: Records) -> float:
            arguments = (self.program, weights, self.rows, chunk, initial)
            return self.with_scratch(lambda scratch: sum_loss(*arguments, scratch, outputs))

        parts: list[float] = []
        cores.each(self.chunks, of_chunk, parts.append, len(self.chunks))
        return _finite(sum(parts))

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = _NO_OUTPUTS
    ) -> tuple[float, Floats]:
        """Given `outputs`, the gradient is this point's Jacobian times the errors of those."""
        weights, initial = self.unpack(point)
        total = np.zeros(self.size + 1)
        count = self.graph.weight_count
        by_state = total[count:-1].reshape(initial.shape)

        def of_chunk(chunk: Records) -> Floats:
            starts, part = np.zeros((len(chunk), initial.shape[1])), np.zeros(count + LANES)

            def work(scratch: Scratch) -> float:
                arguments = (self.program, weights, self.rows, chunk, initial, scratch)
                part[-1] = sum_gradient(*arguments, outputs, starts, part, by_state)
                return float(part.sum())

            self.with_scratch(work)
            return part

        def add(part: Floats) -> None:
            total[:count] += part[:count]
            total[-1] += part[-1]

        cores.each(self.chunks, of_chunk, add, len(self.chunks))
        return _finite(float(total[-1])), total[:-1]

    @cached_property
    def _updates(self) -> Records:
        """Each is followed by an update: a static row, or a stretch of time steps."""
        if self.graph.memory:
            return self.course.segments(self._truncation)
        updates = np.zeros(np.count_nonzero(self.rows.weights), SEGMENT)
        updates["start"] = np.flatnonzero(self.rows.weights)
        updates["stop"] = updates["start"] + 1
        return updates

    def epoch(
        self, point: Floats, memory: Floats, penalties: Floats, descent: Descent, cores: Cores
    ) -> tuple[float, Floats, Floats]:
        """Static rows are shuffled and time steps stay in order. Initial states do not change."""
        count, updates = self.graph.weight_count, self._updates
        initial = self.unpack(point)[1]
        if not self.graph.memory:
            updates = updates.take(np.random.default_rng(descent.seed).permutation(len(updates)))
        scratch = new_scratch(self.program, self._truncation)
        length = whole_vectors(count) + 2 * LANES
        weights, gradient, remembered, decay = aligned_zeros(4 * length).reshape(4, length)
        weights[:count], remembered[:count] = point[:count], memory[:count]
        decay[:count] = penalties[:count] / self.steps
        loss, batch = 0.0, max(_MOST_WORK // (max(count, 1) * self._truncation), 1)
        for start in range(0, len(updates), batch):
            cores.check()
            part = updates[start : start + batch]
            arguments = (self.program, weights, self.rows, part, initial, scratch)
            loss += descend(*arguments, gradient, remembered, decay, *descent[:3])
        reached = np.concatenate([weights[:count], point[count:]])
        return _finite(loss), reached, np.concatenate([remembered[:count], memory[count:]])
