"""The schedule that trains a model of the disturbances with any dynamic network.

The network's own stages run on targets that a pilot model has cleared of the disturbance, which
puts it near the right minimum. A last stage then minimises the coloured loss on the real targets.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from netfit_engine.base.arrays import Floats, Ints
from netfit_engine.dynamics.colored import ColoredLoss, anchor_rows, anchor_spreads
from netfit_engine.dynamics.loss import Loss
from netfit_engine.dynamics.noise import NoiseModel, filtered, is_scored
from netfit_engine.model.model import Member
from netfit_engine.training.run import Stage
from netfit_engine.training.schedule import Schedule

_CLEANED_SHARE = 0.3


class ColoredSchedule(Schedule):
    def __init__(self, real: Schedule, cleaned: Schedule) -> None:
        """Two schedules of one network, on the real targets and on the cleaned ones."""
        super().__init__(real.dynamics, real.network, real.split, real.training)
        self._real, self._cleaned = real, cleaned
        self.warmup = real.warmup
        self._can_filter = not self.training.optimizer().traits.is_online

    def _own(self, stage: Stage, point: Floats) -> tuple[Stage, Floats]:
        """The network's last stage is not ours."""
        if stage.is_last and self._can_filter:
            stage = replace(stage, share=_CLEANED_SHARE, disturbance="removed")
        return stage, point

    def _new_loss(self, stage: Stage) -> Loss:
        loss = self._cleaned.loss(_plain(stage))
        if stage.disturbance == "modelled":
            return ColoredLoss(loss, self._real.loss(_plain(stage)).rows.targets)
        return loss

    def first(self, rng: np.random.Generator, gain: float) -> tuple[Stage, Floats]:
        return self._own(*self._cleaned.first(rng, gain))

    def resume(self, weights: Floats) -> tuple[Stage, Floats]:
        stage, point = self._own(*self._cleaned.resume(weights))
        return _modelled(stage) if stage.disturbance else stage, point

    def after(
        self, stage: Stage, point: Floats, rng: np.random.Generator, gain: float
    ) -> tuple[Stage, Floats]:
        if stage.disturbance:
            return _modelled(stage), point
        return self._own(*self._cleaned.after(stage, point, rng, gain))

    def groups(self, stage: Stage) -> Ints:
        return self._cleaned.groups(_plain(stage))

    def member(self, stage: Stage, point: Floats) -> Member:
        return self._cleaned.member(_plain(stage), point)

    def held_out_outputs(self, member: Member) -> Floats:
        """Under feedback a free run would reward the controller's inverse. So these miss the
        targets by the terms of the coloured loss, with the pilot's model of the disturbance."""
        samples, rows = self.split.samples, self.held_out_rows
        if not samples.feedback:
            return self._real.held_out_outputs(member)
        outputs = np.full_like(samples.targets, np.nan)
        outputs[rows] = np.nan_to_num(self._cleaned.held_out_outputs(member), nan=1e100).clip(
            -1e100, 1e100
        )
        filters, anchor_gains = self._pilot_noise
        innovations = filtered(outputs - samples.targets, filters)[rows]
        misses = (outputs - self._cleaned.split.samples.targets)[rows]
        terms = np.where(anchor_rows(~np.isnan(misses)), anchor_gains * misses, innovations)
        predicted: Floats = np.nan_to_num(samples.targets[rows]) + np.nan_to_num(terms)
        return predicted

    @cached_property
    def _pilot_noise(self) -> tuple[Floats, Floats]:
        disturbance = np.nan_to_num(
            self.split.samples.targets - self._cleaned.split.samples.targets
        )
        rows = self.weighted_rows(self.split.weights(self.split.kept))
        filters, variances = NoiseModel(rows, self.split.kept).fit(disturbance)
        return filters, np.sqrt(variances) / anchor_spreads(disturbance, is_scored(rows))


def _plain(stage: Stage) -> Stage:
    return replace(stage, share=None, disturbance=None) if stage.disturbance else stage


def _modelled(stage: Stage) -> Stage:
    return replace(stage, share=None, disturbance="modelled")
