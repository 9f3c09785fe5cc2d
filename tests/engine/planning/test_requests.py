"""Defaults, presets, searches, limits and initial models."""

from dataclasses import replace

import numpy as np
import pytest

from netfit_engine.dynamics.graph_dynamics import GraphDynamics
from netfit_engine.families.mlp import Mlp
from netfit_engine.families.narx import Narx
from netfit_engine.model.model import Member, Model
from netfit_engine.planning.cost import default_restarts
from netfit_engine.planning.grid import grid_points
from netfit_engine.planning.plan import Plan
from netfit_engine.planning.request import Auto
from tests.support.plans import MLP, NARX, omitted, plain, plan, planned_samples, refused, signal
from tests.support.tables import table


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"inputs": []},
        {"network": MLP, "training": {"algorithm": "bfgs", "E_stop": 1}},
        {"network": NARX, "training": {"horizon": 3, "validation": 0.2}},
        {"network": {"type": "state_space"}},
        {"preset": "textbook"},
        {"preset": "textbook", "training": {"algorithm": "lm"}},
        {"preset": "pyrenn", "network": {"nn": [1, 2, 1], "dOut": [1]}},
        {"preset": "pyrenn", "training": {"algorithm": "bfgs"}},
        {"search": {"network.hidden": [[], [2]], "training.k_max": [5, 10]}},
    ],
)
def test_the_filled_request_can_be_sent_again_and_stored(fields):
    first = plan(**fields)
    assert plan(**first.request.model_dump(mode="json")).request == first.request
    assert Plan.model_validate_json(first.model_dump_json()) == first


def test_auto_is_dynamic_only_with_a_time_column_or_no_inputs():
    timed = table(t=range(40), u=signal(), y=signal())
    assert plan().request.network == Auto(dynamic=False)
    assert plan(inputs=[]).dynamic
    assert plan(timed, roles={"time_column": "t"}).dynamic
    assert not plan(timed, roles={"time_column": "t"}, network={"dynamic": False}).dynamic
    training = plan().request.training
    assert (training.max_seconds, training.restarts) == (60, None)


def test_presets_fill_only_what_is_unset():
    pyrenn = plan(preset="pyrenn", training={"dampfac": 5}).request
    assert pyrenn.network == Narx(bypass=False)
    assert (pyrenn.training.damping, pyrenn.training.damping_factor) == (5, 10)
    book = plan(preset="textbook", network={"hidden": [2]}).request
    assert book.network == Mlp(
        hidden=[2], output_activation="tanh", output_bias=False, bypass=False
    )
    assert (book.training.learning_rate, book.training.momentum) == (0.5, 0.2)
    for training in (pyrenn.training, book.training):
        assert (training.restarts, training.regularization, training.error_measure) == (1, 0, "sum")


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"targets": None}, "/targets"),
        ({"targets": ["z"]}, "/targets/0"),
        ({"targets": ["y", "y"]}, "/targets/1"),
        ({"inputs": ["u", "y"]}, "/inputs/1"),
        ({"inputs": ["u"], "roles": {"weight_column": "u"}}, "/inputs/0"),
        ({"roles": {"time_column": "t"}}, "/data/time_column"),
        ({"inputs": [], "network": MLP}, "/inputs"),
        ({"network": {"type": "narx"}}, "/network/output_delays"),
        ({"inputs": [], "network": {"input_delays": [1]}}, "/network/output_delays"),
        ({"network": NARX | {"input_delays": []}}, "/network/input_delays"),
        ({"network": {"input_delays": [40]}}, "/network/input_delays"),
        ({"network": NARX | {"internal_delays": [50]}}, "/network/internal_delays"),
        ({"network": NARX, "training": {"horizon": 40}}, "/training/horizon"),
        ({"network": {"nn": [2, 3, 1]}}, "/network/nn"),
        ({"preset": "pyrenn", "network": {"type": "auto"}}, "/network/type"),
        ({"training": {"algorithm": "bfgs"}}, "/training/algorithm"),
        ({"training": {"restarts": 2}}, "/training/restarts"),
        ({"network": MLP, "training": {"rate": 0.1}}, "/training/learning_rate"),
        ({"network": MLP, "training": {"algorithm": "bfgs", "damping": 1}}, "/training/damping"),
        ({"network": MLP, "training": {"horizon": 2}}, "/training/horizon"),
        ({"network": MLP, "training": {"patience": 2}}, "/training/patience"),
        ({"search": {"training.seed": [1, 2]}}, "/search"),
        ({"network": MLP, "search": {}}, "/search"),
        ({"network": MLP, "search": {"a/b": [1]}}, "/search/a~1b"),
        ({"network": MLP, "search": {"training.scaling": ["max"]}}, "/search/training.scaling"),
        ({"search": {"network.hidden": []}}, "/search/network.hidden"),
        ({"search": {"network.hidden": [[2], [0]]}}, "/search/network.hidden"),
        ({"search": {"network.dOut": [[1], [99]]}}, "/search/network.output_delays"),
        ({"network": MLP, "search": {"training.seed": [1, True]}}, "/search/training.seed"),
    ],
)
def test_a_bad_request_points_at_its_field(fields, pointer):
    assert refused(**fields)[0] == pointer


