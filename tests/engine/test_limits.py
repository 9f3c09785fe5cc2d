"""Jobs and operations of odd shapes, against their estimates and their limits.

They run in a process whose memory and processor time are capped. Its clock is processor time, so a
busy machine changes little.
"""

import multiprocessing
import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import orjson
import psutil
import pytest

from netfit_engine.base.errors import LimitExceeded
from netfit_engine.base.interruption import interruptible
from netfit_engine.data.encoding import CategoryCoding
from netfit_engine.equations.loading import compile_kernels
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.fitting.fit import fit
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.model import Member, Model
from netfit_engine.model.query import History, Query
from netfit_engine.operations.answers import evaluate_on
from netfit_engine.operations.cost import ModelCosts
from netfit_engine.operations.requests import EvaluateOptions
from netfit_engine.planning.prepare import training_samples
from netfit_engine.search.running import run_trial
from netfit_engine.search.search import advance
from netfit_engine.search.trials import Round
from netfit_engine.training.monitor import stop_check
from tests.support.models import linear_model, number, predictor_of
from tests.support.plans import plan
from tests.support.tables import table
from tests.support.training import Host, plant, train

MIB = 2**20
JOB_BYTES = 400 * MIB
STATE_SPACE, DYNAMIC_AUTO = {"type": "state_space"}, {"type": "auto", "dynamic": True}


