"""The one loop: it advances runs side by side, and owns time, cancelling and checkpoints."""

from collections.abc import Callable, Sequence

import numpy as np

from netfit_engine.base.cores import Cores
from netfit_engine.base.interruption import interruptible
from netfit_engine.training.checkpoint import checkpoint_of
from netfit_engine.training.monitor import Interrupted, Monitor, Paused, StopReason, stop_check
from netfit_engine.training.run import Run
from netfit_engine.training.trainer import Trainer

_WORTH_A_THREAD = 2e7
"""Rows × weights². Smaller iterations are mostly Python, which threads only slow down."""
_WORTH_ALL_THREADS = 2e9


def drive(
    trainers: Sequence[Trainer],
    runs: list[Run],
    monitor: Monitor,
    *,
    deadline: float | None,
    report: Callable[[list[Run]], None] = lambda runs: None,
    finished: Callable[[list[Run]], bool] = lambda runs: False,
) -> tuple[list[Run], StopReason | None]:
    """The runs once all have stopped or are `finished`, and the reason if they were cut short.

    An interrupted iteration is dropped whole, so a resumed job repeats an undisturbed one.
    """
    check = stop_check(monitor, deadline, pauses=True)
    cores = Cores(monitor.cores, check)
    try:
        while not (finished(runs) or all(run.stop_reason for run in runs)):
            with interruptible(check):
                runs = _advanced(trainers, runs, cores)
            report(runs)
            if monitor.wants_checkpoint():
                monitor.save(checkpoint_of(runs))
    except Interrupted as interrupted:
        if interrupted.reason:
            return runs, interrupted.reason
        monitor.save(checkpoint_of(runs))
        raise Paused from None
    return runs, None


def _advanced(trainers: Sequence[Trainer], runs: list[Run], cores: Cores) -> list[Run]:
    """Middling runs take a thread each; large ones take turns on all threads, if their iterations
    can use several."""
    active = sum(not run.stop_reason for run in runs)
    schedule = trainers[0].schedule
    work = len(schedule.split.samples.targets) * schedule.dynamics.weight_count**2
    is_serial = schedule.training.optimizer().traits.takes_minibatches
    threads = active if work > _WORTH_A_THREAD and (is_serial or work < _WORTH_ALL_THREADS) else 1
    inner = cores.alone() if threads > 1 else cores

    def advance(pair: tuple[Trainer, Run]) -> Run:
        trainer, run = pair
        with np.errstate(all="ignore"):  # overflow is expected, and shows as an infinite error
            return run if run.stop_reason else trainer.step(run, inner)

    advanced: list[Run] = []
    cores.each(zip(trainers, runs, strict=True), advance, advanced.append, threads)
    return advanced
