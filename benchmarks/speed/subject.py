"""netfit's side: the engine, called as a worker calls it."""

import os
import resource
import sys
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.speed.cases import Columns, Shape, as_columns, mean_seconds
from netfit_engine.base.cores import Cores
from netfit_engine.base.limits import Limits
from netfit_engine.data.roles import DataOptions
from netfit_engine.data.samples import Samples
from netfit_engine.data.summary import number_column
from netfit_engine.data.table import Table
from netfit_engine.fitting.fit import fit
from netfit_engine.fitting.runs import schedules_for
from netfit_engine.model.model import Model
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.planner import make_plan
from netfit_engine.planning.prepare import training_samples
from netfit_engine.planning.request import FitRequest
from netfit_engine.training.monitor import HistoryEntry
from netfit_engine.training.split import Split


@dataclass
class Stopwatch:
    """A monitor that keeps the history and offers every core."""

    start: float = field(default_factory=time.perf_counter)
    history: list[HistoryEntry] = field(default_factory=list)

    def report(self, entry: HistoryEntry) -> None:
        self.history.append(entry)

    def interruption(self) -> None:
        return None

    def wants_checkpoint(self) -> bool:
        return False

    def save(self, checkpoint: bytes) -> None:
        raise AssertionError("no checkpoint was asked for")

    def elapsed(self) -> float:
        return time.perf_counter() - self.start

    def cores(self) -> int:
        return os.cpu_count() or 1


def as_table(columns: Columns) -> Table:
    rows = len(next(iter(columns.values())))
    return Table(rows, {name: number_column(name, values) for name, values in columns.items()})


def prepared(columns: Columns, request: dict[str, Any]) -> tuple[Plan, Samples]:
    tables = [as_table(columns)]
    plan = make_plan(FitRequest.model_validate(request), DataOptions(), tables, None, Limits())
    return plan, training_samples(plan, tables, None)


def trained(columns: Columns, request: dict[str, Any]) -> tuple[Model, float, list[HistoryEntry]]:
    """The model, the seconds from the columns to that model and its metrics, and the history."""
    stopwatch = Stopwatch()
    model = fit(*prepared(columns, request), None, stopwatch).model
    return model, stopwatch.elapsed(), stopwatch.history


def plain_request(
    shape: Shape, iterations: int, algorithm: str = "lm", *, classic: bool = True
) -> dict[str, Any]:
    """The work that the peers do: one run with no bypass, no penalty and no early stop, and with
    the classic LM step."""
    network: dict[str, Any] = {"type": "mlp", "hidden": [shape.hidden], "bypass": False}
    training = {"algorithm": algorithm, "max_iterations": iterations, "restarts": 1}
    training |= {"regularization": 0, "min_change": 0, "error_goal": 0, "loss": "squared"}
    if shape.order:
        delays = list(range(shape.order + 1))
        network |= {"type": "narx", "input_delays": delays[:-1], "output_delays": delays[1:]}
        training["history"] = "zero"  # closed loop from the first iteration
    if algorithm == "lm" and classic:
        training["damping_factor"] = 10
    if algorithm == "backprop":
        training |= {"learning_rate": 0.01, "momentum": 0.002, "momentum_on": "previous_change"}
    targets = [f"y{number}" for number in range(shape.outputs)]
    return {"targets": targets, "network": network, "training": training}


def iteration_seconds(columns: Columns, request: dict[str, Any]) -> float:
    """The mean over a whole run, with its rejected steps and its bookkeeping."""
    first, *_, last = trained(columns, request)[2]
    return (last.seconds - first.seconds) / last.iteration


def gradient_seconds(shape: Shape, seconds: float) -> float:
    plan, samples = prepared(as_columns(*shape.data()), plain_request(shape, 1, "lbfgs"))
    network, training = plan.method.network, plan.method.training
    schedule = schedules_for(network, training, Split(samples), None)[0]
    stage, point = schedule.first(np.random.default_rng(0), 1.0)
    loss, cores = schedule.loss(stage), Cores(Stopwatch().cores)
    return mean_seconds(lambda: loss.gradient(point, cores), seconds)


def time_and_memory(shape: Shape, iterations: int) -> tuple[float, int]:
    """The seconds of an LM iteration, and the peak bytes of this process so far."""
    seconds = iteration_seconds(as_columns(*shape.data()), plain_request(shape, iterations))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)
