"""The web page, from a file to a finished job."""

import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.api import endless_job
from tests.support.browser import (
    LINEAR_NARX,
    button,
    card,
    choose_file,
    drawn,
    drop_files,
    figure,
    lag_file,
    plot,
    retype,
    set_role,
    settled,
    store,
    submitted,
    train,
)
from tests.support.processes import wait_for

MODEL_PAGE = re.compile("#/models/")


def test_the_example_gives_a_model_and_a_leaderboard(page):
    page.goto("/")
    button(page, "Try a simulated motor").click()
    retype(page.get_by_label("Time limit"), "3")
    job = submitted(page)

    request = job["request"]
    assert (request["inputs"], request["targets"]) == (["voltage", "brake"], ["speed"])
    assert request["network"] == {"type": "auto", "dynamic": True}
    expect(figure(page, "Free-run RMSE")).to_contain_text("rad/s")
    page.go_back()
    expect(card(page, "Leaderboard").get_by_text("chosen", exact=True).first).to_be_visible()
    best = min(row["held_out"] for row in job["leaderboard"] if row["held_out"])
    assert 1 < best < 30  # the noise is 1.5 rad/s, and the speed's spread is over 50
    expect(figure(page, "Best held out: RMSE (rad/s)")).to_have_text(f"{best:.3g}")
    assert 1 < drawn(plot(page, "RMSE (rad/s)"))[1][-1] < 30


def test_dropped_files_are_plotted_and_trained_together_and_then_again(page):
    page.goto("/#/datasets")
    names = {"Rig 7 (März).csv": 300, "second.csv": 200, "third.csv": 100}
    drop_files(page, {name: lag_file(rows, names="time,drive,gap") for name, rows in names.items()})
    rows, time = drawn(plot(page, "time"))
    assert (rows[:3], time[:3], len(rows)) == ([1, 2, 3], [0, 0.5, 1], 300)
    expect(card(page, "Recordings").get_by_role("row")).to_have_count(4)

    page.get_by_text("Further options").click()
    page.get_by_label("Model", exact=True).select_option("narx")
    page.get_by_label("Hidden layers").fill("3-2")
    page.get_by_label("Algorithm").select_option("bfgs")
    page.get_by_label("Iterations").fill("5")
    page.get_by_label("Input delays").fill("0:1, 4")
    request = submitted(page)["request"]

    assert len(request["data"]["datasets"]) == 3
    assert request["name"] == "Rig-7-Marz"
    assert request["data"]["time_column"] == "time"
    asked = {"type": "narx", "hidden": [3, 2], "input_delays": [0, 1, 4], "output_delays": [1, 2]}
    assert request["network"].items() >= asked.items()
    expect(page.get_by_role("heading", level=1)).to_have_text("Rig-7-Marz:1")
    page.get_by_role("link", name="Train again").click()
    expect(page.get_by_label("Algorithm")).to_have_value("bfgs")
    assert submitted(page)["request"] == request
    page.get_by_role("link", name="Training record").click()
    expect(plot(page, "RMSE")).to_contain_text("One step ahead")


def test_training_again_keeps_what_the_form_has_no_control_for(page, client):
    network = {**LINEAR_NARX, "bypass": False}
    training = {"restarts": 2, "seed": 2**63 - 1, "loss": "squared"}
    options = {"targets": ["y"], "network": network, "training": training, "roles": {"max_hold": 3}}
    job = train(client, lag_file(), **options)
    page.goto(f"/#/models/{job['model']}")
    page.get_by_role("link", name="Train again").click()
    page.get_by_label("Time limit").fill("9")

    again = client.get(f"/v1/jobs/{submitted(page)['id']}").json()["request"]
    assert again == job["request"] | {"training": job["request"]["training"] | {"max_seconds": 9}}


def test_a_refused_option_is_marked_and_explained(page, client):
    page.goto(f"/#/datasets/{store(client, lag_file())}")
    page.get_by_text("Further options").click()
    page.get_by_label("Model", exact=True).select_option("narx")
    page.get_by_label("Output delays").fill("0")
    button(page, "Train").click()

    expect(page.get_by_role("alert")).to_contain_text("Output delays: It should be greater than")
    expect(page.get_by_label("Output delays")).to_have_attribute("aria-invalid", "true")

    page.get_by_label("Output delays").fill("")
    page.get_by_label("Input delays").fill("0")
    expect(page.locator("[aria-invalid], [role=alert]")).to_have_count(0)
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("Add “Output delays”")


