"""Small models and jobs for tests that use the store directly."""

from functools import cache

import numpy as np

from netfit_engine.data.encoding import NumberCoding
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.fitting.outcome import Outcome
from netfit_engine.graph import INPUT, Connection, Graph, Layer
from netfit_engine.model.model import Member, Model
from netfit_engine.training.monitor import HistoryEntry
from netfit_store.records import Origin, Submission
from tests.support.plans import plan, signal
from tests.support.tables import table


def line_model(slope=2.0):
    """y = slope · x"""
    graph = Graph(1, (Layer(1, "linear", False),), (Connection(INPUT, 0, (0,)),))
    x, y = (NumberCoding(name=name, offset=0, scale=1) for name in "xy")
    return Model((x,), (y,), (Member(GraphDynamics(graph), np.array([float(slope)])),))


def slope_of(model):
    return model.members[0].weights[0]


def submission(*, search=False, seconds=10, **fields):
    chosen = _plan("auto" if search else "mlp").replace(expected_seconds=seconds)
    return Submission(plan=chosen, **fields)


@cache
def _plan(network):
    return plan(table(x=signal(), y=signal(seed=1)), network={"type": network})


def entries(*iterations):
    return [HistoryEntry(iteration=number, error=1 / (1 + number)) for number in iterations]


def claim(store, machine="here"):
    """Claims the task that Celery would deliver next, if there is one."""
    while first := store.database.quick.zrange("netfit:sent", 0, 0, withscores=True):
        [(task, place)] = first
        if lease := store.leases.claim(task.decode(), int(place), machine):
            return lease
    return None


def finish(store, lease, slope=2.0, history=()):
    outcome = Outcome(line_model(slope), "converged", {"rmse": 0.5})
    return store.leases.finish(lease, outcome, Origin(netfit_version="0", job=lease.job), history)


def run_job(store, slope=2.0, **fields):
    """Submits a job and ends it as a worker would. The queue must be empty."""
    job = store.jobs.submit(submission(**fields))
    finish(store, claim(store), slope, entries(0, 1))
    return store.jobs.get(job.id)


def blob_keys(store):
    return store.database.quick.keys("netfit:blob:*")
