import pytest

from netfit_cli.client.job_request import apply_settings, column_names, integers, network
from netfit_cli.client.wording import READING_OPTIONS, in_command_line_terms
from netfit_reading import ReadOptions


def test_commas_separate_columns_unless_they_are_part_of_a_name():
    known = {"a", "b", "flow, l/s"}
    assert column_names(["a, b", "flow, l/s"], known) == ["a", "b", "flow, l/s"]
    assert column_names([""], known) == []
    assert column_names(None, known) is None


@pytest.mark.parametrize(
    ("text", "numbers"), [("1-3,24", [1, 2, 3, 24]), ("[20, 10]", [20, 10]), ("", []), ("0", [0])]
)
def test_lists_of_numbers(text, numbers):
    assert integers("--hidden", text) == numbers


@pytest.mark.parametrize("text", ["-1", "3-1", "1.5", "ten", "0-999999999"])
def test_a_bad_list_names_its_option(text, capsys):
    with pytest.raises(SystemExit) as stopped:
        integers("--hidden", text)
    assert stopped.value.code == 2
    assert "--hidden" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dynamic", "sizes", "expected"),
    [
        (None, {}, {}),
        (True, {}, {"type": "auto", "dynamic": True}),
        (False, {}, {"type": "auto", "dynamic": False}),
        (None, {"hidden": []}, {"type": "mlp", "hidden": []}),
        (True, {"hidden": [4]}, {"type": "narx", "hidden": [4]}),
        (None, {"output_delays": [1]}, {"type": "narx", "output_delays": [1]}),
        (None, {"states": 2}, {"type": "state_space", "states": 2}),
    ],
)
def test_options_imply_the_network(dynamic, sizes, expected):
    assert network(None, dynamic, **sizes) == expected


@pytest.mark.parametrize(("kind", "dynamic"), [("mlp", True), ("narx", False)])
def test_a_flag_that_contradicts_the_network_is_not_ignored(kind, dynamic):
    with pytest.raises(SystemExit):
        network(kind, dynamic)


def test_set_reaches_any_field():
    request = {"training": {"seed": 1}}
    words = ["training.restarts=3", "preset=pyrenn", "search.network.hidden=[[2],[4]]", "name=NaN"]
    apply_settings(request, words)
    assert request == {
        "training": {"seed": 1, "restarts": 3},
        "preset": "pyrenn",
        "search": {"network.hidden": [[2], [4]]},
        "name": "NaN",
    }


def test_advice_is_given_as_options():
    assert set(READING_OPTIONS) == set(ReadOptions.model_fields)
    assert in_command_line_terms("Raise `warmup`.") == "Raise --warmup."
    assert in_command_line_terms("Send missing=-0.5.").endswith("--read missing=-0.5")
