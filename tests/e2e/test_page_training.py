"""The web page, from a file to a finished job."""

import json
import re
import shlex

from playwright.sync_api import expect

from tests.support.api import endless_job
from tests.support.browser import (
    LINEAR_NARX,
    button,
    card,
    choose_file,
    drawn,
    drop_file,
    figure,
    lag_file,
    plot,
    store,
    train,
)

MODEL_PAGE = re.compile("#/models/")


def submitted(page):
    with page.expect_request("**/v1/jobs") as request:
        button(page, "Train").click()
    return request.value.post_data_json


def set_role(page, column, role):
    page.get_by_role("radiogroup", name=f"Role of {column}").get_by_label(role).check()


def test_the_example_gives_a_model_and_a_leaderboard(page):
    page.goto("/")
    button(page, "Try a simulated motor").click()
    page.get_by_label("Time limit").fill("3")
    request = submitted(page)

    assert (request["inputs"], request["targets"]) == (["voltage", "brake"], ["speed"])
    assert request["network"] == {"type": "auto", "dynamic": True}
    expect(page).to_have_url(MODEL_PAGE)
    expect(figure(page, "Free-run RMSE")).to_contain_text("rad/s")
    page.go_back()
    expect(card(page, "Leaderboard").get_by_text("chosen", exact=True).first).to_be_visible()


def test_a_dropped_file_is_plotted_and_trained_as_chosen(page):
    page.goto("/")
    drop_file(page, lag_file(names="time,drive,gap"), "Rig 7 (März).csv")
    rows, time = drawn(plot(page, "time"))
    assert (rows[:3], time[:3], len(rows)) == ([1, 2, 3], [0, 0.5, 1], 300)
    expect(page.get_by_label("Network")).to_be_hidden()

    page.get_by_text("Further options").click()
    page.get_by_label("Network").select_option("narx")
    page.get_by_label("Hidden layers").fill("")
    page.get_by_label("Input delays").fill("0:1, 4")
    request = submitted(page)

    assert request["name"] == "Rig-7-Marz"
    assert request["data"]["time_column"] == "time"
    assert request["network"] == {
        "type": "narx",
        "hidden": [],
        "input_delays": [0, 1, 4],
        "output_delays": [1, 2],
    }
    expect(page.get_by_role("heading", level=1)).to_have_text("Rig-7-Marz:1")


def test_a_refused_option_is_marked_and_explained(page, client):
    page.goto(f"/#/datasets/{store(client, lag_file())}")
    page.get_by_text("Further options").click()
    page.get_by_label("Network").select_option("narx")
    page.get_by_label("Output delays").fill("0")
    button(page, "Train").click()

    expect(page.get_by_role("alert")).to_contain_text("output_delays")
    expect(page.get_by_label("Output delays")).to_have_attribute("aria-invalid", "true")


def test_a_suspect_marker_is_settled_and_the_roles_are_kept(page):
    rows = (f"{-200 if row % 10 == 0 else 2 + row % 13},{row % 7},{row % 5}" for row in range(100))
    page.goto("/")
    choose_file(page, "Choose a file", "\n".join(["co,a,b", *rows]))
    set_role(page, "a", "Target")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("First answer the question")

    button(page, "Yes, it marks missing readings").click()

    expect(page.get_by_text("10 missing")).to_be_visible()
    expect(page.get_by_text("mark a missing reading?")).to_be_hidden()
    expect(card(page, "Train a model")).to_contain_text("a, b")


def test_a_log_in_long_form_becomes_columns(page):
    rows = [f"{n},{tag},{n + shift}" for n in range(3) for tag, shift in (("a", 0.5), ("b", 7))]
    page.goto("/")
    choose_file(page, "Choose a file", "\n".join(["time,tag,value", *rows]))
    button(page, "Make a column of each tag").click()

    assert drawn(plot(page, "b"))[1] == [7, 8, 9]


def test_an_ambiguous_file_is_settled(page):
    page.goto("/")
    choose_file(page, "Choose a file", "a\tb\n1,234\t2,345\n3,456\t4,567\n5,678\t6,789\n")
    button(page, "The decimal mark is a comma").click()

    assert drawn(plot(page, "a"))[1] == [1.234, 3.456, 5.678]


def test_the_error_curve_grows_until_the_job_is_cancelled(page, client):
    job = client.post("/v1/jobs", json=endless_job()).json()["id"]
    try:
        page.goto(f"/#/jobs/{job}")
        last = drawn(plot(page, "Error"))[0][-1]
        drawn(plot(page, "Error"), f"chart.data[0].at(-1) > {last}")
        button(page, "Cancel").click()

        expect(page.get_by_text("Training was cancelled")).to_be_visible()
    finally:
        client.post(f"/v1/jobs/{job}/cancel")
    page.get_by_role("link", name="Open the model").click()
    expect(page.get_by_text("No data to plot against")).to_be_visible()


def test_the_command_on_a_jobs_page_repeats_the_job(page, client):
    training = {"restarts": 1, "seed": 2**63 - 1}
    job = train(client, lag_file(), targets=["y"], network=LINEAR_NARX, training=training)
    page.goto(f"/#/jobs/{job['id']}")
    request = json.loads(shlex.split(page.locator("pre").text_content())[-1])

    again = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"})

    assert again.status_code == 200, again.text
    assert again.json()["request"] == job["request"]


def test_a_model_is_trained_by_keyboard_alone(page, client):
    def tab_to(control):
        expect(control).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        raise AssertionError("Tab never reaches the control")

    store(client, "x,y\n" + "\n".join(f"{row % 11},{row % 11 * 3}" for row in range(40)), "keys")
    page.goto("/#/datasets")
    tab_to(page.get_by_role("link", name="keys", exact=True))
    page.keyboard.press("Enter")
    tab_to(page.get_by_text("Further options"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Network"))
    page.keyboard.press("ArrowDown")
    tab_to(button(page, "Train"))
    page.keyboard.press("Enter")

    expect(page).to_have_url(MODEL_PAGE)
    expect(page.get_by_text("x → y · MLP")).to_be_visible()
