"""A graph of layers as `Dynamics`."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores, Result
from netfit_engine.base.numerics import numerics
from netfit_engine.dynamics.batch import ScoredBatch, batch_rows, suits_batches
from netfit_engine.dynamics.forward import linearize, simulate
from netfit_engine.dynamics.gauss_newton import GaussNewton
from netfit_engine.dynamics.interface import Dynamics, Linearization, Simulation, StateBlock
from netfit_engine.dynamics.loss import NO_OUTPUTS, RowFilter
from netfit_engine.dynamics.minibatches import GraphMinibatches
from netfit_engine.dynamics.one_output import OneOutput, has_one_output_form
from netfit_engine.dynamics.passes import GraphPasses, finite
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.dynamics.steady import steady_state
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.observer import NO_OBSERVER, Observer
from netfit_engine.likelihoods.likelihood import WeightedRows
from netfit_engine.optimizers.curvature import Dense
from netfit_engine.optimizers.interface import Precision, Quadratic

_SINGLE_PRECISION_WEIGHTS = 100


class GraphLoss(GraphPasses):
    @cached_property
    def _gauss_newton(self) -> GaussNewton:
        return GaussNewton(self)

    @cached_property
    def _one_output(self) -> tuple[OneOutput, GaussNewton] | None:
        if not has_one_output_form(self):
            return None
        form = OneOutput(self)
        return form, GaussNewton(GraphLoss(form.graph, form.rows, self.rollout))

    @cached_property
    def _of_states(self) -> GaussNewton:
        return GaussNewton(self, states_only=True)

    @cached_property
    def minibatches(self) -> GraphMinibatches:
        return GraphMinibatches(self.graph, self.rows)

    def quadratic(
        self,
        point: Floats,
        cores: Cores,
        precision: Precision = np.float64,
        row_filter: RowFilter | None = None,
    ) -> Quadratic:
        is_plain = not (self.learned_states or row_filter)
        gains = is_plain and _SINGLE_PRECISION_WEIGHTS <= self.size <= self.steps
        precision = precision if gains else np.float64
        if not self._one_output:
            return self._gauss_newton(point, cores, precision, row_filter)
        form, gauss_newton = self._one_output
        curvature = gauss_newton(form.weights(point), cores, precision).curvature
        assert isinstance(curvature, Dense)
        return Quadratic(*self.gradient(point, cores), Dense(form.widened(curvature.matrix, point)))

    def state_quadratic(self, point: Floats) -> Quadratic:
        return self._of_states(point, Cores())


class BatchedLoss(GraphLoss):
    """Of a wide static graph, whose value and gradient come from matrix products."""

    @cached_property
    def _batches(self) -> list[Ints]:
        scored, size = np.flatnonzero(self.rows.weights), batch_rows(self.graph)
        return np.split(scored, range(size, len(scored), size))

    def _each(
        self,
        point: Floats,
        cores: Cores,
        work: Callable[[ScoredBatch, Ints], Result],
        take: Callable[[Result], None],
    ) -> None:
        spare: list[ScoredBatch] = []

        def of_rows(numbers: Ints) -> Result:
            try:
                batch = spare.pop()
            except IndexError:
                batch = ScoredBatch(self.graph, point, len(self._batches[0]), self.rows)
            result = work(batch, numbers)
            spare.append(batch)
            return result

        with numerics():
            cores.each(self._batches, of_rows, take, len(self._batches))

    def value(self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS) -> float:
        parts: list[float] = []
        self._each(point, cores, lambda batch, rows: batch.value(rows, outputs), parts.append)
        return finite(sum(parts))

    def gradient(
        self, point: Floats, cores: Cores, outputs: Floats = NO_OUTPUTS
    ) -> tuple[float, Floats]:
        total = np.zeros(1 + self.size)

        def of_batch(batch: ScoredBatch, numbers: Ints) -> Floats:
            return np.append(*batch.gradient(numbers, outputs))

        def add(part: Floats) -> None:
            total[:] += part

        self._each(point, cores, of_batch, add)
        return finite(float(total[0])), total[1:]


class GraphDynamics(Dynamics):
    graph: Graph

    def __init__(self, graph: Graph) -> None:
        blocks = [_block(graph, source) for source, lags in graph.lags.items() if lags]
        super().__init__(graph.inputs, graph.outputs, graph.weight_count, blocks)
        self.graph, self.has_minibatches = graph, not graph.memory
        self.signal_count = sum(map(graph.size, graph.sources))

    def simulate(
        self,
        weights: Floats,
        inputs: Floats,
        state: Floats | None = None,
        *,
        measured: Floats | None = None,
        keep_layers: bool = False,
        observer: Observer = NO_OBSERVER,
    ) -> Simulation:
        return simulate(
            self.graph,
            weights,
            inputs,
            state,
            measured=measured,
            keep_layers=keep_layers,
            observer=observer,
        )

    def linearize(
        self, weights: Floats, inputs: Floats, state: Floats | None = None
    ) -> Linearization:
        return linearize(self.graph, weights, inputs, state)

    def rest_state(self, weights: Floats, row: Floats) -> Floats:
        return steady_state(self.graph, weights, row)

    def loss(self, rows: WeightedRows, rollout: Rollout) -> GraphLoss:
        loss = BatchedLoss if suits_batches(self.graph) else GraphLoss
        return loss(self.graph, rows, rollout)


def _block(graph: Graph, source: int) -> StateBlock:
    place = (graph.size(source), graph.lags[source], graph.state_spans[source])
    if source == INPUT:
        return StateBlock("input", "input", *place)
    if source == graph.output_layer:
        return StateBlock("output", "logit ", *place)
    return StateBlock("hidden", f"hidden {source + 1}.", *place)
