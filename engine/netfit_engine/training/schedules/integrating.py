"""The schedule for a state-space network whose output is a running sum, such as a position.

A plain state-space network is fitted to the targets' changes, and an exact sum is put after it. It
cannot see its own level, so it can neither learn one recording's path by heart nor drift away
exponentially.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.loss import Loss
from netfit_engine.model.model import Member
from netfit_engine.training.run import Stage
from netfit_engine.training.schedules.state_space import StateSpaceSchedule


class IntegratingSchedule(StateSpaceSchedule):
    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        """The targets' changes, each scaled to a mean square of 1, and those scales."""
        samples = self.split.samples
        changes = np.diff(samples.targets, axis=0, prepend=np.nan)
        changes[[rows.start for rows in samples.sequences]] = np.nan
        measured = np.maximum(np.count_nonzero(~np.isnan(changes), axis=0), 1)
        scales = np.sqrt(np.nansum(changes**2, axis=0) / measured)
        scales[scales == 0.0] = 1.0
        return changes / scales, scales

    @cached_property
    def _plain(self) -> StateSpaceSchedule:
        """Our last connection is the sum."""
        graph = replace(self.graph, connections=self.graph.connections[:-1])
        samples = replace(self.split.samples, targets=self._changes[0])
        split = replace(self.split, samples=samples)
        return StateSpaceSchedule(graph, None, split, self.training, long_memory=self._long_memory)

    @cached_property
    def _places(self) -> tuple[slice, slice]:
        """Of the plain network's output layer among its weights, and of the sum among ours."""
        return slice(self.graph.bias_spans[-2].stop, None), self.graph.links[-1].span

    def _new_loss(self, stage: Stage) -> Loss:
        return self._plain.loss(stage)

    def groups(self, stage: Stage) -> Ints:
        return self._plain.groups(stage)

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        return self._plain.first(rng, gain)

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        return self._plain.after(stage, point, rng, gain)

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        output, running_sum = self._places
        plain = np.delete(weights, running_sum)
        plain[output].reshape(-1, self.graph.outputs)[:] /= self._changes[1]
        return self._plain.resume(plain)

    def weights(self, stage: Stage, point: Floats) -> Floats:
        output, running_sum = self._places
        plain = self._plain.weights(stage, point).copy()
        plain[output].reshape(-1, self.graph.outputs)[:] *= self._changes[1]
        return np.insert(plain, running_sum.start, np.eye(self.graph.outputs).ravel())

    def member(self, stage: Stage, point: Floats) -> Member:
        plain = self._plain.member(stage, point)
        return replace(
            plain,
            dynamics=self._member_dynamics,
            weights=self.weights(stage, point),
            network=self.network,
            state_penalty=plain.state_penalty * float(np.mean(self._changes[1] ** 2)),
        )
