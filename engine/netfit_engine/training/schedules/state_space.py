"""The schedule for state-space networks.

Identify and refine a linear model, whiten its states, add hidden layers whose output weights are
zero, and train everything with each sequence's initial state.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints, Mask
from netfit_engine.base.cores import Cores
from netfit_engine.data.samples import Samples, end_to_end
from netfit_engine.dynamics.forward import simulate
from netfit_engine.dynamics.graph_dynamics import GraphDynamics, GraphLoss
from netfit_engine.dynamics.history import fit_states
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.rollout import Rollout
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.kernels.loss import rows_of
from netfit_engine.model.model import Member, Structure
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Stage
from netfit_engine.training.schedules.graph_schedule import GraphSchedule, weight_groups
from netfit_engine.training.schedules.initial import scaled_weights, uniform_weights
from netfit_engine.training.schedules.linear_starts import LinearModel, filter_bank, reduced_arx
from netfit_engine.training.split import Split

_LINEAR_SHARE = 0.15
_FIT_WINDOW = 50
SERIES_HORIZON = 20
_MOST_ROWS = 20_000
_GOOD_START = 2.0
_ORDERS = (30, 80)
"""The least and the most for the longest ARX model that a start is cut down from."""
_WARMUP = 10
_START_WINDOW = 20
_STATE_FIT_WORK = 2e7
"""Rows × states³."""
_STATE_FIT_ROWS = (200, 1000)
_LEAST_VARIANCE = 1e-6


def _pieces(sequences: Sequence[range], length: int) -> list[range]:
    """Nearly equal pieces, each at least `length` rows long where its sequence is."""
    pieces: list[range] = []
    for rows in sequences:
        cuts = np.linspace(rows.start, rows.stop, max(len(rows) // length, 1) + 1).astype(int)
        pieces += map(range, cuts[:-1].tolist(), cuts[1:].tolist())
    return pieces


def _with_inputs_delayed(samples: Samples, delay: int) -> Samples:
    """Each sequence's first input is taken to have held before it."""
    earlier = [np.maximum(np.array(rows) - delay, rows.start) for rows in samples.sequences]
    return replace(samples, inputs=samples.inputs[np.concatenate(earlier)])


def _with_linear_part(graph: Graph, weights: Floats, linear: LinearModel) -> Floats:
    """The state and output layers each read the input, the state, any hidden layer and a bias."""
    weights = weights.copy()
    for layer, matrix in enumerate(linear, graph.output_layer - 1):
        start = next(link.span.start for link in graph.links if link.target == layer)
        block = weights[start : graph.bias_spans[layer].stop].reshape(-1, matrix.shape[1])
        block[:] = 0.0
        block[: len(matrix) - 1], block[-1] = matrix[:-1], matrix[-1]
    return weights


