import pytest
from pydantic import ValidationError

from netfit_engine.families.narx import Narx
from netfit_engine.planning.request import FitRequest
from netfit_engine.training.options import Training


def first_error(**request):
    with pytest.raises(ValidationError) as caught:
        FitRequest.model_validate(request)
    return caught.value.errors()[0]


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("k_max", "max_iterations"),
        ("steps", "max_iterations"),
        ("E_stop", "error_goal"),
        ("dampfac", "damping"),
        ("dampconst", "damping_factor"),
        ("rate", "learning_rate"),
    ],
)
def test_an_option_is_accepted_under_another_name_but_not_under_both(alias, name):
    assert getattr(Training.model_validate({alias: 7}), name) == 7
    error = first_error(training={alias: 7, name: 7})
    assert error["loc"] == ("training", alias)
    assert f"`{name}` and `{alias}`" in error["msg"]


def test_pyrenns_network_names():
    network = {"nn": [1, 4, 3, 1], "dIn": [1], "dOut": [2], "dIntern": [3]}
    assert FitRequest(network=network).network.model_dump() == (
        Narx(hidden=[4, 3], input_delays=[1], output_delays=[2], internal_delays=[3]).model_dump()
    )
    assert first_error(network={"nn": [1, 2, 1], "hidden": [2]})["loc"][-1] == "nn"
    assert first_error(network={"dOut": [1], "output_delays": [1]})["loc"][-1] == "dOut"


def test_e_stop_is_a_sum():
    assert Training.model_validate({"E_stop": 0.1}).error_measure == "sum"
    assert first_error(training={"E_stop": 0.1, "error_measure": "mean"})["loc"][-1] == "E_stop"


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, "auto"),
        ({"network": {}}, "auto"),
        ({"network": {"dynamic": True}}, "auto"),
        ({"network": {"hidden": [3]}}, "mlp"),
        ({"network": {"hidden": [3], "dOut": [1]}}, "narx"),
        ({"network": {"states": 2, "hidden": [3]}}, "state_space"),
        ({"network": {"hidden": [3]}, "preset": "pyrenn"}, "narx"),
        ({"network": {}, "preset": "textbook"}, "mlp"),
        ({"search": {"network.hidden": [[1], [2]]}}, "mlp"),
    ],
)
def test_a_missing_type_follows_from_the_fields(fields, kind):
    assert FitRequest.model_validate(fields).network.type == kind


@pytest.mark.parametrize("value", [True, False, "1"])
def test_no_number_is_taken_from_a_boolean_or_text(value):
    numeric = {
        name
        for name, schema in Training.model_json_schema()["properties"].items()
        if {"integer", "number"} & {part.get("type") for part in schema.get("anyOf", [schema])}
    }
    assert {"seed", "max_iterations", "regularization", "momentum"} <= numeric
    for name in numeric:
        assert first_error(training={name: value})["loc"][:2] == ("training", name)
    assert first_error(network={"hidden": [value]})["loc"][-2:] == ("hidden", 0)


def test_whole_floats_count_and_numbers_are_no_booleans():
    assert Training.model_validate({"max_iterations": 10.0}).max_iterations == 10
    assert first_error(network={"bypass": 1})["loc"][-1] == "bypass"


@pytest.mark.parametrize(
    ("field", "delays"),
    [
        ("output_delays", [0]),
        ("internal_delays", [0]),
        ("input_delays", [-1]),
        ("input_delays", [1, 1]),
        ("dOut", [2, 1, 2]),
    ],
)
def test_bad_delays_name_their_field(field, delays):
    assert field in first_error(network={"type": "narx", field: delays})["loc"]


def test_activations_match_the_hidden_layers():
    error = first_error(network={"hidden": [3, 3], "activation": ["relu"]})
    assert error["loc"][-1] == "activation"
