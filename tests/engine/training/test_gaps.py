"""What is accepted trains, however small and full of gaps the data is."""

import numpy as np
import pytest

from netfit_engine.base.errors import InvalidInput
from netfit_engine.fitting.fit import fit
from tests.support.plans import planned_samples
from tests.support.tables import table
from tests.support.training import Host, plant, search

NETWORKS = [
    {"type": "state_space", "states": 2, "hidden": []},
    {"type": "state_space", "states": 1, "hidden": [], "integrator": True},
    {"type": "narx", "output_delays": [1, 3], "hidden": []},
]


def gappy(random):
    rows = random.integers(4, 50)
    shares = {"u": random.choice([1, 0.7]), "y": random.uniform(0.03, 0.4), "z": 0.3}
    return {
        name: np.where(random.random(rows) < share, random.normal(size=rows), np.nan)
        for name, share in shares.items()
    }


@pytest.mark.parametrize("network", NETWORKS)
def test_a_job_is_refused_before_it_is_queued_or_else_trains(network):
    refusals = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        request = {"inputs": ["u"], "targets": ["y", "z"][: 1 + seed % 2], "network": network}
        request["roles"] = {"max_hold": [0, None][seed % 3 > 0]}
        request["training"] = {"max_iterations": 2, "validation": [0, 0.3][seed % 5 == 0]}
        try:
            plan, samples = planned_samples(table(**gappy(random)), **request)
        except InvalidInput:
            refusals += 1
            continue
        assert fit(plan, samples, None, Host()).metrics["rows_scored"] > 0
    assert 0 < refusals < 35


def test_a_tag_with_many_blanks_trains():
    columns = plant()
    columns["u"] = np.where(np.random.default_rng(0).random(400) < 0.3, np.nan, columns["u"])
    outcome, _ = search(
        columns, network={"dynamic": True}, training={"max_seconds": 1}, round_seconds=0.3
    )
    assert outcome.metrics["rows_scored"] > 350


def test_auto_tries_no_network_that_needs_more_measurements_than_there_are():
    columns = gappy(np.random.default_rng(17))
    request = {"inputs": ["u"], "targets": ["y", "z"], "network": {"dynamic": True}}
    outcome, _ = search(columns, training={"max_seconds": 0.3}, **request)
    assert outcome.metrics["rows_scored"] > 0
