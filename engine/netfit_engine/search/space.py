"""The candidates that `auto` starts with, and the changes that it makes to good ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netfit_engine.samples import Samples
from netfit_engine.spec import Mlp, Narx, StateSpace, Structure
from netfit_engine.training.trainer import Tuning

Design = tuple[Structure, Tuning]

_MANY_ROWS = 3000
_SHORT_RECORD = 2000
_STATE_SPACE_HORIZON = 10
"""Below this horizon, a state that is fitted anew for each forecast costs much and gains little."""
_SLOW = 0.05
_SLOWNESS_ROWS = 50_000
_CORRELATED_STEPS = (1.0, 10.0, 100.0)


@dataclass(frozen=True)
class StaticSpace:
    rows: int

    def linear(self) -> list[Design]:
        return [(Mlp(hidden=[]), Tuning())]

    def nonlinear(self) -> list[Design]:
        sizes = [[12], [24], [16, 12], [10, 10, 10]]
        if self.rows >= _MANY_ROWS:
            odd_one = (Mlp(hidden=[16, 16, 12]), Tuning(gain=2.0, caution=0.3))
        else:
            sizes += [[4], [8, 6]]
            odd_one = (Mlp(hidden=[16, 10]), Tuning(gain=4.0, caution=0.03))
        return [*((Mlp(hidden=hidden), Tuning()) for hidden in sizes), odd_one]

    def changed(self, design: Design, rng: np.random.Generator) -> Design:
        return _with_one_change(design, rng, _common_changes(design))


@dataclass(frozen=True)
class DynamicSpace:
    inputs: int
    outputs: int
    reach: int
    """The longest delay, dead time aside. It keeps the history that a prediction needs short."""
    dead_times: Sequence[int]
    feeds_back: bool
    has_state_space: bool
    may_integrate: bool

    @classmethod
    def of(cls, samples: Samples, dead_times: Sequence[int], horizon: int | None) -> "DynamicSpace":
        typical = int(np.median([len(rows) for rows in samples.sequences]))
        reach = 10 if len(samples.targets) < _SHORT_RECORD else 20
        is_regression = not samples.is_classification
        return cls(
            samples.inputs.shape[1],
            samples.targets.shape[1],
            max(min(reach, typical // 5), 1),
            dead_times,
            is_regression or not samples.inputs.shape[1],
            is_regression and (horizon or np.inf) > _STATE_SPACE_HORIZON,
            bool(samples.inputs.shape[1]) and _is_slow(samples),
        )

    @property
    def history(self) -> int:
        """No candidate reads further back."""
        return max(self.reach, max(self.dead_times, default=0) + min(self.reach, 5))

    def _narx(self, inputs: int, outputs: int, hidden: list[int], *, late: bool = True) -> Narx:
        """`late` starts each input's delays just ahead of its dead time."""
        starts = {max(time - 1, 0) * late for time in self.dead_times} or {0}
        taps = {start + tap for start in starts for tap in range(min(inputs, self.reach) + 1)}
        return Narx(
            hidden=hidden,
            input_delays=sorted(tap for tap in taps if self.inputs and tap <= self.history),
            output_delays=list(range(1, min(outputs, self.reach) + 1)) * self.feeds_back,
        )

    def _state_space(self, order: int, hidden: list[int]) -> list[Structure]:
        states = min(order + self.outputs - 1, self.reach)
        return [StateSpace(states=states, hidden=hidden)] * self.has_state_space

    def _integrating(self, order: int, hidden: list[int]) -> list[Structure]:
        networks = self._state_space(order, hidden) * self.may_integrate
        update = {"integrator": True, "linear_input": bool(hidden)}
        return [network.model_copy(update=update) for network in networks]

    def linear(self) -> list[Design]:
        """The first has no feedback where that is possible, so one candidate is always stable."""
        networks = [
            self._narx(self.reach, 0 if self.inputs else 1, []),
            self._narx(2, 2, []),
            self._narx(5, 5, []),
            self._narx(self.reach, self.reach, [], late=False),
            *self._state_space(4, []),
            *self._integrating(1, []),
        ]
        return _distinct([(network, Tuning(correlated_steps=100.0)) for network in networks])

    def nonlinear(self) -> list[Design]:
        networks = [
            self._narx(2, 2, [5], late=False),
            self._narx(2, 2, [5]),
            self._narx(3, 3, [10], late=False),
            self._narx(3, 3, [10]),
            self._narx(8, 4, [6]),
            *self._state_space(2, [5]),
            *self._state_space(3, [10]),
            *self._state_space(4, [8]),
            *self._state_space(6, [10]),
            *self._integrating(1, [5]),
            *self._integrating(2, [5]),
        ]
        if not (self.has_state_space and self.inputs):
            networks += [self._narx(self.reach, self.reach, [5]), self._narx(5, 6, [8, 6])]
        return _distinct([(network, Tuning()) for network in networks])

    def changed(self, design: Design, rng: np.random.Generator) -> Design:
        network = design[0]
        changes = _common_changes(design) | {"correlated_steps": lambda: list(_CORRELATED_STEPS)}
        if isinstance(network, StateSpace):
            near = (network.states + step for step in (-1, 1, 2))
            changes["states"] = lambda: [n for n in near if 0 < n <= self.reach]
            changes["linear_input"] = lambda: [not network.linear_input]
        elif isinstance(network, Narx):
            if self.inputs:
                changes["input_delays"] = lambda: _near(network.input_delays, 0, self.history)
            if self.feeds_back:
                changes["output_delays"] = lambda: _near(network.output_delays, 1, self.reach)
        return _with_one_change(design, rng, changes)


