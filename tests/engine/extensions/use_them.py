"""Run against an engine that has the four additions."""

import numpy as np
import pytest

from netfit_engine.base.limits import Limits
from netfit_engine.formats.registry import export_model, import_model
from netfit_engine.training.monitor import Paused
from tests.engine.formats.test_runtimes import Compiled, session_of
from tests.support.plans import refused
from tests.support.training import Host, predicted, rmse, search, surface, train

X = np.linspace(-2, 2, 100)


@pytest.mark.parametrize("network", [{"activation": "softplus", "hidden": [4]}, {"waves": 2}])
def test_an_activation_and_a_family_train_and_export(network, tmp_path):
    model = train({"x": X, "y": np.sin(X)}, network=network).model
    model = import_model(export_model(model, "json").content, Limits())
    outputs = predicted(model, X).outputs
    assert rmse(outputs, np.sin(X)) < 0.01
    np.testing.assert_allclose(session_of(model).run(None, {"inputs": X[:, None]})[0], outputs)
    compiled = Compiled(model, tmp_path)
    compiled.library.netfit_step(compiled.state.ctypes, X[:1].ctypes, compiled.outputs.ctypes)
    np.testing.assert_allclose(compiled.outputs, outputs[0])


def test_auto_tries_the_family():
    outcome, _ = search({"x": X, "y": np.sin(X)}, cancel_after=2, training={"max_seconds": 2})
    assert any(row.candidate.startswith("wave") for row in outcome.leaderboard)


def test_the_likelihood_is_what_is_minimised():
    data = {"x": X, "y": X + 5 * (np.arange(100) % 10 == 0)}
    errors = {}
    for loss in ("squared", "cauchy"):
        training = {"loss": loss, "algorithm": "bfgs"}
        model = train(data, network={"hidden": []}, training=training).model
        errors[loss] = rmse(predicted(model, X).outputs, X)
    assert errors["cauchy"] < 0.01 < 0.4 < errors["squared"]


def test_the_algorithm_trains_resumes_and_has_its_options():
    training = {"algorithm": "steepest", "learning_rate": 0.1, "restarts": 1}
    request = {"network": {"type": "mlp"}, "training": training}
    host = Host(interrupt="pause", after=20)
    with pytest.raises(Paused):
        train(surface(), host=host, **request)
    resumed = train(surface(), checkpoint=host.checkpoint, **request)
    assert resumed.metrics == train(surface(), **request).metrics
    assert resumed.metrics["targets"]["y"]["r2"] > 0.5
    _, message = refused(network={"type": "mlp"}, training={"learning_rate": 0.1})
    assert "`steepest`" in message
