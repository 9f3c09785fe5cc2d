"""A search's trials on all cores.

Small trials are mostly Python, so threads would only take turns. The calling thread runs trials
from the start, and other processes join in as they become ready. If one cannot start or dies, the
calling thread does its work, with the same results.
"""

import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from netfit.monitor import LocalMonitor
from netfit.trial_process import Materials, ProcessLost, TrialProcess, run_here
from netfit_engine.search.trials import Trial, TrialResult


class TrialPool:
    def __init__(self, materials: Materials, monitor: LocalMonitor, slots: int) -> None:
        self._materials, self._monitor, self._slots = materials, monitor, slots
        self._changed = threading.Condition()
        self._waiting: deque[tuple[int, Trial]] = deque()
        self._issued: list[Trial] = []
        self._results: dict[int, TrialResult] = {}
        self._started = 0
        self._ready: list[TrialProcess] = []
        self._is_closed = False

    def run(self, trials: Sequence[Trial], unawaited: int) -> tuple[list[TrialResult], list[Trial]]:
        """The results of all trials so far, in order, but for the last few; and those few."""
        with self._changed:
            self._waiting.extend(enumerate(trials, len(self._issued)))
            self._issued += trials
            self._changed.notify_all()
        while self._started < min(self._slots, len(trials) + unawaited) - 1:
            self._started += 1
            threading.Thread(target=self._feed_a_process, name="netfit", daemon=True).start()
        awaited = range(len(self._issued) - unawaited)

        def have_ended() -> bool:
            return all(number in self._results for number in awaited)

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or have_ended())
                if have_ended():
                    results = [self._results[number] for number in awaited]
                    return results, self._issued[awaited.stop :]
                number, trial = self._waiting.popleft()
            elapsed, cancelled = self._monitor.elapsed(), self._monitor.cancelled
            self._finish(
                number, run_here(self._materials, trial, elapsed, self._cores(), cancelled)
            )

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _cores(self) -> int:
        """A trial's share. Large trials release the GIL, and can use those that would idle."""
        at_once = min(len(self._ready) + 1, len(self._issued) - len(self._results))
        return max(self._monitor.cores() // max(at_once, 1), 1)

    def _finish(self, number: int, result: TrialResult) -> None:
        with self._changed:
            self._results[number] = result
            self._changed.notify_all()

    def _feed_a_process(self) -> None:
        with suppress(ProcessLost), TrialProcess.working_on(self._materials) as process:
            self._ready.append(process)
            try:
                while taken := self._take():
                    self._run_on(process, *taken)
            finally:
                self._ready.remove(process)

    def _take(self) -> tuple[int, Trial] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            return None if self._is_closed else self._waiting.popleft()

    def _run_on(self, process: TrialProcess, number: int, trial: Trial) -> None:
        monitor = self._monitor
        try:
            result = process.run(trial, monitor.elapsed(), self._cores(), monitor.cancelled)
        except BaseException:
            with self._changed:
                self._waiting.appendleft((number, trial))
                self._changed.notify_all()
            raise
        self._finish(number, result)
