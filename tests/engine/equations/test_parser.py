"""Expressions: their values, their mistakes and their limits."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netfit_engine.base.errors import InvalidInput, InvalidText
from netfit_engine.families.equations import Equations
from tests.support.equations import LAG, plant_of
from tests.support.plans import plan, refused, signal
from tests.support.tables import table


def value_of(text, x=0.7):
    plant, weights = plant_of({"outputs": {"y": text, "z": "x"}})
    return plant.simulate(weights, np.array([[x]])).outputs[0, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x ** 2", -0.49),
        ("2 ** -x ** 2", 2**-0.49),
        ("1 - x - 1 / 2 / 4", 0.175),
        ("(1e1 + .5) * +`x`", 7.35),
        ("1 + x > 1.5", 1.0),
        ("(x >= 0.7) + 2 * (x <= 0.6) + 4 * (x == 0.7) + 8 * (x != 0.7) + 16 * (x < 1)", 21.0),
        ("min(3, x, 1) + max(x, 2) + abs(-x) + sign(-x) + sign(0)", 2.4),
        ("where(x > 1, sqrt(-1), pi)", math.pi),
        *(
            (f"{name}(x)", getattr(math, name)(0.7))
            for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh")
        ),
    ],
)
def test_an_expression_has_its_usual_value(text, expected):
    assert value_of(text) == pytest.approx(expected, rel=1e-14)


def test_a_word_of_python_is_an_ordinary_name():
    network = {"parameters": {"lambda": 2, "τ": 3}, "outputs": {"y": "lambda * τ * `flow in`"}}
    plant, weights = plant_of(network)
    assert plant.simulate(weights, np.array([[5.0]])).outputs[0, 0] == 30


@pytest.mark.parametrize(
    ("rate", "marked", "nearest"),
    [
        ("(gian * u - x) / tau", "gian", "gain"),
        ("(gain * uu - x) / tau", "uu", "u"),
        ("gain * sqr(u) / tau", "sqr", "sqrt"),
        ("gain * ln(u) / tau", "ln", "log"),
        ("gain * u ^ tau", "^", None),
        ("gain u / tau", "u", None),
        ("(gain * u / tau", "", None),
        ("gain * exp(u, tau)", "exp(u, tau)", None),
        ("gain * (0 < u < tau)", "<", None),
        ("gain * y / tau", "y", None),
        ("gain * delay(x, tau)", "x", None),
        ("gain * delay(u, 2 * tau)", "2 * tau", None),
        ("gain * 1e999 * tau", "1e999", None),
        ("__import__('os').getpid()", "'", None),
        ("u.real", ".", None),
    ],
)
def test_a_mistake_has_its_place_and_the_nearest_name(rate, marked, nearest):
    with pytest.raises(InvalidText) as caught:
        plan(network=LAG | {"states": {"x": {"rate": rate}}})
    error = caught.value
    assert (error.pointer, error.nearest) == ("/network/states/x/rate", nearest)
    assert rate[slice(*error.span)] == marked
    assert f"character {error.span[0] + 1} " in str(error)


@pytest.mark.parametrize(
    ("changes", "pointer", "words"),
    [
        ({"define": {"a": "b", "b": "a + 1"}}, "/network/define/a", "itself"),
        ({"constants": {"tau": 1}}, "/network/constants/tau", "Rename"),
        ({"constants": {"time": 1}}, "/network/constants/time", "built in"),
        ({"constants": {"a b": 1}}, "/network/constants/a b", "cannot be a name"),
        ({"parameters": {"gain": 1, "tau": 1, "k": 1}}, "/network/parameters/k", "No expression"),
        ({"outputs": {"yy": "x"}}, "/network/outputs/yy", "Did you mean 'y'"),
        ({"outputs": {"y": "(" * 41 + "x" + ")" * 41}}, "/network/outputs/y", "40 levels"),
        ({"outputs": {"y": "-" * 3000 + "x"}}, "/network/outputs/y", "40 levels"),
        ({"outputs": {"y": "x+" * 2000 + "x"}}, "/network/outputs/y", "4,000 characters"),
        ({"define": {f"d{n}": "x+" * 1000 + "x" for n in range(30)}}, "/network", "40,000"),
        ({"outputs": {"y": "net(x)"}, "hidden": [10**9]}, "/network/hidden", "1,000 weights"),
        ({"outputs": {"y": "x + delay(u, 1e300)"}}, "/network", "dead time"),
        ({"outputs": {"y": "sign(x) + " * 150 + "x"}}, "/network", "20,000"),
        ({"hidden": [3]}, "/network/hidden", "there is none"),
    ],
)
def test_what_cannot_be_meant_is_refused(changes, pointer, words):
    found, message = refused(network=LAG | changes)
    assert found == pointer
    assert words in message


def test_the_equations_name_the_columns():
    data = table(other=signal(), u=signal(seed=1), y=signal(seed=2))
    made = plan(data, network=LAG, targets=None)
    assert (made.inputs, made.targets, made.dynamic) == (["u"], ["y"], True)
    assert refused(data, network=LAG, inputs=["u", "other"])[0] == "/inputs"
    assert refused(data, network=LAG, training={"algorithm": "bfgs"})[0] == "/training/algorithm"
    search = {"network.outputs": [{"y": "x"}, {"y": "x + other"}]}
    assert refused(data, network=LAG, search=search)[0] == "/search"


def test_a_long_chain_of_definitions_needs_no_deep_stack():
    define = {f"d{n}": f"d{n + 1}" + " + 1" * 40 for n in range(199)} | {"d199": "x"}
    plant, weights = plant_of({"define": define, "outputs": {"y": "d0"}})
    assert plant.simulate(weights, np.zeros((1, 1))).outputs[0, 0] == 199 * 40


PIECES = [
    *"()+-*/<>,`=!. e01x",
    "**",
    "a",
    "net(",
    "delay(",
    "where(",
    "min(",
    "sign(",
    "time",
    "s",
]
VALID = st.recursive(
    st.sampled_from(["x", "a", "s", "0", "1", "2.5", "time", "delay(x, a)"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(
            [
                *(
                    "({} + {})",
                    "{} * {}",
                    "{} / {}",
                    "({}) ** {}",
                    "({} < {})",
                    "max({}, {})",
                    "-{}",
                ),
                *("sign({})", "log({})", "net({})", "where({}, {}, s)"),
            ]
        ),
        parts,
        parts,
    ),
    max_leaves=8,
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | VALID)
def test_any_text_is_either_refused_or_run(text):
    network = {"parameters": {"a": 1}, "states": {"s": {"next": text}}, "outputs": {"y": "s"}}
    try:
        Equations.model_validate(network).system  # noqa: B018
    except InvalidInput as error:
        assert error.pointer == "/network/states/s/next"
        return
    plant, weights = plant_of(network)
    with np.errstate(all="ignore"):
        assert plant.linearize(weights, np.ones((3, plant.inputs))).outputs.shape == (3, 1)
