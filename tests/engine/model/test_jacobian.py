"""The jacobian against hand values and against finite differences of `predict`."""

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose

from netfit_engine.base.errors import LimitExceeded
from netfit_engine.model.jacobian import jacobian
from netfit_engine.model.query import History, Query
from tests.support.models import (
    linear_model,
    median_with_a_runaway,
    number,
    predict,
    predictor_of,
    random_model,
)

SMOOTH = ["tanh", "sigmoid", "linear"]


def test_matrices_and_operating_point_are_in_the_users_units():
    model = linear_model({0: 3.0, 1: 2.0}, {1: 0.5}, u=number("u", 3, 2), y=number("y", -5, 40))
    reply = jacobian(predictor_of(model), Query([[1]], history=History([[10]], [[8]])))
    reply = orjson.loads(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY))
    assert reply["state_names"] == ["u[t-1]", "y[t-1]"]
    expected = {"A": [[0, 0], [2, 0.5]], "B": [[1], [3]], "C": [[2, 0.5]], "D": [[3]]}
    for name, matrix in expected.items():
        assert_allclose(reply[name], [matrix])
    point = {"state": [10, 8], "input": [1], "next_state": [1, 27], "output": [27]}
    for name, values in point.items():
        assert_allclose(reply["operating_point"][name], [values])


@pytest.mark.parametrize("seed", range(30))
def test_the_local_model_follows_a_small_change_of_the_inputs(seed):
    rng = np.random.default_rng(seed)
    kind = {"dynamic": seed % 3 > 0, "classifier": seed % 4 == 0}
    while not (model := random_model(rng, **kind, categories=False, activations=SMOOTH)).inputs:
        pass
    inputs, change = rng.normal(size=(2, 10, len(model.inputs)))
    up, down = (predict(model, inputs + h * change, initial="zero").outputs for h in (1e-5, -1e-5))
    reply = jacobian(predictor_of(model), Query(inputs, initial="zero"))
    if model.is_dynamic:
        state, followed = np.zeros(len(reply["state_names"])), []
        for a, b, c, d, du in zip(*(reply[name] for name in "ABCD"), change, strict=True):
            followed.append(c @ state + d @ du)
            state = a @ state + b @ du
    else:
        followed = np.einsum("roi,ri->ro", reply["jacobian"], change)
    assert_allclose(followed, (up - down) / 2e-5, atol=1e-7)


def test_a_median_follows_its_middle_member():
    reply = jacobian(predictor_of(median_with_a_runaway()), Query([[1]] * 30, initial="zero"))
    assert reply["C"][-1].tolist() == [[0.5, 0, 0]]


def test_matrices_too_large_to_send_are_refused():
    with pytest.raises(LimitExceeded, match="fewer rows"):
        jacobian(predictor_of(linear_model({9000: 1.0})), Query([[1]], initial="zero"))
