from pathlib import Path

import pandas as pd
import pytest

import netfit

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def train():
    return pd.read_csv(EXAMPLES / "tank_train.csv")[:400]


@pytest.fixture(scope="session")
def log():
    return pd.read_csv(EXAMPLES / "tank_test.csv")[:200]


@pytest.fixture(scope="session")
def remote(service):
    with netfit.Client(service.url) as client:
        yield client


@pytest.fixture(scope="session")
def local_tank(train):
    network = {"hidden": [3], "input_delays": range(1, 3), "output_delays": (1, 2)}
    return netfit.fit(train, "level", network=network, validation=0.2, max_iterations=20)


@pytest.fixture(scope="session", params=["in this process", "on the service"])
def place(request):
    """Puts a model where the test is to use it."""
    if request.param == "in this process":
        return lambda model: model
    return request.getfixturevalue("remote").publish


@pytest.fixture(scope="session")
def tank(local_tank, place):
    return place(local_tank)
