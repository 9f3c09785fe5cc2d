"""Every part of a model's page, and every call that it offers, with each kind of model."""

import json
from functools import cache

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    LINEAR_NARX,
    button,
    card,
    drawn,
    figure,
    open_tab,
    plot,
    retype,
    run_command,
    settled,
    train,
)

ROWS = 400
STATIC = {"type": "mlp", "hidden": [2]}
KINDS = {
    "static": {"inputs": ["u", "on", "mode"], "targets": ["mix", "u_again"], "network": STATIC},
    "fourier ensemble": {
        "inputs": ["u", "on"],
        "targets": ["mix"],
        "network": {"type": "fourier", "features": 4, "hidden": [3]},
        "training": {"restarts": 3, "max_iterations": 10},
    },
    "classifier": {"inputs": ["u", "mix"], "targets": ["mode"], "network": STATIC},
    "state space": {
        "inputs": ["u", "mode"],
        "targets": ["lag"],
        "network": {"type": "state_space", "states": 1, "hidden": []},
    },
    "integrator": {
        "inputs": ["u"],
        "targets": ["position"],
        "network": {"type": "state_space", "states": 1, "hidden": [], "integrator": True},
    },
    "nearly an integrator": {"inputs": ["u"], "targets": ["position"], "network": LINEAR_NARX},
    "series": {"inputs": [], "targets": ["lag"], "network": LINEAR_NARX | {"input_delays": [0]}},
    "dynamic classifier": {
        "inputs": ["u"],
        "targets": ["mode"],
        "network": LINEAR_NARX | {"output_delays": []},
    },
    "calendar": {
        "inputs": ["u"],
        "targets": ["daily"],
        "network": LINEAR_NARX | {"calendar": True},
        "roles": {"time_column": "time"},
    },
    "equations": {
        "network": {
            "type": "equations",
            "parameters": {"keep": 0.5},
            "states": {"x": {"next": "keep * x + net(u)"}},
            "outputs": {"lag": "x"},
            "hidden": [2],
        }
    },
    "curve fit": {
        "network": {"type": "equations", "parameters": {"a": 2}, "outputs": {"u_again": "a * u"}}
    },
    "seasonal": {
        "inputs": [],
        "targets": ["daily"],
        "network": {"type": "seasonal", "periods": [24]},
    },
    "pyrenn": {"inputs": ["u"], "targets": ["lag"], "network": LINEAR_NARX, "preset": "pyrenn"},
}


def plant_file():
    rng = np.random.default_rng(0)
    u, on, mode = (np.repeat(rng.random(ROWS), hold)[:ROWS] for hold in (9, 13, 17))
    on, mode = (on < 0.3).astype(int), np.where(mode < 0.3, "fast", "slow")
    columns = {
        "time": np.datetime64("2026-01-05T08:00:00") + 3600 * np.arange(ROWS),
        "u": u,
        "on": on,
        "mode": mode,
        "mix": 3 * u + on + 2 * (mode == "fast") + rng.normal(0, 0.02, ROWS),
        "u_again": u + rng.normal(0, 0.02, ROWS),
        "lag": np.convolve(u, np.append(0, 0.4 * 0.8 ** np.arange(60)))[:ROWS],
        "position": 50 + np.cumsum(np.append(0, u[:-1] - 0.4)),
    }
    columns["daily"] = columns["lag"] + np.sin(np.arange(ROWS) * np.pi / 12)
    for name in ("daily", "lag", "position"):
        columns[name] += rng.normal(0, 0.002, ROWS)
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *rows])


