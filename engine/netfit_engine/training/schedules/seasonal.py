"""The schedule for a seasonal smoother, whose observer is trained with its weights."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.base.cores import Cores
from netfit_engine.dynamics.observed import Observed
from netfit_engine.dynamics.smoothing import Gains, SmoothingLoss
from netfit_engine.graph import INPUT, Graph
from netfit_engine.kernels.observer import FAST, GAPS, PARTS, Observer
from netfit_engine.model.forecasts import states_at
from netfit_engine.model.model import Member, Structure
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Stage
from netfit_engine.training.schedule import Schedule
from netfit_engine.training.schedules.graph_schedule import GraphSchedule
from netfit_engine.training.split import Split

_FORECASTS = Stage(name="closed_loop")
_LEAD_SHARES = np.array([0.0, 0.1, 0.4, 1.0])
"""Of the horizon."""
_LEAST_CHANGE = 2e-3
"""Of the error. Its minimum is flat, and the last digits of the gains change no forecast."""
_MOST_VALUES = 200_000
_MOST_CYCLES, _ENOUGH_STEPS = 12, 4000
"""A few gains are well known from the latest rows."""


class SeasonalSchedule(GraphSchedule):
    def __init__(
        self,
        graph: Graph,
        network: Structure,
        split: Split,
        training: FilledTraining,
        periods: Sequence[int],
        input_delays: Sequence[int],
    ) -> None:
        super().__init__(graph, network, split, training)
        self._periods, self._input_delays, self._season = periods, input_delays, max(periods)
        self.warmup = graph.memory
        if training.min_change is None:
            loss = self.loss(_FORECASTS)
            error = 2.0 * loss.value(np.zeros(loss.size), Cores()) / (loss.count or 1.0)
            least = training.measured(_LEAST_CHANGE * error, loss.count)
            self.training = training.replace(min_change=least)

    @cached_property
    def _row_weights(self) -> Floats:
        """Held-out rows are run through, as history."""
        return self.split.weights(self.split.kept)

    @cached_property
    def _causes(self) -> Floats:
        """The inputs. A calendar tells nothing unless it has a longer season than ours."""
        samples, season = self.split.samples, self._season
        if samples.calendar is None or samples.times is None or len(samples.times) <= season:
            return samples.inputs
        seconds = np.median(samples.times[season:] - samples.times[:-season])
        if max(profile.period for profile in samples.calendar.profiles) > 1.5 * seconds:
            return samples.inputs
        return np.pad(samples.without_calendar().inputs, ((0, 0), (0, samples.calendar.width)))

    @cached_property
    def _windows(self) -> list[range]:
        """The scored ends of the longest sequences."""
        samples, scored = self.split.samples, np.flatnonzero(self._row_weights)
        most, windows = max(_MOST_CYCLES * self._season, _ENOUGH_STEPS), []
        for rows in samples.sequences:
            stop = int(scored[np.searchsorted(scored, rows.stop) - 1]) + 1
            if rows.start + self.warmup < stop <= rows.stop:
                windows.append(range(rows.start + self.warmup, stop)[-most:])
        windows = sorted(windows, key=len, reverse=True) or [range(0)]
        signals = len(self._input_delays) * self.graph.inputs + self.graph.outputs
        return windows[: _MOST_VALUES // (signals * len(windows[0]) + 1) + 1]

    def _new_loss(self, stage: Stage) -> SmoothingLoss:
        samples, season = self.split.samples, self._season
        steps = np.arange(-season, max(len(self._windows[0]), 1))
        rows = np.array([window.start + steps for window in self._windows])
        is_inside = np.array([steps[season:] < len(window) for window in self._windows])

        def read(signals: Floats, delay: int = 0) -> Floats:
            return np.moveaxis(signals.take(rows - delay, axis=0, mode="clip"), -1, 0)

        def changes(values: Floats) -> Floats:
            return np.asarray((values[..., season:] - values[..., :-season]) * is_inside)

        targets, weights = read(samples.targets), read(self._row_weights[:, None])
        weights = (weights * ~np.isnan(targets))[..., season:] * is_inside
        causes = [changes(read(self._causes, delay)) for delay in self._input_delays]
        horizon = min(self.training.horizon or season, is_inside.shape[1] // 2)
        return SmoothingLoss(
            np.concatenate(causes),
            changes(_bridged(targets, season)),
            weights,
            self._periods,
            np.unique(np.maximum(np.round(horizon * _LEAD_SHARES), 1).astype(np.int64)),
        )

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        return _FORECASTS, np.zeros(Gains.parameter_count(self._periods))

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        """The weights follow from the gains, which they do not tell."""
        return self.first(np.random.default_rng(0), 1.0)

    def carried(self, other: Schedule, stage: Stage, point: Floats) -> tuple[Stage, Floats]:
        return stage, point

    def groups(self, stage: Stage) -> Ints:
        return np.zeros(Gains.parameter_count(self._periods), np.int64)

    def weights(self, stage: Stage, point: Floats) -> Floats:
        graph, loss = self.graph, self.loss(stage)
        assert isinstance(loss, SmoothingLoss)
        weights = np.zeros(graph.weight_count)
        matrices = np.split(loss.fitted(point)[0].T, len(self._input_delays))
        by_delay = dict(zip(self._input_delays, matrices, strict=True))
        for link in graph.links:
            if link.source == INPUT:
                now, before = (by_delay.get(link.delay - n, 0.0) for n in (0, self._season))
                graph.matrix(weights, link)[:] = now - before
            else:
                graph.matrix(weights, link)[:] = np.eye(graph.outputs)
        weights[graph.bias_spans[0]] = loss.drifts
        return weights

    def member(self, stage: Stage, point: Floats) -> Member:
        gains = Gains.at(point, self._periods)
        count, size = self.graph.outputs, self.graph.state_size
        table = np.zeros((count, size + len(PARTS) * count))
        # The oldest output in the state is the next to be repeated.
        table[:, self.graph.state_spans[0]] = np.kron(gains.ahead[::-1], np.eye(count))
        table[:, size + FAST * count :][:, :count] = gains.fading * np.eye(count)
        observer = Observer(table[:, None].repeat(len(GAPS), 1), gains.decay, 0.0, np.zeros(count))
        dynamics = Observed(self.dynamics, observer, start_rows=self.warmup)
        return Member(dynamics, self.weights(stage, point), "replay", self.network)

    def held_out_outputs(self, member: Member) -> Floats:
        """With a forecast at every `horizon` steps, as other networks are judged."""
        samples, parts = self.split.samples, []
        for rows in self.split.stretches(self.lead_in):
            start = max(own.start for own in samples.sequences if own.start <= rows.start)
            start = max(start, rows.start - _MOST_CYCLES * self._season)
            inputs, targets = samples.inputs[start : rows.stop], samples.targets[start : rows.stop]
            steps = self.training.horizon or len(rows)
            origins = range(rows.start + self.lead_in - start, len(inputs), steps)
            states = states_at(member, inputs, targets, origins, self.warmup)
            parts += [
                member.dynamics.simulate(member.weights, inputs[at : at + steps], state).outputs
                for at, state in zip(origins, states, strict=True)
            ]
        return np.concatenate([np.empty((0, self.graph.outputs)), *parts])


def _bridged(values: Floats, season: int) -> Floats:
    """The filter runs through unknown values. Each repeats the last season at the new level."""
    values = values.copy()
    for start in range(0, values.shape[-1], season) if np.isnan(values).any() else ():
        own = values[..., start : start + season]
        last = values[..., start - season : start][..., : own.shape[-1]] if start else 0.0
        known = np.count_nonzero(~np.isnan(own), axis=-1, keepdims=True)
        change = np.nansum(own - last, axis=-1, keepdims=True) / np.maximum(known, 1)
        np.copyto(own, last + change, where=np.isnan(own))
    return values