Changes = dict[str, Callable[[], list[Any]]]
"""For a field of the network or of the tuning, the values that lie near the present one."""


def _is_slow(samples: Samples) -> bool:
    """Whether every target changes far less in a step than it does overall."""
    targets = samples.targets[:_SLOWNESS_ROWS]
    steps = np.nanmean(np.abs(np.diff(targets, axis=0)), axis=0)
    return bool(np.all(steps < _SLOW * np.nanstd(targets, axis=0)))


def _distinct(designs: list[Design]) -> list[Design]:
    return [design for number, design in enumerate(designs) if design not in designs[:number]]


def _near(delays: list[int], least: int, most: int) -> list[list[int]]:
    last = max(delays, default=least - 1)
    more = ([last + 1], [last + 1, last + 2], [2 * last + 1], [min(delays, default=least) - 1])
    longer = [sorted({*delays, *new}) for new in more if least <= min(new) and max(new) <= most]
    return [*longer, *([delays[:-1]] * (len(delays) > 1))]


def _common_changes(design: Design) -> Changes:
    network, tuning = design
    hidden = network.hidden
    wider, narrower = ([max(round(size * f), 2) for size in hidden] for f in (1.5, 0.65))
    deeper = [*hidden, max(round(0.75 * hidden[-1]), 3)] if hidden else [4]
    sizes = [
        wider,
        wider,
        narrower,
        *[deeper] * (len(hidden) < 3),
        *[hidden[:-1]] * (len(hidden) > 1),
    ]
    return {
        "hidden": lambda: sizes if hidden else [[3], [6]],
        "gain": lambda: [g for g in (tuning.gain / 2, tuning.gain * 2) if 0.4 < g < 7],
        "caution": lambda: [c for c in (tuning.caution / 3, tuning.caution * 3) if 0.01 < c < 10],
    }


def _with_one_change(design: Design, rng: np.random.Generator, changes: Changes) -> Design:
    """Or with none, which tries another seed. Changes of structure are the likeliest."""
    network, tuning = design
    names = [name for name in changes for _ in range(1 if name in Tuning.model_fields else 3)]
    name = str(rng.choice([*names, *[""] * 2])) if network.hidden else "hidden"
    if not (values := name and changes[name]()):
        return design
    update = {name: values[rng.integers(len(values))]}
    if name in Tuning.model_fields:
        return network, tuning.model_copy(update=update)
    return network.model_copy(update=update), tuning
