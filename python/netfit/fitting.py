"""Training in the caller's process."""

import threading
from concurrent.futures import Future, wait
from os import PathLike
from typing import Any

from netfit.errors import warn
from netfit.keywords import INTERRUPTED, job_of
from netfit.limits import current_limits
from netfit.local import load, local_model
from netfit.local_job import LocalJob
from netfit.model import Model
from netfit.progress import Show, progress_bar
from netfit.tables import Data
from netfit_engine.base.errors import NetfitError
from netfit_engine.data.roles import DataOptions
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.operations.validation import validate
from netfit_engine.planning.planner import make_plan
from netfit_engine.planning.request import FitRequest

_SHOW_EVERY_SECONDS = 0.2


class _Request(FitRequest):
    data: DataOptions
    name: str | None = None


def fit(
    data: Data,
    targets: Any = None,
    *,
    initial_model: Model | str | PathLike[str] | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Model:
    """Train a model in this process, on all cores. Ctrl-C gives the best model so far.

    `data` is a pandas or Polars frame, a dict of arrays or a file's path, or a list of those for
    several recordings. `targets` are the columns to predict. With no `network`, netfit searches
    for one. The keywords are a job's fields, with those of `data` and `training` flattened in,
    and reading options. The usual ones:

    inputs         by default the other columns, less timestamps and indexes
    dynamic        whether rows are time steps; by default only with `time_column` or no inputs
    time_column    the time of each row; likewise `sequence_column` and `weight_column`
    step           the model's time step, such as 60 or "month"; by default the data's usual one
    max_seconds    the time budget, which is 60 for a search
    network        such as "mlp" or {"type": "state_space", "states": 4}
    task           "classification", for a numeric target that holds classes
    seed           the same seed gives the same model, unless `max_seconds` ends the run
    initial_model  a model, or its file, to continue from
    """
    document, sources = job_of(data, targets=targets, **keywords)
    request, limits = validate(_Request, document), current_limits()
    tables = []
    for source in sources:
        table, notes = source.read(limits)
        tables.append(table)
        warn(notes)
    initial = None
    if initial_model is not None:
        start = initial_model if isinstance(initial_model, Model) else load(initial_model)
        initial = import_model(start.export(), limits)
    plan = make_plan(request, request.data, tables, initial, limits)
    job = LocalJob(plan, tables, initial, limits)

    with progress_bar(progress) as show:
        outcome = _supervise(job, show)
    notes = list(dict.fromkeys([*plan.notes, *outcome.notes]))
    warn(notes)
    if outcome.stop_reason == "cancelled":
        warn([INTERRUPTED])
    facts = {name: value for name, value in vars(outcome).items() if name != "model"}
    facts |= {
        "name": request.name,
        "notes": notes,
        "leaderboard": [row.model_dump(mode="json") for row in outcome.leaderboard],
        "left_out": [part.model_dump(mode="json") for part in (*plan.left_out, *outcome.left_out)],
        "request": plan.request.model_dump(mode="json") | {"data": plan.roles.model_dump()},
    }
    return local_model(export_model(outcome.model, "json").content, facts)


def _supervise(job: LocalJob, show: Show) -> Outcome:
    """The job has a thread of its own, so Ctrl-C lands here and never inside an iteration."""
    result: Future[Outcome] = Future()

    def run() -> None:
        try:
            result.set_result(job.run())
        except BaseException as error:
            result.set_exception(error)

    def follow() -> Outcome:
        while not wait([result], _SHOW_EVERY_SECONDS).done:
            show(job.state())
        return result.result()

    try:
        threading.Thread(target=run, name="netfit", daemon=True).start()
        return follow()
    except KeyboardInterrupt as interrupt:
        if not job.cancel():
            raise
        try:
            return follow()
        except NetfitError:
            raise interrupt from None
    finally:
        job.cancel()
