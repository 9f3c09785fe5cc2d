"""Training in two phases, so that a model can be tested and still learn from every row.

The runs first train without the reserved rows, and are kept as they are then. The good ones carry
on with all rows, for the rest of their iterations and their time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from netfit_engine.base.interruption import interruptible
from netfit_engine.fitting.runs import kept_runs
from netfit_engine.model.model import Model
from netfit_engine.training.loop import drive
from netfit_engine.training.monitor import Interrupted, Monitor, StopReason, stop_check
from netfit_engine.training.run import Run
from netfit_engine.training.trainer import Trainer

FIRST_SHARE = 0.7


class Trained(NamedTuple):
    tested: list[tuple[Trainer, Run]]
    """They have not seen the reserved rows."""
    final: list[tuple[Trainer, Run]]
    cut_short: StopReason | None


def train_in_phases(
    trainers: Sequence[Trainer],
    on_all_rows: Callable[[], Sequence[Trainer]] | None,
    runs: list[Run],
    initial: Model | None,
    monitor: Monitor,
    *,
    began: float = 0.0,
    deadline: float | None,
    report: Callable[[list[Run]], None] = lambda runs: None,
) -> Trained:
    """`on_all_rows` is None where no row is reserved. `runs` may be a checkpoint's: in the second
    phase it holds the first phase's runs, stopped, and then those that carry on."""
    count, most = len(trainers), trainers[0].training.max_iterations
    first, later, cut_short = runs[:count], runs[count:], None

    def meets_goal(runs: list[Run]) -> bool:
        """One restart at the goal is enough, but an initial model keeps all its members."""
        return not initial and any(run.stop_reason == "error_goal" for run in runs)

    def ends_first_phase(runs: list[Run]) -> bool:
        is_spent = max(run.iteration for run in runs) >= FIRST_SHARE * most
        is_over = meets_goal(runs) or trainers[0].schedule.has_answer(runs)
        return is_over or (is_spent and on_all_rows is not None)

    if not later:
        limit = deadline
        if deadline is not None and on_all_rows:
            limit = began + FIRST_SHARE * (deadline - began)
        first, cut_short = drive(
            trainers, first, monitor, deadline=limit, report=report, finished=ends_first_phase
        )
    numbers = kept_runs(trainers, first, initial)
    tested = [(trainers[number], first[number]) for number in numbers]
    if on_all_rows is None or cut_short == "cancelled":
        return Trained(tested, tested, cut_short)

    everywhere = on_all_rows()
    carrying = [everywhere[number] for number in numbers]
    if not later:
        # The runs go on in step, so that the history counts every iteration once.
        reached = max(run.iteration for run in first)
        try:
            with interruptible(stop_check(monitor, deadline)):
                later = [
                    trainer.carry_on(before, replace(run, iteration=reached))
                    for trainer, (before, run) in zip(carrying, tested, strict=True)
                ]
        except Interrupted as interrupted:
            return Trained(tested, tested, interrupted.reason)
    stopped = [replace(run, stop_reason=run.stop_reason or "max_iterations") for run in first]
    runs, cut_again = drive(
        [*trainers, *carrying],
        stopped + later,
        monitor,
        deadline=deadline,
        report=lambda runs: report(runs[count:]),
        finished=lambda runs: meets_goal(runs[count:]),
    )
    return Trained(tested, list(zip(carrying, runs[count:], strict=True)), cut_again or cut_short)