def test_a_refusal_unfolds_the_option_that_it_names(page, client):
    rows = (f"{row // 30},{row % 30},{row % 7},{row % 11}" for row in range(90))
    dataset = store(client, "\n".join(["batch,time,u,y", *rows]))
    page.goto(f"/#/datasets/{dataset}")
    page.get_by_label("Rows are time steps").check()
    page.get_by_label("Time column").select_option("time")
    button(page, "Train").click()

    expect(page.get_by_role("alert")).to_contain_text("“Sequence column”")
    expect(page.get_by_label("Sequence column")).to_be_visible()


def test_a_suspect_marker_is_settled_and_the_form_is_kept(page):
    rows = (f"{-200 if row % 10 == 0 else 2 + row % 13},{row % 7},{row % 5}" for row in range(100))
    text = "\n".join(["co,a,b", *rows])
    page.goto("/")
    choose_file(page, "Choose files", text)
    set_role(page, "a", "Target")
    page.get_by_label("Rows are time steps").check()
    page.get_by_label("Model", exact=True).select_option("state_space")
    typed = {"Model name": "kept", "Time limit": "7"}
    for label, value in typed.items():
        page.get_by_label(label).fill(value)
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("First answer the question")

    button(page, "Yes, it marks missing readings").click()

    expect(page.get_by_text("10 missing")).to_be_visible()
    expect(page.get_by_text("mark a missing reading?")).to_be_hidden()
    for move in (page.reload, lambda: (page.goto("/#/jobs"), settled(page), page.go_back())):
        move()
        expect(card(page, "Train a model")).to_contain_text("TargetsaInputsco, b")
        expect(page.get_by_label("Model", exact=True)).to_have_value("state_space")
        for label, value in typed.items():
            expect(page.get_by_label(label)).to_have_value(value)

    page.get_by_text("Reading options").click()
    page.get_by_label("Category columns").fill("b")
    choose_file(page, "Read again", text)
    expect(page.get_by_role("heading", level=1)).to_have_text("data.csv (missing -200; text b)")
    page.goto("/#/datasets")
    expect(page.get_by_role("link", name="data.csv (missing -200)")).to_be_visible()


def test_many_columns_get_a_role_at_once(page, client):
    names = [f"{kind}{number}" for kind in ("flow", "heat") for number in range(60)]
    text = "\n".join([",".join(names), *(",".join([str(row % 3)] * 120) for row in range(5))])
    page.goto(f"/#/datasets/{store(client, text)}")
    page.get_by_label("Names with").fill("FLOW")
    button(page, "Unused").click()
    page.get_by_label("Names with").fill("flow7")
    button(page, "Target").click()

    expect(card(page, "Train a model")).to_contain_text("Targetsflow7Inputsheat0, heat1")
    expect(card(page, "Train a model")).to_contain_text("heat6 and 53 more")


def test_a_log_in_long_form_becomes_columns(page):
    rows = [f"{n},{tag},{n + shift}" for n in range(3) for tag, shift in (("a", 0.5), ("b", 7))]
    page.goto("/")
    choose_file(page, "Choose files", "\n".join(["time,tag,value", *rows]))
    button(page, "Make a column of each tag").click()

    assert drawn(plot(page, "b"))[1] == [7, 8, 9]


def test_an_ambiguous_file_is_settled(page):
    page.goto("/")
    choose_file(page, "Choose files", "a\tb\n1,234\t2,345\n3,456\t4,567\n5,678\t6,789\n")
    button(page, "The decimal mark is a comma").click()

    assert drawn(plot(page, "a"))[1] == [1.234, 3.456, 5.678]


