"""When a stage ends, and when a run does."""

from dataclasses import dataclass

from netfit_engine.optimizers.registry import ALGORITHMS
from netfit_engine.training.monitor import StopReason
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.run import Run, Snapshot

STALLED_STEPS = 5
RELATIVE_CHANGE = 1e-6
_EARLY_STAGE_CHANGE = 1e-3
_DAMPED_STEPS = 10
"""A stage's first steps may be short only because the optimiser starts with caution."""


@dataclass(frozen=True)
class StoppingRule:
    training: FilledTraining
    relative_change: float = RELATIVE_CHANGE

    def is_stalled(self, run: Run, now: Snapshot) -> bool:
        change, least = abs(now.error - run.now.error), self.training.min_change
        if not now.stage.is_last:
            return change < _EARLY_STAGE_CHANGE * now.error
        if least is None:
            is_young = run.stage_iteration < _DAMPED_STEPS
            return change < (RELATIVE_CHANGE if is_young else self.relative_change) * now.error
        return self.training.measured(change, now.count) < least

    def has_settled(self, run: Run) -> bool:
        return run.stalled >= STALLED_STEPS or self._meets_goal(run.now)

    def ends_stage(self, run: Run) -> bool:
        share, most = run.now.stage.share, self.training.max_iterations
        if share is None or run.iteration >= most:
            return False
        useful = ALGORITHMS[self.training.algorithm].traits.stage_iterations
        return run.stage_iteration >= share * min(most, useful) or self.has_settled(run)

    def reason(self, run: Run) -> StopReason | None:
        if run.now.stage.is_last:
            if self._meets_goal(run.now):
                return "error_goal"
            if run.stalled >= STALLED_STEPS:
                return "converged"
            is_validated = run.now.validation_error is not None
            if is_validated and run.iteration - run.best_iteration >= self.training.patience:
                return "validation"
        return "max_iterations" if run.iteration >= self.training.max_iterations else None

    def _meets_goal(self, now: Snapshot) -> bool:
        return self.training.measured(now.error, now.count) <= self.training.error_goal
