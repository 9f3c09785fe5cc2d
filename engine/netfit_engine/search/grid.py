"""A user's own search: every combination on the same held-out rows, then the best on all rows."""

from collections.abc import Sequence

from netfit_engine.data.samples import Samples
from netfit_engine.fitting.assessment import Unseen, reserve_for
from netfit_engine.fitting.closing import training_seconds
from netfit_engine.fitting.outcome import Outcome, outcome_of
from netfit_engine.fitting.runs import leader, model_of, schedules_for, validation_of, with_findings
from netfit_engine.fitting.serial import rows_are_serial
from netfit_engine.model.model import Model
from netfit_engine.planning.grid import grid_points
from netfit_engine.planning.plan import GridSearch, Plan
from netfit_engine.search.leaderboard import leaderboard, progress
from netfit_engine.search.running import trained_by
from netfit_engine.search.standings import best_standing, standings_of
from netfit_engine.search.trials import Candidate, Round, Trial, TrialResult, Validation
from netfit_engine.training.monitor import StopReason
from netfit_engine.training.options import Training
from netfit_engine.training.split import Split

_HELD_OUT_SHARE = 0.2
_EXPLORING_SHARE = 0.75
"""Of `max_seconds`, where the winner is still to be trained on all rows."""


class GridStep:
    """What follows from the results so far."""

    def __init__(
        self, plan: Plan, grid: GridSearch, samples: Samples, initial: Model | None
    ) -> None:
        self._plan, self._samples, self._initial = plan, samples, initial
        self._training = grid.training
        self._points = list(grid_points(grid.network, Training(**dict(grid.training)), grid.values))

    def take(
        self, results: Sequence[TrialResult], elapsed: float, slots: int, cancelled: bool
    ) -> Round | Outcome:
        if not results and not cancelled:
            return Round(self._first_trials(slots), (), None)
        standings, settings = standings_of(results), [point.values for point in self._points]
        winner = best_standing(standings)
        number, last, tested = winner.trial.number, results[-1], winner.trained[-1]
        reserve = reserve_for(self._plan, self._samples, winner.trial.validation.contiguous)
        stops_early = self._training.validation > 0
        if (
            last.trial.kind == "explore"
            and not cancelled
            and (reserve.rows.any() or not stops_early)
        ):
            if deadline := self._training.max_seconds:
                trainer, _ = trained_by(self._plan, reserve, self._initial, tested).final[0]
                members = [trainer.schedule.dynamics] * len(tested.folds[0].runs)
                deadline = training_seconds(deadline, members, self._samples)
            final = winner.trial.on_all_rows(round=1, seconds=None, deadline=deadline)
            if stops_early:  # it keeps its held-out rows, and carries on with the reserved ones
                final = final.replace(folds=(0,), runs=tested.folds[0].runs)
            board = leaderboard(standings, running=[number], settings=settings)
            return Round((final,), board, progress(standings, 0, elapsed))

        is_retrained = last.trial.kind == "final" and bool(last.folds) and last.folds[0].stable
        if is_retrained and last.cut_short:  # half a run on all rows may be worse than a whole one
            is_retrained = last.folds[0].error <= tested.folds[0].error
        explored = trained_by(self._plan, reserve, self._initial, tested)
        trained = trained_by(self._plan, reserve, self._initial, last) if is_retrained else explored
        how = self._initial.combine if self._initial else "mean"
        unseen = Unseen(model_of(trained.tested, how), reserve, validation_of(explored.tested, how))
        runs = [run for _, run in trained.final]
        reason: StopReason = runs[leader(runs)].stop_reason or "max_seconds"
        if cancelled or any(result.cut_short for result in results):
            reason = "cancelled" if cancelled else "max_seconds"
        values = ", ".join(f"{path} = {value}" for path, value in settings[number].items())
        choice = (
            f"Chose {values}: of {len(standings)} combinations, it had the lowest error on the "
            f"{winner.trial.validation.share:.0%} of rows that were held out"
        )
        if any(standing.folds and not standing.is_stable for standing in standings):
            choice += ", among the stable ones"
        choice += ". It was then trained on all rows." if is_retrained and not stops_early else "."
        board = leaderboard(standings, chosen=[number], settings=settings)
        model = with_findings(model_of(trained.final, how), trained.final)
        return outcome_of(self._plan, model, self._initial, unseen, reason, board, choice)

    def _first_trials(self, slots: int) -> tuple[Trial, ...]:
        training, samples, points = self._training, self._samples, self._points
        schedules = (
            schedules_for(point.network, point.training.filled(), Split(samples), self._initial)[0]
            for point in points
        )
        validation = Validation(
            rows=len(samples.targets),
            share=training.validation or _HELD_OUT_SHARE,
            seed=training.seed,
            dynamic=self._plan.dynamic,
            contiguous=self._plan.dynamic or rows_are_serial(samples),
            history=max(schedule.warmup for schedule in schedules),
        )
        deadline = training.max_seconds
        if deadline:
            deadline *= _EXPLORING_SHARE
        turns = -(-len(points) // max(slots, 1))
        return tuple(
            Trial(
                number=number,
                round=0,
                candidate=Candidate(network=point.network),
                training=point.training.filled(),
                validation=validation,
                folds=(0,),
                deadline=deadline,
                seconds=deadline and deadline / turns,
            )
            for number, point in enumerate(points)
        )
