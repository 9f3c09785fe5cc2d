from itertools import product

import numpy as np
import pytest

from netfit_engine.training.monitor import Paused
from tests.support.training import Host, plant, surface, train

JOBS = {
    "mlp": (surface, {"type": "mlp", "hidden": [5]}),
    "narx": (plant, {"type": "narx", "hidden": [3], "output_delays": [1, 2]}),
    "state_space": (plant, {"type": "state_space", "states": 2, "hidden": [3]}),
}


def weights(outcome):
    return np.concatenate([member.weights for member in outcome.model.members])


def run(job, host=None, checkpoint=None, **training):
    make, network = JOBS[job]
    training = {"max_iterations": 20, "restarts": 2} | training
    return train(make(), host=host, checkpoint=checkpoint, network=network, training=training)


@pytest.mark.parametrize(
    ("algorithm", "job"), [*product(["lm", "bfgs", "lbfgs", "backprop"], JOBS), ("adam", "mlp")]
)
def test_a_resumed_job_ends_as_an_undisturbed_one(algorithm, job):
    checkpoint = None
    for after in (2, 5, 6):
        host = Host(interrupt="pause", after=after)
        with pytest.raises(Paused):
            run(job, host, checkpoint, algorithm=algorithm, validation=0.2)
        checkpoint = host.checkpoint
    resumed = run(job, Host(threads=2), checkpoint, algorithm=algorithm, validation=0.2)
    assert (
        weights(resumed).tolist() == weights(run(job, algorithm=algorithm, validation=0.2)).tolist()
    )


@pytest.mark.parametrize("job", JOBS)
def test_the_history_counts_from_zero_and_the_seed_matters(job):
    host = Host()
    outcome = run(job, host, restarts=1)
    assert [entry.iteration for entry in host.history] == list(range(21))
    assert outcome.stop_reason == "max_iterations"
    assert not np.array_equal(weights(outcome), weights(run(job, restarts=1, seed=2**63 - 1)))


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("after", [0, 2, 15])
def test_a_cancel_in_any_stage_keeps_a_model(job, after):
    host = Host(interrupt="cancel", after=after)
    outcome = run(job, host)
    assert (outcome.stop_reason, len(host.history)) == ("cancelled", max(after, 1))
    assert outcome.metrics["targets"]["y"]["r2"] > -0.1


def test_time_ends_a_job():
    host = Host(tick=1.0)
    assert run("mlp", host, max_seconds=4).stop_reason == "max_seconds"
    assert len(host.history) == 4


@pytest.mark.parametrize("job", JOBS)
def test_a_job_carries_on_where_its_initial_model_ended(job):
    make, network = JOBS[job]
    first, second = Host(), Host()
    brief = {"max_iterations": 9}  # so that no rows are reserved, and the errors compare
    model = train(make(), host=first, network=network, training=brief).model
    more = train(make(), host=second, initial=model, training=brief).model
    # A model keeps no initial states, so they are fitted anew.
    tolerance = 0.05 if job == "state_space" else 1e-9
    assert second.history[0].error == pytest.approx(first.history[-1].error, rel=tolerance)
    assert second.history[-1].error < second.history[0].error
    assert len(more.members) == len(model.members)
    assert train(make(seed=5), initial=model).model.targets[0].scale == model.targets[0].scale


@pytest.mark.parametrize(
    ("hidden", "algorithm"), [([20], "lm"), ([64, 64], "lbfgs"), ([64, 64], "adam")]
)
def test_threads_change_no_weight(hidden, algorithm):
    training = {"max_iterations": 8, "algorithm": algorithm}
    request = {"network": {"type": "mlp", "hidden": hidden}, "training": training}
    one, two = (train(surface(4000), host=Host(threads=n), **request) for n in (1, 2))
    assert weights(one).tolist() == weights(two).tolist()


@pytest.mark.parametrize("spoil", [b'"version":1', b'"version":3', b"{"])
def test_a_job_starts_again_from_a_checkpoint_that_it_cannot_use(spoil):
    paused, again = Host(interrupt="pause", after=5), Host()
    with pytest.raises(Paused):
        run("narx", paused)
    outcome = run("narx", again, paused.checkpoint.replace(b'"version":2', spoil))
    assert again.history[0].iteration == 0
    assert weights(outcome).tolist() == weights(run("narx")).tolist()