def test_default_inputs_skip_timestamps_indices_and_empty_columns():
    kinds = {"at": {"type": "time"}, "n": {"is_index": True}}
    made = plan(table(kinds, at=range(40), n=range(40), void=[None] * 40, u=signal(), y=signal()))
    assert made.request.inputs == ["u"]
    assert set(omitted(made)) == {"at", "n", "void"}
    assert plan(table(kinds, n=range(40), y=signal())).request.inputs == ["n"]
    dated = table(kinds, at=range(40), y=signal())
    assert plan(dated).request.inputs == []
    assert plan(dated, network=MLP).request.inputs == ["at"]


def test_a_search_gives_every_combination():
    made = plan(
        network=MLP,
        training={"learning_rate": 0.1},
        search={"network.hidden": [[2], [3]], "training.algorithm": ["lm", "backprop"]},
    )
    assert made.is_search
    points = grid_points(made.method.network, made.method.training, made.method.values)
    assert [(point.network.hidden, point.training.algorithm) for point in points] == [
        ([2], "lm"),
        ([2], "backprop"),
        ([3], "lm"),
        ([3], "backprop"),
    ]


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        ("max_rows", {}),
        ("max_columns", {}),
        ("max_weights", {"network": MLP}),
        ("max_dense_weights", {"network": MLP}),
        ("max_delay", {"network": NARX}),
        ("max_job_memory_bytes", {}),
        ("max_trials", {"search": {"network.hidden": [[1], [2]]}}),
    ],
)
def test_a_limit_names_its_setting(limit, fields):
    assert f"raise `{limit}`" in refused(limits={limit: 1}, **fields)[1]


def test_a_huge_network_is_refused_under_lm_and_fits_under_lbfgs():
    column = table(x=[0, 1]).columns["x"]
    summaries = (column.summary.model_copy(update={"name": f"x{i}"}) for i in range(45_120))
    wide = table(y=[0, 1])
    wide.columns.update({s.name: replace(column, summary=s) for s in summaries})
    network = {"type": "mlp", "hidden": [300]}
    pointer, message = refused(wide, network=network)
    assert pointer == "/training/algorithm"
    assert "GiB" in message
    assert "lbfgs" in message
    assert plan(wide, network=network, training={"algorithm": "lbfgs"}).memory_bytes > 10**9


def test_dense_matrices_count_towards_memory():
    network = {"type": "mlp", "hidden": [10_000]}
    assert "lbfgs" in refused(network=network, training={"algorithm": "bfgs"})[1]
    assert "lbfgs" in refused(plain(40_000), network=network)[1]
    assert plan(network=network).memory_bytes < 10**9  # few rows, so the dual form


@pytest.mark.parametrize(
    ("network", "cost", "runs"),
    [
        (Mlp(), 9e5, 12),
        (Mlp(), 2e6, 5),
        (Mlp(), 3e9, 5),
        (Mlp(), 8e9, 3),
        (Mlp(), 2e10, 1),
        (Narx(output_delays=[1]), 5e7, 3),
        (Narx(output_delays=[1]), 1.2e8, 2),
        (Narx(output_delays=[1]), 3e8, 1),
    ],
)
def test_restarts_follow_the_cost(network, cost, runs):
    graph = network.graph(1, 1)
    assert default_restarts(GraphDynamics(graph), int(cost / graph.weight_count**2), "lm") == runs