def fitted_warmup(states: int, delay: int, shortest: int) -> int:
    """The rows of history to fit a state to, given the length of the shortest sequence. Of many
    states, those that the rows do not show stay near their prior."""
    return min(max(min(states, _WARMUP) + delay, min(_WARMUP, shortest // 4)), max(shortest - 1, 1))


class StateSpaceSchedule(GraphSchedule):
    """With a horizon, sequences are cut into pieces with their own states (multiple shooting)."""

    def __init__(
        self,
        graph: Graph,
        network: Structure | None,
        split: Split,
        training: FilledTraining,
        *,
        long_memory: bool = False,
    ) -> None:
        """A delayed input is trained as an earlier row's, which leaves the weights in place."""
        self._long_memory = long_memory
        self._member_dynamics, self._input_delay = GraphDynamics(graph), graph.lags[INPUT]
        if self._input_delay:
            links = [replace(c, delays=(0,)) if c.source == INPUT else c for c in graph.connections]
            graph = replace(graph, connections=tuple(links))
            split = replace(split, samples=_with_inputs_delayed(split.samples, self._input_delay))
        super().__init__(graph, network, split, training)

    @cached_property
    def warmup(self) -> int:
        shortest = min(map(len, self.split.samples.sequences))
        return fitted_warmup(self.graph.state_size, self._input_delay, shortest)

    @cached_property
    def _horizon(self) -> int | None:
        return self.training.horizon or (None if self.graph.inputs else SERIES_HORIZON)

    @cached_property
    def _linear_graph(self) -> Graph:
        layers = (Layer(self.graph.state_size, "linear"), Layer(self.graph.outputs, "linear"))
        to_state = (Connection(INPUT, 0), Connection(0, 0, (1,)))
        to_output = (Connection(INPUT, 1), Connection(0, 1, (1,)))
        return Graph(self.graph.inputs, layers, to_state + to_output)

    def _graph_of(self, stage: Stage) -> Graph:
        return self._linear_graph if stage.name == "linear" else self.graph

    def groups(self, stage: Stage) -> Ints:
        return weight_groups(self._graph_of(stage))

    def _new_loss(self, stage: Stage) -> Loss:
        sequences = self.split.kept
        if stage.horizon:
            sequences = _pieces(sequences, self.warmup + stage.horizon)
        rows = self.weighted_rows(self.split.weights(sequences))
        return GraphLoss(self._graph_of(stage), rows, Rollout(sequences, learns_states=True))

    def _entered(self, stage: Stage, weights: Floats) -> tuple[Stage, Floats]:
        """States are fitted to the first rows alone. Training refines them."""
        loss = self.loss(stage)
        rows = int(np.clip(_STATE_FIT_WORK / self.graph.state_size**3, *_STATE_FIT_ROWS))
        first = replace(loss.rollout, sequences=[part[:rows] for part in loss.rollout.sequences])
        loss = GraphLoss(self._graph_of(stage), loss.rows, first)
        states = fit_states(loss, weights, np.zeros(loss.size - len(weights)), 1e-6)
        return stage, np.append(weights, states)

    def _linear_models(self) -> list[LinearModel | None]:
        """No one order suits all data. Many states need a high one."""
        samples, states = self.split.samples, self.graph.state_size
        longest = int(np.clip(4 * states, *_ORDERS))
        orders = {longest} if states > _WARMUP else {states, 2 * states, 4 * states, longest}
        record = samples.inputs, samples.targets, self.split.kept
        if self._long_memory and (bank := filter_bank(*record, states)):
            return [bank]
        return [reduced_arx(*record, states, order) for order in sorted(orders)]

    @cached_property
    def _linear_starts(self) -> list[tuple[Stage, Floats]]:
        """The best few."""
        graph, models = self._linear_graph, self._linear_models()
        share = _LINEAR_SHARE if graph != self.graph else None
        stage = Stage(name="linear", horizon=self._horizon, share=share)
        empty = np.zeros(graph.weight_count)
        weights = [_with_linear_part(graph, empty, model) for model in models if model]
        weights = weights or [scaled_weights(graph, np.random.default_rng(0))]
        starts = [self._entered(stage, candidate) for candidate in weights]
        values = [self.loss(stage).value(point, Cores()) for _, point in starts]
        return [starts[at] for at in np.argsort(values) if values[at] <= _GOOD_START * min(values)]

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        if self.training.initialization == "uniform":
            return self.resume(uniform_weights(self.graph, rng))
        return self._linear_starts[rng.integers(len(self._linear_starts))]

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        return self._entered(Stage(name="closed_loop", horizon=self._horizon), weights)

    def _whitened(self, stage: Stage, point: Floats) -> tuple[Floats, Floats]:
        """The same network and initial states, in coordinates in which the states that it visits
        have no mean and a unit covariance. That suits a tanh layer, and is a start's prior."""
        loss, graph = self.loss(stage), self._graph_of(stage)
        weights, initial = np.split(point.copy(), [graph.weight_count])
        initial, layer = initial.reshape(loss.learned_states, -1), graph.output_layer - 1
        visited, rows_left = [], _MOST_ROWS
        for rows, state in zip(loss.rollout.sequences, initial, strict=True):
            if rows_left > 0:
                signals = loss.rows.inputs[rows.start : rows.stop][:rows_left]
                run = simulate(graph, weights, signals, state, keep_layers=True)
                visited.append(run.layers[layer])
                rows_left -= len(signals)
        states = np.nan_to_num(np.vstack(visited)).clip(-1e50, 1e50)
        centre = states.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states.T, bias=True)))
        spreads = np.sqrt(np.maximum(variances, _LEAST_VARIANCE * variances.max()) + 1e-24)
        whiten, colour = axes / spreads, (axes * spreads).T
        for link in graph.links:
            matrix = graph.matrix(weights, link)
            if link.source == layer:
                weights[graph.bias_spans[link.target]] += centre @ matrix
                matrix[:] = colour @ matrix
            if link.target == layer:
                matrix[:] = matrix @ whiten
        bias = graph.bias_spans[layer]
        weights[bias] = (weights[bias] - centre) @ whiten
        return weights, ((initial - centre) @ whiten).ravel()

    def _with_hidden_layers(self, linear: Floats, others: Floats) -> Floats:
        graph = self._linear_graph
        blocks = np.split(linear, [graph.bias_spans[0].stop])
        matrices = (block.reshape(graph.inputs + graph.state_size + 1, -1) for block in blocks)
        return _with_linear_part(self.graph, others, LinearModel(*matrices))

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        linear, initial = self._whitened(stage, point)
        weights = self._with_hidden_layers(linear, scaled_weights(self.graph, rng, gain))
        return Stage(name="closed_loop", horizon=stage.horizon), np.append(weights, initial)

    def weights(self, stage: Stage, point: Floats) -> Floats:
        weights = self._whitened(stage, point)[0]
        if stage.name != "linear":
            return weights
        # Hidden weights are random so that a model stopped here can be trained on.
        hidden = scaled_weights(self.graph, np.random.default_rng(0))
        return self._with_hidden_layers(weights, hidden)

    def member(self, stage: Stage, point: Floats) -> Member:
        """The state's penalty is the noise's variance. Residuals that stay on one side would be
        taken for a slow state, and throw a long run off, so they count as they add up."""
        loss, window = self.loss(stage), min(self._horizon or _START_WINDOW, _START_WINDOW)
        residuals = (loss.outputs(point) - loss.rows.targets)[loss.rows.weights > 0]
        residuals = np.nan_to_num(residuals[~np.isnan(residuals).all(axis=1)]).clip(-1e3, 1e3)
        sums = np.add.reduceat(residuals, np.arange(0, len(residuals), window))
        noise = float(np.sum(sums**2) / max(residuals.size, 1))
        weights = self.weights(stage, point)
        return Member(self._member_dynamics, weights, "fit", self.network, noise, _FIT_WINDOW)

    @cached_property
    def _held_out(self) -> tuple[Loss, Loss]:
        """Each forecast as a sequence of its own: its history alone, and with the rows ahead."""
        lead_in, samples, forecasts = self.lead_in, self.split.samples, []
        for rows in self.split.stretches(lead_in):
            ahead = self.training.horizon or len(rows)
            for origin in rows[lead_in::ahead]:
                forecasts.append(np.arange(origin - lead_in, min(origin + ahead, rows.stop)))
        taken, whole = np.concatenate(forecasts), end_to_end(map(len, forecasts))
        is_history = np.concatenate([np.arange(len(rows)) < lead_in for rows in forecasts])

        def loss(sequences: Sequence[range], is_scored: Mask) -> Loss:
            inputs, targets = samples.inputs[taken], samples.targets[taken]
            rows = rows_of(inputs, targets, is_scored.astype(float), self.likelihood)
            return self.dynamics.loss(rows, Rollout(sequences, learns_states=True))

        histories = [rows[:lead_in] for rows in whole]
        return loss(histories, is_history), loss(whole, ~is_history)

    def held_out_outputs(self, member: Member) -> Floats:
        history, ahead = self._held_out
        prior = np.zeros(history.size - len(member.weights))
        states = fit_states(history, member.weights, prior, member.state_penalty)
        return ahead.outputs(np.append(member.weights, states))[ahead.rows.weights > 0]
