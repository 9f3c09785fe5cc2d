"""Gaps, time, sequences, categories and scales."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from netfit_engine.data.roles import ColumnRoles
from netfit_engine.data.table import StrayValue, Table
from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.model.model import Member, Model
from netfit_engine.planning.prepare import samples_for, training_samples
from tests.support.plans import MLP, NARX, omitted, plain, plan, planned_samples, refused, signal
from tests.support.tables import table

RAW = {"scaling": "none"}
TIMED = {"time_column": "t"}


def runs(samples):
    """The first input's values in each sequence."""
    return [samples.inputs[list(rows), 0].tolist() for rows in samples.sequences]


def test_static_rows_need_every_input_and_some_target():
    data = table(u=[0, None, 2, 3, 4], y=[0, 1, None, None, 4], z=[0, 1, 2, None, 4])
    made, samples = planned_samples(data, targets=["y", "z"], network=MLP, training=RAW)
    assert runs(samples) == [[0, 2, 4]]
    np.testing.assert_array_equal(samples.targets, [[0, 0], [np.nan, 2], [4, 4]])
    assert omitted(made) == {"u": 1, "y": 2, "z": 1}


def test_an_input_that_is_not_held_splits_a_sequence_and_a_missing_target_does_not():
    data = table(u=[0, 1, 2, 3, None, 5, None, 7, 8, 9], y=[0, None, *range(8)])
    made, samples = planned_samples(data, roles={"max_hold": 0}, network=NARX, training=RAW)
    assert runs(samples) == [[0, 1, 2, 3], [7, 8, 9]]
    assert np.isnan(samples.targets[1, 0])
    assert omitted(made) == {"u": 2, "y": 1, None: 1}


def test_data_with_no_usable_row_names_the_gaps():
    assert "'u'" in refused(table(u=[1, None], v=[None, 1], y=[1, 2]), network=MLP)[1]
    assert refused(table(u=[1, 2], y=[None, None]))[0] == "/targets/0"
    assert (
        refused(table(u=range(5), y=[1, None, None, None, None]), network=NARX)[0] == "/targets/0"
    )


def test_row_weights():
    roles = {"weight_column": "w"}
    data = table(u=range(4), y=range(4), w=[3, None, 0, 1])
    made, samples = planned_samples(data, roles=roles, network=MLP)
    assert samples.row_weights.tolist() == pytest.approx([1.5, 0.5])
    assert omitted(made) == {"w": 2}
    _, samples = planned_samples(data, roles=roles, network=NARX)
    assert samples.row_weights.tolist() == pytest.approx([3, 0, 0, 1])
    pointer, message = refused(table(u=[0, 1], y=[0, 1], w=[1, -1]), roles=roles)
    assert (pointer, "row 2" in message) == ("/data/weight_column", True)
    assert "weight" in refused(table(u=[0, 1], y=[0, 1], w=[0, 0]), roles=roles)[1]


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ({"stray": StrayValue(row=7, value="ERR")}, "row 7 has 'ERR'"),
        ({"suspect_value": -200}, "missing=-200"),
    ],
)
def test_an_ambiguous_column_is_refused_only_where_it_is_used(summary, message):
    data = table({"v": summary}, u=signal(), v=signal(), y=signal())
    assert message in refused(data)[1]
    assert plan(data, inputs=["u"]).left_out == []


def test_rows_are_sorted_by_time_and_split_at_long_gaps():
    times = [2, 1, 0, 20, 21.05, 22, 23]
    made, samples = planned_samples(
        table(t=times, u=times, y=times), roles=TIMED, network=NARX, training=RAW
    )
    assert runs(samples) == [[0, 1, 2], [20, 21.05, 22, 23]]
    assert omitted(made) == {"t": 17}
    assert "sorted" in made.notes[0]


