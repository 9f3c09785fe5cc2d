import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import lfilter

from netfit_engine.base.cores import Cores
from netfit_engine.families.narx import Narx
from netfit_engine.families.state_space import StateSpace
from netfit_engine.model.query import History
from netfit_engine.training.options import FilledTraining
from netfit_engine.training.poles import PoleLimit
from netfit_engine.training.split import Split
from netfit_engine.training.trainer import Trainer
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import predicted, train

NETWORKS = [Narx(hidden=[], input_delays=[1, 2], output_delays=[1, 2, 4]), StateSpace(hidden=[])]


def drifting_lag(seed, rows=300):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=rows // 5).repeat(5)
    drift = 0.3 * np.exp(np.linspace(-3, 1, rows)) + rng.normal(0, 0.05, rows)
    return {"u": u, "y": lfilter([0, 0.3], [1, -0.7], u) + drift}


def schedule_of(network, seed):
    _, samples = planned_samples(table(**drifting_lag(seed)), network={"dynamic": True})
    return network.schedule(Split(samples), FilledTraining(max_iterations=30))


@pytest.mark.parametrize("network", NETWORKS)
def test_the_excess_has_the_slope_that_it_states(network):
    schedule = schedule_of(network, 0)
    stage, origin = schedule.resume(np.zeros(schedule.dynamics.weight_count))
    limit = PoleLimit.of(schedule.loss(stage), origin)
    point = 2 * np.random.default_rng(1).normal(size=len(origin))
    slopes = approx_fprime(point, lambda x: limit.overstep(x).excess)
    np.testing.assert_allclose(limit.overstep(point).gradient, slopes, atol=1e-5)
    assert limit.overstep(origin) is None


@pytest.mark.parametrize("network", NETWORKS)
def test_training_learns_within_the_limit(network):
    trainer = Trainer(schedule_of(network, 0))
    run = trainer.start(0, np.full(trainer.schedule.dynamics.weight_count, 0.1))
    while not run.stop_reason:
        run = trainer.step(run, Cores())
    member = trainer.member(run.best)
    transition = member.dynamics.linearize(member.weights, np.zeros((1, 1)))[2][0]
    assert np.abs(np.linalg.eigvals(transition)).max() <= 1 + 1e-9
    assert run.best.error < 0.1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("network", NETWORKS)
def test_a_growing_disturbance_gives_no_model_that_runs_away(network, seed):
    training = {"noise": "white", "max_iterations": 30, "restarts": 1}
    options = network.model_dump(exclude_defaults=True) | {"type": network.type}
    model = train(drifting_lag(seed), network=options, training=training).model
    history = History(np.ones((20, 1)), np.ones((20, 1)))
    assert np.abs(predicted(model, np.zeros(3000), history=history).outputs).max() < 20