def cap():
    compile_kernels()
    train(plant(), network=STATE_SPACE, training={"max_iterations": 10})  # libraries load lazily
    resource.setrlimit(resource.RLIMIT_CPU, (400, 400))
    if sys.platform == "linux":
        most = psutil.Process().memory_info().data + 1500 * MIB
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), cap) as pool:
        yield lambda work, *arguments: pool.submit(work, *arguments).result()


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def draw(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


class ProcessorClock(Host):
    def __init__(self, cancel_at):
        super().__init__()
        self._began, self._cancel_at = time.process_time(), cancel_at

    def elapsed(self):
        return time.process_time() - self._began

    def interruption(self):
        return "cancel" if self.elapsed() >= self._cancel_at else None


def planned(rows, inputs, targets, sequence, network, training):
    rng, columns = np.random.default_rng(0), plant(rows)
    columns |= {f"x{n}": rng.normal(size=rows) for n in range(inputs - 1)}
    columns |= {f"y{n}": columns["y"] + rng.normal(size=rows) for n in range(targets - 1)}
    names = [name for name in columns if name.startswith("y")]
    roles = {"sequence_column": "run"} if sequence else {}
    data = table(**columns, **({"run": np.arange(rows) // sequence} if sequence else {}))
    request = {"targets": names, "network": network, "training": training}
    return plan(data, roles=roles, limits={"max_job_memory_bytes": JOB_BYTES}, **request), data


def run_job(made, samples, cancel_at=np.inf):
    """The outcome, and the seconds that it took."""
    host, results = ProcessorClock(cancel_at), []
    if not made.is_search:
        return fit(made, samples, None, host), host.elapsed()
    while True:
        now = {"elapsed": host.elapsed(), "cancelled": host.interruption() == "cancel"}
        step = advance(made, samples, None, results, slots=1, check=stop_check(host), **now)
        if not isinstance(step, Round):
            return step, host.elapsed()
        results += [run_trial(made, samples, None, trial, host) for trial in step.trials]


def job_memory(seed):
    """The estimate and the peak of the first job of the seed that is not refused."""
    rng = np.random.default_rng(seed)
    while True:
        inputs, targets = draw(rng, 1, 1500), draw(rng, 1, 8)
        rows = max(draw(rng, 100_000, 1_500_000) // (inputs + targets), 100)
        hidden, delays = [draw(rng, 1, 30)], list(range(1, 1 + draw(rng, 1, 12)))
        network = [
            {"type": "mlp", "hidden": hidden},
            {"type": "narx", "hidden": hidden, "input_delays": delays, "output_delays": delays},
            STATE_SPACE | {"hidden": hidden, "states": draw(rng, 1, 12)},
            {"type": "auto", "dynamic": bool(rng.integers(2))},
        ][seed % 4]
        is_dynamic = network["type"] != "mlp" and network.get("dynamic", True)
        sequence = draw(rng, 40, 400) if is_dynamic and rng.random() < 0.5 else None
        training = {"max_seconds": 1}
        if network["type"] != "auto":
            training["algorithm"] = str(rng.choice(["lm", "lm", "bfgs", "lbfgs"]))
        try:
            made, data = planned(rows, inputs, targets, sequence, network, training)
        except LimitExceeded:
            continue
        shape = (rows, inputs, targets, sequence, network, training)
        peak = peak_bytes(lambda: run_job(made, training_samples(made, [data], None)))  # noqa: B023
        return made.memory_bytes, peak, shape


@pytest.mark.parametrize("seed", range(8))
def test_a_job_needs_no_more_memory_than_its_estimate(capped, seed):
    estimate, peak, shape = capped(job_memory, seed)
    assert peak <= estimate <= JOB_BYTES, shape


def job_seconds(shape, cancel_at):
    made, data = planned(*shape, {"max_seconds": 2, "max_iterations": 10**6})
    outcome, seconds = run_job(made, training_samples(made, [data], None), cancel_at)
    return outcome.stop_reason, seconds


@pytest.mark.parametrize(
    "shape",
    [
        (200, 2000, 1, None, STATE_SPACE),
        (150_000, 1, 1, 15, DYNAMIC_AUTO),
        (150_000, 1, 1, 15, STATE_SPACE),
        (500_000, 1, 1, None, STATE_SPACE),
    ],
    ids=["wide", "many sequences in a search", "many sequences", "long"],
)
def test_a_job_ends_in_time_and_soon_after_a_cancel(capped, shape):
    """The bounds leave room for a slow processor."""
    reason, seconds = capped(job_seconds, shape, np.inf)
    assert seconds < 2 * 2.5
    reason, seconds = capped(job_seconds, shape, 0.2)
    assert reason == "cancelled"
    assert seconds < 0.2 + 2 * 1.0


def model_of(network, inputs, targets, members=1, history="replay"):
    dynamics = network.dynamics(*(sum(c.width for c in codings) for codings in (inputs, targets)))
    weights = np.random.default_rng(0).normal(0, 0.1, dynamics.weight_count) / (1 + dynamics.memory)
    member = Member(dynamics, weights, history, network, 1e-3, 50)
    return Model(tuple(inputs), tuple(targets), (member,) * members, dynamics.memory)


def operation_memory(seed):
    rng = np.random.default_rng(seed)
    inputs = [number(f"u{n}") for n in range(draw(rng, 1, 30))]
    targets = [number(f"y{n}") for n in range(draw(rng, 1, 8))]
    hidden, far = [draw(rng, 1, 100)], draw(rng, 1, 40)
    network, history = [
        (Mlp(hidden=hidden), "replay"),
        (Narx(hidden=hidden, input_delays=[0, far], output_delays=[far]), "replay"),
        (StateSpace(hidden=hidden, states=far), "fit"),
    ][seed % 3]
    model = model_of(network, inputs, targets, draw(rng, 1, 20), history)
    predictor, kind = predictor_of(model), seed // 3 % 3
    costs = ModelCosts(predictor)
    width = model.state_size + len(inputs) + len(targets)
    rows = 1 + 300_000 // width**2 if kind == 1 else draw(rng, 2000, 20_000)
    values = rng.normal(size=(rows + 60, len(inputs) + len(targets)))
    if kind == 2:
        data = [table(**{c.name: values[:, n] for n, c in enumerate(inputs + targets)})]
        options = EvaluateOptions(horizon=draw(rng, 1, 300))
        cost, work = costs.evaluate(data, options), lambda: evaluate_on(model, data, options)
    else:
        past = History(*np.split(values[:60], [len(inputs)], axis=1))
        query = Query(values[60:, : len(inputs)], history=past)
        cost = costs.jacobian(query) if kind else costs.predict(query)

        def work():
            reply = jacobian(predictor, query) if kind else predictor.predict(query).reply()
            orjson.dumps(reply, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)

    return cost.bytes, peak_bytes(work)


@pytest.mark.parametrize("seed", range(7))
def test_an_operation_needs_no_more_memory_than_its_estimate(capped, seed):
    estimate, peak = capped(operation_memory, seed)
    assert peak <= estimate


def test_scoring_many_categories_holds_only_a_few_rows_one_hot():
    kinds = [CategoryCoding(name=name, categories=np.arange(1000.0).tolist()) for name in "uy"]
    model = model_of(Mlp(hidden=[2]), kinds[:1], kinds[1:])
    data = table(u=np.arange(20_000) % 1000, y=np.arange(20_000) % 1000)
    assert peak_bytes(lambda: evaluate_on(model, [data], EvaluateOptions())) < 50 * MIB


def test_many_members_are_run_a_few_rows_at_a_time():
    one = linear_model(output_gains={1: 0.5}, constant=1.0)
    predictor = predictor_of(replace(one, members=one.members * 300))
    query, replies = Query(steps=30_000, initial="zero"), []
    expected = predictor_of(one).predict(query).outputs
    assert peak_bytes(lambda: replies.append(predictor.predict(query))) < 12 * MIB
    np.testing.assert_allclose(replies[0].outputs, expected, rtol=1e-12)


def test_one_long_run_is_checked_on_its_way():
    model = model_of(Narx(hidden=[100, 100], output_delays=[1]), [number("u")], [number("y")])
    member, inputs, checks = model.members[0], np.ones((30_000, 1)), []
    with interruptible(lambda: checks.append(1)):
        run = member.dynamics.simulate(member.weights, inputs)
    assert len(checks) >= 3
    whole = member.dynamics.simulate(member.weights, inputs, keep_layers=True)
    np.testing.assert_array_equal(run.outputs, whole.outputs)