@pytest.fixture(scope="module")
def model_of(client):
    """Gives the id of a kind's model, which is trained once."""
    usual = {"training": {"restarts": 1, "max_iterations": 30}}
    return cache(lambda kind: train(client, plant_file(), **usual | KINDS[kind])["model"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_tab_opens_and_every_call_and_download_works(page, client, model_of, kind, tmp_path):
    page.goto(f"/#/models/{model_of(kind)}")
    settled(page)
    for tab in page.locator(".tabs label").all_text_contents():
        open_tab(page, tab)
        settled(page)
        expect(page.get_by_role("alert")).to_have_count(0)

    if "Optimise" in page.locator(".tabs").text_content():
        open_tab(page, "Optimise")
        for title, label in (("Control plan", "Plan"), ("Best inputs", "Find them")):
            if (place := card(page, title)).count():
                button(place, label).click()
                expect(place.locator("pre, [role=alert]")).to_contain_text("curl")
                assert not run_command(place, tmp_path).returncode

    open_tab(page, "Use")
    use = card(page, "Use this model")
    (tmp_path / "data.csv").write_text(plant_file())
    for choice in use.get_by_role("radio").all():
        choice.check()
        result = run_command(use, tmp_path)
        assert not result.returncode, result.stdout
    formats = client.get(f"/v1/models/{model_of(kind)}").json()["formats"]
    assert ("pyrenn" in formats) >= (kind == "pyrenn")
    expect(button(use, "pyrenn CSV")).to_have_count(int("pyrenn" in formats))
    for name in formats:
        assert client.get(f"/v1/models/{model_of(kind)}/export?format={name}").is_success


@pytest.mark.parametrize("kind", ["integrator", "nearly an integrator"])
def test_a_position_starts_where_it_was_measured(page, model_of, kind, tmp_path):
    page.goto(f"/#/models/{model_of(kind)}?tab=behaviour")
    time, stepped, held = drawn(plot(card(page, "Step response"), "position"))

    assert time[:3] == [-1, 0, 1]  # hours
    assert 40 < stepped[0] == held[0] < 100
    expect(figure(card(page, "Step response"), "Gain")).to_have_count(0)
    open_tab(page, "Use")
    outputs = json.loads(run_command(card(page, "Use this model"), tmp_path).stdout)["outputs"]
    assert outputs[0][0] == pytest.approx(stepped[0])


def test_other_inputs_are_held_at_usual_values_that_can_be_changed(page, model_of):
    page.goto(f"/#/models/{model_of('static')}?tab=behaviour")
    response = card(page, "Response to one input")
    u, _, _, mix = drawn(plot(response, "mix"))
    np.testing.assert_allclose(mix, 3 * np.array(u), atol=0.05)

    response.get_by_text("Held: on = 0, mode = slow").click()
    response.get_by_label("mode").select_option(label="fast")
    expect(response.get_by_text("Held: on = 0, mode = fast")).to_be_visible()
    expect(response.locator("[aria-busy=true]")).to_have_count(0)
    np.testing.assert_allclose(drawn(plot(response, "mix"))[-1], np.add(mix, 2), atol=0.05)
    response.get_by_label("Input").select_option(label="mode")
    expect(response.get_by_role("row")).to_have_count(3)
    importance = card(page, "Inputs that matter")
    importance.scroll_into_view_if_needed()
    expect(importance.get_by_role("row").nth(1).get_by_role("cell").first).to_have_text("u")


def test_the_bode_plot_is_that_of_the_lag(page, model_of):
    page.goto(f"/#/models/{model_of('state space')}?tab=behaviour")
    per_hour, decibels = map(np.array, drawn(plot(page, "Gain (dB)")))

    true = 0.4 / (np.exp(2j * np.pi * per_hour) - 0.8)
    np.testing.assert_allclose(decibels, 20 * np.log10(abs(true)), atol=0.3)
    assert drawn(plot(page, "Phase (°)"))[1][-1] == pytest.approx(-180, abs=5)


def test_the_best_inputs_keep_their_bounds_and_a_bad_bound_is_marked(page, model_of):
    page.goto(f"/#/models/{model_of('static')}?tab=optimise")
    page.get_by_label("Lowest: u", exact=True).fill("0.9")
    page.get_by_label("Highest: u", exact=True).fill("0.5")
    button(page, "Find them").click()
    expect(page.get_by_label("Highest: u", exact=True)).to_have_attribute("aria-invalid", "true")

    page.get_by_label("Lowest: u", exact=True).fill("")
    page.get_by_label("Fixed at: on").fill("0")
    button(page, "Find them").click()
    best = page.get_by_role("group", name="Best values").locator("strong")
    expect(best).to_have_text(["0.5", "0", "fast"])
    result = page.get_by_role("group", name="Their result").locator("strong").first
    assert float(result.text_content()) == pytest.approx(3.5, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "target", "setpoint"), [("state space", "lag", 1.2), ("integrator", "position", 62)]
)
def test_a_plan_reaches_its_setpoint_within_its_bounds(page, model_of, kind, target, setpoint):
    page.goto(f"/#/models/{model_of(kind)}?tab=optimise")
    plan = card(page, "Control plan")
    retype(plan.get_by_label(f"Setpoint: {target}"), str(setpoint))
    plan.get_by_label("Highest: u").fill("0.8")
    plan.get_by_label("Steps").fill("80")
    button(plan, "Plan").click()

    assert drawn(plot(plan, target))[-1][-1] == pytest.approx(setpoint, rel=0.02)
    assert max(drawn(plot(plan, "u"))[1][1:]) <= 0.8


def test_a_plan_shows_every_input_that_moves(page, client):
    inputs = np.random.default_rng(0).normal(size=(200, 6))
    rows = np.column_stack([inputs[1:], inputs[:-1].sum(axis=1)])
    text = "\n".join(["a,b,c,d,e,f,y", *(",".join(map(str, row)) for row in rows)])
    model = train(client, text, targets=["y"], network=LINEAR_NARX)["model"]
    page.goto(f"/#/models/{model}?tab=optimise")
    plan = card(page, "Control plan")
    plan.get_by_label("Fixed at: b").fill("0")
    button(plan, "Plan").click()

    expect(plan.locator(".legend strong")).to_have_text(list("yacdef"))
    expect(figure(page, "Feedback")).to_have_text("Too little data to tell")


def test_a_net_shows_what_it_learned(page, model_of):
    page.goto(f"/#/models/{model_of('equations')}?tab=behaviour")
    u, lower, upper, learned = map(np.array, drawn(plot(page, "net(u)")))

    np.testing.assert_allclose(learned, 0.4 * u, atol=0.02)
    assert (lower < learned).all() and (learned < upper).all()