def test_restarts_are_filled_in_unless_given():
    assert plan(network=MLP).request.training.restarts == 12
    assert plan(network={"hidden": []}).request.training.restarts == 1
    assert plan(network=MLP, training={"restarts": 2}).request.training.restarts == 2


def model_of(data, *networks):
    _, samples = planned_samples(data, network=networks[0].model_dump())
    graphs = [network.graph(samples.inputs.shape[1], 1) for network in networks]
    members = (
        Member(GraphDynamics(graph), np.zeros(graph.weight_count), network=network)
        for graph, network in zip(graphs, networks, strict=True)
    )
    return Model(samples.input_codings, samples.target_codings, tuple(members))


def test_an_initial_model_brings_its_columns_scaling_and_network():
    model = model_of(plain(), Narx(hidden=[3], output_delays=[1]))
    other = table(y=signal() * 50, extra=signal(), u=signal() + 9)
    made, samples = planned_samples(other, initial=model)
    assert (made.request.inputs, made.request.network) == (["u"], model.members[0].network)
    assert (made.dynamic, made.is_search, made.request.training.restarts) == (True, False, 1)
    assert samples.input_codings == model.inputs
    assert samples.inputs.mean() > 5
    assert plan(other, initial=model, **made.request.model_dump()).request == made.request


def test_members_of_an_initial_model_may_differ():
    model = model_of(plain(), Mlp(hidden=[3]), Mlp(hidden=[5]))
    made = plan(initial=model)
    assert not made.is_search
    assert plan(initial=model, **made.request.model_dump()).request == made.request


def test_unnamed_columns_match_an_initial_model_by_position():
    model = model_of(plain(), Mlp())
    data = table(x1=signal(), y1=signal())
    _, samples = planned_samples(data, initial=model, inputs=["x1"], targets=["y1"])
    assert samples.input_codings == model.inputs


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"network": {"hidden": [4]}}, "/network/hidden"),
        ({"network": NARX}, "/network/type"),
        ({"inputs": ["y"], "targets": ["u"]}, "/inputs"),
        ({"task": "classification"}, "/task"),
        ({"training": {"restarts": 3}}, "/training/restarts"),
        ({"training": {"scaling": "max"}}, "/training/scaling"),
    ],
)
def test_a_request_may_not_contradict_its_initial_model(fields, pointer):
    assert refused(initial=model_of(plain(), Mlp()), **fields)[0] == pointer


def test_an_unseen_category_is_refused_before_continuing():
    model = model_of(table(u=["a", "b"], y=[0, 1]), Mlp())
    assert "'c' in row 3" in refused(table(u=["a", "b", "c"], y=[0, 1, 2]), initial=model)[1]


def test_short_sequences_are_refused_with_a_mend_that_suits_the_network():
    gappy = table(u=signal(), rate=[4.0] + [np.nan] * 39, y=signal())
    _, message = refused(
        gappy, inputs=["u", "rate"], roles={"max_hold": 0}, network={"dynamic": True}
    )
    assert "without the columns that have gaps" in message
    assert "delays" not in message
    assert "fewer states" in refused(network={"states": 60})[1]


def test_data_that_lacks_an_initial_models_names_is_told_how_to_match_them():
    pointer, message = refused(table(x1=signal(), y=signal()), initial=model_of(plain(), Mlp()))
    assert pointer == "/inputs"
    assert "list the data's own columns in `inputs`" in message


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"network": {"integrator": True}, "task": "classification"}, "/network/integrator"),
        ({"network": {"states": 2}, "training": {"history": "zero"}}, "/training/history"),
        (
            {"network": {"states": 2}, "search": {"training.history": ["measured", "zero"]}},
            "/search/training.history",
        ),
        ({"network": MLP, "training": {"loss": "cross_entropy"}}, "/training/loss"),
        ({"training": {"loss": "squared"}, "task": "classification"}, "/training/loss"),
    ],
)
def test_what_a_network_cannot_do_is_refused(fields, pointer):
    assert refused(**fields)[0] == pointer


def test_max_iterations_is_filled_in_except_under_auto():
    assert plan(network=MLP).request.training.max_iterations == 100
    assert plan().request.training.max_iterations is None
    assert plan(training={"max_iterations": 100}).request.training.max_iterations == 100
