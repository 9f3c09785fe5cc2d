"""Jobs run inside the test's process, and small systems to train on."""

import numpy as np
from scipy.signal import lfilter

from netfit_engine.base.limits import Limits
from netfit_engine.fitting.fit import fit
from netfit_engine.model.predict import Predictor
from netfit_engine.model.query import Query
from netfit_engine.search.running import run_trial
from netfit_engine.search.search import advance
from netfit_engine.search.trials import Round, Trial, TrialResult
from tests.support.plans import planned_samples
from tests.support.tables import table


class Host:
    """A monitor whose clock advances by `tick` with each reported iteration."""

    def __init__(self, *, interrupt=None, after=0, threads=1, tick=0.0, start=0.0):
        self.history, self.checkpoint = [], None
        self._interrupt, self._after, self._threads = interrupt, after, threads
        self._tick, self._start = tick, start

    def report(self, entry):
        self.history.append(entry)

    def interruption(self):
        return self._interrupt if len(self.history) >= self._after else None

    def wants_checkpoint(self):
        return False

    def save(self, checkpoint):
        self.checkpoint = checkpoint

    def elapsed(self):
        return self._start + self._tick * len(self.history)

    def cores(self):
        return self._threads


def train(columns, *, host=None, checkpoint=None, initial=None, **request):
    plan, samples = planned_samples(table(**columns), initial=initial, **request)
    return fit(plan, samples, initial, host or Host(), checkpoint)


def search(columns, *, slots=2, round_seconds=0.0, spoil=None, cancel_after=None, **request):
    """The outcome and the results. Documents travel as JSON, as they do between workers."""
    plan, samples = planned_samples(table(**columns), **request)
    results, rounds, awaited = [], 0, 0
    while True:
        now, cancelled = rounds * round_seconds, cancel_after is not None and rounds >= cancel_after
        pending = [result.trial for result in results[awaited:]]
        host = {"elapsed": now, "slots": slots, "cancelled": cancelled}
        step = advance(plan, samples, None, results[:awaited], pending=pending, **host)
        if not isinstance(step, Round):
            return step, results
        for sent in step.trials:
            trial = Trial.model_validate_json(sent.model_dump_json())
            if spoil and spoil(trial):
                result = TrialResult.lost(trial, "The worker died.")
            else:
                result = run_trial(plan, samples, None, trial, Host(start=now))
            results.append(TrialResult.model_validate_json(result.model_dump_json()))
        rounds, awaited = rounds + bool(step.trials), len(results) - step.unawaited


def predicted(model, inputs=None, **query):
    rows = None if inputs is None else np.array(inputs, float).reshape(len(inputs), -1)
    return Predictor(model, "model", Limits()).predict(Query(inputs=rows, **query))


def rmse(a, b):
    return float(np.sqrt(np.mean((np.ravel(a) - np.ravel(b)) ** 2)))


def surface(rows=200, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, rows))
    return {"a": a, "b": b, "y": np.sin(a) * b + rng.normal(0, noise, rows)}


def stairs(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, rows))
    return {"a": a, "b": b, "y": np.floor(6 * a) % 3 + 0.5 * b + rng.normal(0, 0.05, rows)}


def plant(rows=400, noise=0.01, seed=0, dead_time=1):
    """A saturating valve ahead of a damped resonance."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(-2, 2, rows).repeat(3)[:rows]
    y = lfilter([0] * dead_time + [0.3], [1, -1.2, 0.5], np.tanh(1.5 * u))
    return {"u": u, "y": y + rng.normal(0, noise, rows)}
