"""Fixtures that run the real thing: Redis, the API and Celery workers."""

import os
from pathlib import Path

import pytest

from tests.support.processes import Launcher


def pytest_addoption(parser):
    choices = ("chromium", "firefox")
    parser.addoption("--browser", choices=choices, default="chromium", help="for the web page")


@pytest.fixture
def launcher():
    """Starts `.redis()`, `.serve()`, `.api(url)` and `.worker(url)` for one test."""
    with Launcher() as launcher:
        yield launcher


@pytest.fixture(scope="module")
def module_launcher():
    """The same, for processes that a module's tests share."""
    with Launcher() as launcher:
        yield launcher


@pytest.fixture
def redis_server(launcher):
    """A private, empty Redis with `.url`, `.kill()` and `.start()`."""
    return launcher.redis()


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def service():
    """One `netfit serve` for all tests, with `.url`, `.redis_url` and `.log`."""
    with Launcher() as launcher:
        yield launcher.serve("--workers", 2)


@pytest.fixture(scope="session")
def client(service):
    """An httpx client of `service`."""
    return service.client


@pytest.fixture(scope="session")
def shared_data():
    return _folder("NETFIT_BENCHMARK_DATA", "the public benchmark data")


@pytest.fixture(scope="session")
def shared_cases():
    return _folder("NETFIT_REFERENCE_CASES", "networks and results saved by pyrenn")


def _folder(variable, content):
    path = os.environ.get(variable)
    if not path or not Path(path).is_dir():
        pytest.skip(f"{variable} does not name a folder of {content}, which netfit may not ship")
    return Path(path).resolve()