def test_months_are_even_steps():
    months = np.arange("2020-01", "2023-01", dtype="datetime64[M]").astype("datetime64[s]")
    data = table({"t": {"type": "time"}}, t=months.astype(float), y=signal(36))
    assert planned_samples(data, roles=TIMED)[1].sequences == (range(36),)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 2, 2, 3, 4], "Row 4 has the same time as row 3"),
        ([0, 1, 2, 0, 1, 2], "sequence_column"),
        (list("abcdef"), "must hold numbers"),
    ],
)
def test_unusable_times_are_refused(times, message):
    pointer, said = refused(table(t=times, u=range(6), y=range(6)), roles=TIMED, network=NARX)
    assert pointer == "/data/time_column"
    assert message in said


def test_a_dynamic_job_uses_the_one_column_of_timestamps_if_it_orders_the_rows():
    def planned(times, **request):
        return plan(table({"t": {"type": "time"}}, t=times, u=signal(), y=signal()), **request)

    uneven = np.delete(np.arange(42) * 60, [7, 20])
    found = planned(uneven, network=NARX)
    assert (found.roles.time_column, found.roles.step) == ("t", 60)
    assert not planned(uneven).dynamic
    dates_of_hourly_rows = planned(np.arange(40) // 24 * 86400, network=NARX)
    assert dates_of_hourly_rows.roles.time_column is None
    assert "taken as one step" in dates_of_hourly_rows.notes[0]


def test_sequence_columns_and_datasets_are_never_joined():
    first = table(run=list("aaabbb"), u=range(6), y=range(6))
    second = table(Y=range(3), u=[6, 7, 8], run=list("bbb"))
    roles = {"sequence_column": "run"}
    _, samples = planned_samples(first, second, roles=roles, network=NARX, training=RAW)
    assert runs(samples) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_interleaved_sequences_are_told_apart_by_time():
    data = table(run=list("ababab"), t=[0, 0, 1, 1, 2, 2], u=range(6), y=range(6))
    roles = TIMED | {"sequence_column": "run"}
    _, samples = planned_samples(data, roles=roles, network=NARX, training=RAW)
    assert runs(samples) == [[0, 2, 4], [1, 3, 5]]


def test_datasets_must_agree():
    assert "Dataset 2" in refused(plain(), table(y=signal()))[1]
    assert "one type" in refused(plain(), table(u=["a"], y=[1]))[1]
    in_cm, in_mm = (table({"y": {"unit": unit}}, u=signal(), y=signal()) for unit in ("cm", "mm"))
    assert "in cm in one dataset and in mm" in refused(in_cm, in_mm)[1]


@pytest.mark.parametrize("seed", range(40))
def test_sequences_hold_exactly_the_usable_neighbouring_steps(seed):
    random = np.random.default_rng(seed)
    times = random.permutation(np.flatnonzero(random.random(80) > 0.1)).astype(float)
    inputs = np.where(random.random(len(times)) > 0.1, times, np.nan)
    data = table(t=times, u=inputs, y=-times)
    made, samples = planned_samples(data, roles=TIMED | {"max_hold": 0}, network=NARX, training=RAW)
    steps = np.sort(inputs[~np.isnan(inputs)])
    stretches = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
    assert runs(samples) == [stretch.tolist() for stretch in stretches if len(stretch) > 2]
    np.testing.assert_array_equal(samples.targets, -samples.inputs)
    counts = omitted(made)
    assert len(samples.inputs) + counts.get("u", 0) + counts.get(None, 0) == len(times)


def test_categories_are_sorted_and_shared_between_datasets():
    first, second = table(u=["z", "a"], y=["yes", "no"]), table(u=["m", "z"], y=["no", "no"])
    made, samples = planned_samples(first, second, network=MLP)
    assert made.request.task == "classification"
    assert samples.input_codings[0].categories == ["a", "m", "z"]
    assert samples.inputs.tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert samples.targets.tolist() == [[0, 1], [1, 0], [1, 0], [1, 0]]


def test_a_numeric_target_is_classified_on_request():
    _, samples = planned_samples(table(u=range(3), y=[7, 2, 7]), task="classification")
    assert samples.target_codings[0].categories == [2, 7]


def test_classes_that_cannot_be_learned_are_refused():
    labelled = table(u=range(3), y=list("aba"))
    assert refused(labelled, task="regression")[0] == "/task"
    assert refused(labelled, targets=["y", "u"])[0] == "/targets"
    assert refused(labelled, network={"output_activation": "tanh"})[0].endswith("activation")
    assert "only the class 'a'" in refused(table(u=range(2), y=list("aa")))[1]
    few = {"max_categories": 2}
    assert "`max_categories`" in refused(task="classification", limits=few)[1]
    assert "'u' has 3" in refused(table(u=list("abc"), y=range(3)), limits=few)[1]


@pytest.mark.parametrize(
    ("level", "size"), [(0, 1e-6), (0, 1e9), (1e6, 1), (0, 1e200), (0, 1e-200)]
)
def test_every_scale_gives_the_same_samples(level, size):
    _, unit = planned_samples(plain())
    _, scaled = planned_samples(table(u=signal(), y=level + size * signal(seed=1)))
    np.testing.assert_allclose(scaled.targets, unit.targets, atol=1e-9)


@pytest.mark.parametrize("values", [[0.0] * 3, [0.1] * 3, [1e9] * 3, [0.3, 0.1 + 0.2, 0.3]])
def test_a_constant_column_becomes_zero(values):
    _, samples = planned_samples(table(u=values, same=values, y=values))
    assert abs(samples.inputs).max() < 1e-15
    assert samples.target_codings[0].offset == values[0]


def test_pyrenns_scaling():
    _, samples = planned_samples(table(u=[0.1, -0.5], y=[2, -4]), preset="pyrenn")
    assert (samples.inputs.tolist(), samples.targets.tolist()) == ([[0.1], [-0.5]], [[0.5], [-1]])


@pytest.mark.parametrize(
    ("activation", "low", "high"), [("tanh", -1, 1), ("sigmoid", 0, 1), ("relu", 0, np.inf)]
)
def test_targets_are_scaled_to_where_the_output_can_reach(activation, low, high):
    data = table(u=signal(), y=100 * signal())
    _, samples = planned_samples(data, network={"output_activation": activation})
    assert low <= samples.targets.min() < samples.targets.max() - 0.5 < high - 0.5


def test_unscaled_targets_out_of_reach_are_noted():
    assert "cannot reach" in plan(table(u=[0, 1], y=[0, 5]), preset="textbook").notes[0]


def test_validation_needs_a_row_on_each_side():
    fields = {"network": MLP, "training": {"validation": 0.1}}
    assert plan(plain(5), **fields).request.training.validation == 0.1
    assert refused(plain(1), **fields)[0] == "/training/validation"


def test_samples_for_a_model_repeat_its_training_samples():
    data = table(u=[0, 1, 2, None, 4, 5, 6], y=range(7))
    made, trained = planned_samples(data, network=NARX)
    graph = made.request.network.graph(1, 1)
    member = Member(GraphDynamics(graph), np.zeros(graph.weight_count))
    model = Model(trained.input_codings, trained.target_codings, (member,))
    again = samples_for(model, [data], ColumnRoles())
    assert again.sequences == trained.sequences
    np.testing.assert_array_equal(again.inputs, trained.inputs)


def test_planning_clean_numbers_reads_no_values():
    columns = {name: replace(c, load_values=pytest.fail) for name, c in plain().columns.items()}
    assert plan(Table(40, columns), network=NARX).dynamic


def test_the_samples_are_the_only_copy():
    rows = 20_000
    stored = table(y=signal(rows), **{f"x{i}": signal(rows, i) for i in range(19)}).columns
    data = Table(rows, {name: replace(c, load_values=c.values.copy) for name, c in stored.items()})
    made = plan(data, training={"loss": "squared"})
    tracemalloc.start()
    training_samples(made, [data], None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * rows * 20 * 8
