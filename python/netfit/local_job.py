"""One job in this process: a single fit, or the rounds of a search."""

from contextlib import closing

from netfit.documents import Document
from netfit.limits import LocalLimits
from netfit.monitor import LocalMonitor
from netfit.trial_pool import TrialPool
from netfit.trial_process import start_ahead
from netfit_engine.data.table import Table
from netfit_engine.equations.loading import compile_kernels
from netfit_engine.fitting.fit import fit
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.prepare import training_samples
from netfit_engine.search.search import advance
from netfit_engine.search.trials import Trial, TrialResult
from netfit_engine.training.monitor import stop_check

_EARLY_PROCESSES = 3
"""Any more start once there are trials for them."""
_LOADING = "Loading the numerical kernels. The first time, compiling them can take a minute."


class LocalJob:
    """`run` works on one thread, while another calls `state` and `cancel`."""

    def __init__(
        self, plan: Plan, tables: list[Table], initial: Model | None, limits: LocalLimits
    ) -> None:
        """`tables` is emptied once the samples are made."""
        self._plan, self._tables, self._initial = plan, tables, initial
        cores = limits.usable_cores()
        self._monitor = LocalMonitor(min(cores, plan.max_threads or cores))
        room = limits.max_job_memory_bytes // max(plan.memory_bytes, 1)
        self._slots = max(min(self._monitor.cores(), room), 1)
        self._results: list[TrialResult] = []
        self._has_started = False

    def run(self) -> Outcome:
        if self._plan.is_search:  # they take a second, and this process has work meanwhile
            start_ahead(min(self._slots - 1, _EARLY_PROCESSES))
        compile_kernels()  # before the clock starts
        self._monitor.set_clock(0.0)
        samples = training_samples(self._plan, self._tables, self._initial)
        self._tables.clear()
        self._has_started = True
        if not self._plan.is_search:
            return fit(self._plan, samples, self._initial, self._monitor)
        materials, monitor = (self._plan, samples, self._initial), self._monitor
        with closing(TrialPool(materials, monitor, self._slots)) as pool:
            pending: list[Trial] = []
            while True:
                step = advance(
                    *materials,
                    self._results,
                    pending=pending,
                    elapsed=monitor.elapsed(),
                    slots=self._slots,
                    cancelled=monitor.cancelled.is_set(),
                    check=stop_check(monitor),
                )
                if isinstance(step, Outcome):
                    return step
                if step.history:
                    monitor.report(step.history)
                self._results, pending = pool.run(step.trials, step.unawaited)

    def cancel(self) -> bool:
        """Whether training had begun, so that a model is worth waiting for."""
        self._monitor.cancelled.set()
        return self._has_started

    def state(self) -> Document:
        """As a service shows a job."""
        entry = self._monitor.last_entry
        return {
            "status": "running",
            "waiting": None if self._has_started else _LOADING,
            "trials": len(self._results),
            "progress": entry
            and entry.model_dump() | {"fraction": self._fraction(entry.iteration)},
        }

    def _fraction(self, iteration: int) -> float | None:
        training, shares = self._plan.request.training, []
        if training.max_seconds:
            shares.append(self._monitor.elapsed() / training.max_seconds)
        if training.max_iterations and not self._plan.is_search:
            shares.append(iteration / training.max_iterations)
        return min(max(shares), 1.0) if shares else None
