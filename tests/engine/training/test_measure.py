"""A job shows its errors in one measure: the target's units, where it has one target."""

import numpy as np
import pytest

import netfit
from netfit.monitor import LocalMonitor


@pytest.mark.parametrize(
    "job",
    [
        {"network": {"type": "mlp", "hidden": []}, "validation": 0.3, "error_measure": "sum"},
        {"search": {"network.hidden": [[], [1]]}, "max_iterations": 10},
    ],
)
def test_the_errors_are_the_size_of_the_noise(job, monkeypatch):
    entries = []
    monkeypatch.setattr(LocalMonitor, "report", lambda _, entry: entries.append(entry))
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    model = netfit.fit({"x": x, "y": 900 * x + 50 * noise}, "y", progress=False, **job)

    shown = [entries[-1].held_out, entries[-1].training or model.leaderboard[0]["held_out"]]
    assert entries[-1].measure == "rmse"
    assert shown == pytest.approx([50, 50], rel=0.15)


def test_the_error_of_an_integrators_changes_is_not_given_the_targets_units(monkeypatch):
    entries = []
    monkeypatch.setattr(LocalMonitor, "report", lambda _, entry: entries.append(entry))
    u = np.random.default_rng(0).normal(size=200)
    network = {"type": "state_space", "states": 1, "hidden": [], "integrator": True}
    netfit.fit({"u": u, "y": u.cumsum()}, "y", network=network, max_iterations=3, progress=False)

    assert {entry.measure for entry in entries} == {"scaled_rmse"}