def test_the_error_curve_grows_until_the_job_is_cancelled(page, client):
    job = client.post("/v1/jobs", json=endless_job()).json()["id"]
    try:
        page.goto(f"/#/jobs/{job}")
        last = drawn(plot(page, "RMSE"))[0][-1]
        drawn(plot(page, "RMSE"), f"chart.data[0].at(-1) > {last}")
        button(page, "Cancel").click()

        expect(page.get_by_text("Training was cancelled")).to_be_visible()
    finally:
        client.post(f"/v1/jobs/{job}/cancel")
    page.get_by_role("link", name="Open the model").click()
    expect(page.get_by_text("No data to plot against")).to_be_visible()


def test_a_search_keeps_its_time_over_a_reload_and_tells_what_was_not_run(page, client):
    request = endless_job() | {"search": {"training.seed": list(range(6))}}
    job = client.post("/v1/jobs", json=request).json()["id"]
    try:
        wait_for(lambda: client.get(f"/v1/jobs/{job}").json()["seconds"] > 1)
        page.goto(f"/#/jobs/{job}")
        assert float(figure(page, "Time").text_content().split()[0]) >= 1
    finally:
        client.post(f"/v1/jobs/{job}/cancel")

    board = card(page, "Leaderboard")
    expect(board.get_by_text("not run").first).to_be_visible()
    expect(board).not_to_contain_text("failed")
    best = client.get(f"/v1/jobs/{job}").json()["leaderboard"][0]["held_out"]
    expect(figure(page, "Best held out: RMSE")).to_have_text(f"{best:.3g}")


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
    tab_to(page.get_by_label("Model", exact=True))
    page.keyboard.press("ArrowDown")
    tab_to(button(page, "Train"))
    page.keyboard.press("Enter")

    expect(page).to_have_url(MODEL_PAGE)
    expect(page.get_by_text("x → y · MLP")).to_be_visible()


def test_equations_are_mended_at_their_place_and_give_constants(page, client):
    page.goto(f"/#/datasets/{store(client, lag_file())}")
    page.get_by_label("Model", exact=True).select_option("equations")
    rate = page.get_by_label("Expression for x")
    expect(rate).to_have_value("(offset + gain * u - x) / tau")
    rate.fill("(offset + gian * u - x) / tau")
    button(page, "Train").click()
    expect(card(page, "Equations").locator("mark")).to_have_text("gian")
    expect(card(page, "Equations").get_by_role("alert")).to_contain_text("gain")
    expect(page.locator("main")).not_to_contain_text("states/x")

    page.keyboard.type("gain")  # the faulty part is selected
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_text("Definitions and known constants").click()
    button(page, "Add a known constant").click()
    page.keyboard.type("two")
    page.get_by_label("Value for two").fill("2")
    page.get_by_label("Expression for y").fill("two * x")
    page.reload()
    request = submitted(page)["request"]

    _, _, _, measured, predicted = drawn(plot(page, "y (mm)"))
    assert predicted[-50:] == pytest.approx(measured[-50:], abs=1e-3)
    rows = card(page, "Constants").get_by_role("row")
    expect(rows.filter(has_text="tau")).to_contain_text(re.compile(r"2\.24\d* ± "))  # −0.5 / ln 0.8
    expect(rows.filter(has_text="gain")).to_contain_text(re.compile(r"(1|0\.99)[.\d]* ± "))
    page.get_by_role("link", name="Train again").click()
    expect(page.get_by_label("Expression for y")).to_have_value("two * x")
    assert submitted(page)["request"] == request


def test_a_curve_gets_a_constant_for_each_recording_in_one_file(page, client):
    rows = (f"{lot},{x},{10 * lot + 2 * x + 0.01 * (x % 3)}" for lot in (1, 2) for x in range(20))
    dataset = store(client, "\n".join(["lot,x,y", *rows]))
    page.goto(f"/#/datasets/{dataset}")
    set_role(page, "lot", "Unused")
    page.get_by_label("Model", exact=True).select_option("equations")
    page.get_by_label("For each recording for offset").check()
    page.get_by_text("Further options").click()
    page.get_by_label("Sequence column").select_option("lot")
    submitted(page)

    constants = card(page, "Constants")
    expect(constants).to_contain_text(re.compile(r"recording 1(10|9\.9).*recording 2(20|19\.9)"))
