"""A model's page."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.api import add_filter, add_line, import_model, pyrenn_file
from tests.support.browser import (
    LINEAR_NARX,
    button,
    card,
    choose_file,
    drawn,
    drop_files,
    figure,
    lag_file,
    open_tab,
    plot,
    retype,
    run_command,
    settled,
    store,
    train,
)


def train_lag(client, name, **file_options):
    roles = {"time_column": "time"}
    text = lag_file(**file_options)
    return train(client, text, name=name, targets=["y"], network=LINEAR_NARX, roles=roles)


@pytest.fixture(scope="module")
def lag(client):
    return train_lag(client, "page-lag")


def as_array(series):
    return np.array(series, dtype=float)


def test_the_plots_show_what_the_service_predicts(page, client, lag):
    [dataset] = lag["request"]["data"]["datasets"]
    request = {"dataset": dataset, "interval": 0.9}
    reply = client.post("/v1/models/page-lag/predict", json=request).json()
    page.goto("/#/models/page-lag")

    fit = plot(card(page, "Measured and predicted"), "y (mm)")
    time, lower, upper, measured, predicted = map(as_array, drawn(fit))
    np.testing.assert_array_equal(time, np.arange(300) / 2)
    for shown, field in [(lower, "lower"), (upper, "upper"), (predicted, "outputs")]:
        np.testing.assert_array_equal(shown, as_array(reply[field]).ravel())
    residuals = as_array(drawn(plot(page, "Residual (mm)"))[1])
    np.testing.assert_array_equal(residuals, measured - predicted)
    held_out = lag["metrics"]["held_out"]["y"]["rmse"]
    shown = figure(page, "RMSE on new data").text_content().removesuffix(" mm")
    assert float(shown.replace("−", "-")) == pytest.approx(held_out, rel=0.01)
    expect(figure(page, "Baseline: linear model")).to_contain_text("mm")
    expect(figure(page, "Gain from u")).to_have_text(re.compile(r"(2|1\.99).* ± .* mm per V"))
    expect(figure(page, "Feedback")).to_have_text("None found")

    def unit(values):
        scale = np.nanstd(values) * np.sqrt(np.isfinite(residuals).sum())
        return np.nan_to_num(values - np.nanmean(values)) / scale

    e, u = unit(residuals), unit(as_array(drawn(plot(page, "u (V)"))[1]))
    for title, other in [("Autocorrelation of the residuals", e), ("Residuals and inputs", u)]:
        lags, _, _, shown = drawn(plot(card(page, title), "Correlation"))
        expected = np.correlate(e, other, "full")[len(e) - 1 + np.array(lags, dtype=int)]
        np.testing.assert_allclose(shown, expected, atol=1e-9)


def test_the_step_response_and_the_diagram_are_those_of_the_system(page, lag):
    page.goto("/#/models/page-lag?tab=behaviour")

    expect(figure(page, "Gain")).to_have_text("2 mm per V")
    expect(figure(page, "Settling time, to 2%")).to_have_text("9 s")  # 0.8¹⁸ < 0.02 < 0.8¹⁷
    open_tab(page, "Details")
    expect(card(page, "Network").get_by_role("img")).to_contain_text("delay 0–1")


def test_another_file_is_evaluated_and_versions_are_compared_on_it(page, client):
    train_lag(client, "page-gain", gain=2.0)
    train_lag(client, "page-gain", gain=3.0)
    other = lag_file(120, gain=3.0)
    expected = client.post("/v1/models/page-gain:1/evaluate", content=other).json()["targets"]["y"]
    page.goto("/#/models/page-gain:1")
    choose_file(page, "Evaluate on other files", other, "fresh.csv")

    expect(figure(page, "Free-run RMSE")).to_have_text(f"{expected['rmse']:.3g} mm")
    open_tab(page, "Versions")
    button(page, "Compare on the data under Fit").click()
    row = card(page, "Versions").get_by_role("row").filter(has_text="page-gain:1")
    expect(row).to_contain_text(f"{expected['rmse']:.4g}")

    open_tab(page, "Fit")
    page.get_by_text("Options", exact=True).click()
    retype(page.get_by_label("Horizon"), "6")
    page.keyboard.press("Enter")
    assert drawn(plot(card(page, "Error by lead"), "RMSE (mm)"))[0] == [1, 2, 3, 4, 5, 6]


def test_a_file_without_the_columns_is_explained(page, lag):
    page.goto("/#/models/page-lag")
    choose_file(page, "Evaluate on other files", "p,q\n1,2\n3,4\n")

    expect(page.get_by_role("alert")).to_contain_text("'u'")


def test_an_alias_is_set_and_guards_its_model_until_it_is_removed(page, client):
    first = add_line(client, 2.0, "page-alias")
    add_line(client, 3.0, "page-alias")
    page.goto(f"/#/models/{first}?tab=versions")
    button(page, "Point it at version 1").click()
    expect(button(page, "Remove production")).to_be_visible()
    assert client.get("/v1/models/page-alias").json()["id"] == first

    def delete():
        button(page, "Delete").click()
        button(page.get_by_role("dialog"), "Delete").click()

    delete()
    expect(page.get_by_role("alert")).to_contain_text("production")
    button(page, "Remove production").click()
    expect(button(page, "Remove production")).to_be_hidden()
    delete()
    expect(page.get_by_role("heading", level=1)).to_have_text("Models")
    assert client.get(f"/v1/models/{first}").status_code == 404


def test_an_export_downloads(page, client, lag, pytestconfig):
    if pytestconfig.getoption("browser") == "firefox":
        pytest.skip("Firefox does not tell Playwright of a blob's download")
    page.goto("/#/models/page-lag?tab=use")
    with page.expect_download() as download:
        button(page, "Weight JSON").click()
    assert download.value.suggested_filename == "page-lag-1.json"
    assert download.value.path().read_bytes() == client.get("/v1/models/page-lag/export").content


def test_a_file_imports(page):
    page.goto("/#/models")
    choose_file(page, "Import", pyrenn_file([2.0, 1.0]))
    open_tab(page, "Behaviour")
    x, y = drawn(plot(card(page, "Response to one input"), "y1"))
    np.testing.assert_allclose(y, 2 * np.array(x) + 1, atol=1e-12)


def test_names_stay_text_in_the_page_and_in_the_copied_command(page, client, tmp_path):
    column, target = "<img src=x onerror=alert(1)>", "<b>y</b>"
    quoted = "it's $(touch gotcha)"
    rows = (f"{row % 9},{row % 4},{'<i>hi</i>' if row % 9 > 4 else 'lo'}" for row in range(90))
    text = "\n".join([f"{column},{quoted},{target}", *rows])
    job = train(client, text, targets=[target], network={"type": "mlp", "hidden": [2]})
    [dataset] = job["request"]["data"]["datasets"]

    for view in [f"datasets/{dataset}", f"jobs/{job['id']}", "models", f"models/{job['model']}"]:
        page.goto(f"/#/{view}")
        expect(page.locator("main")).to_contain_text(column)
        settled(page)
        expect(page.locator("main img, main b, main i:not(:empty)")).to_have_count(0)
    matrix = card(page, "Confusion matrix")
    expect(matrix.get_by_role("rowheader").first).to_have_text("<i>hi</i>")
    expect(matrix.locator("td.count")).to_have_text(["40", "0", "0", "50"])

    open_tab(page, "Use")
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert json.loads(run_command(page, tmp_path).stdout)["labels"] == ["lo"]
    assert not list(tmp_path.iterdir())


def test_a_long_record_keeps_its_peaks_and_zooms_to_single_rows(page, client):
    lines = ["0,0"] * 200_000
    lines[123_456] = "0,77"
    dataset = store(client, "\n".join(["x1,y1", *lines]))
    page.goto(f"/#/models/{add_filter(client)}?dataset={dataset}")
    fit = plot(card(page, "Measured and predicted"), "y1")

    rows, measured, _ = drawn(fit)
    assert len(rows) < 3000
    assert max(measured) == 77

    box = fit.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=3)
    page.mouse.up()
    rows = drawn(plot(page, "Residual"), "chart.data[0][0] > 1")[0]
    assert (rows[0], rows[-1]) == pytest.approx((50_000, 100_000), abs=500)

    for _ in range(8):
        fit.press("+")
    assert set(np.diff(drawn(fit, "chart.data[0].length < 250")[0])) == {1}
    fit.press("0")
    drawn(fit, "chart.data[0][0] === 1")

    def touch(kind, finger, share):
        place = {"pointerId": finger, "clientX": box["x"] + share * box["width"]}
        fit.dispatch_event(kind, {"pointerType": "touch", **place})

    touch("pointerdown", 2, 0.4), touch("pointerdown", 3, 0.6)
    touch("pointermove", 2, 0.1), touch("pointermove", 3, 0.9)
    rows = drawn(fit, "chart.data[0].at(-1) < 130000")[0]
    assert (rows[0], rows[-1]) == pytest.approx((75_000, 125_000), abs=1000)


def test_each_recording_is_drawn_by_itself_with_its_gaps_holds_and_spikes(page, client):
    rows = [line.split(",") for line in lag_file(names="").split()]
    rows[60][2], rows[90][1], rows[91][1] = "40", "", ""
    runs = {"A": rows[:120] + rows[200:], "B": rows[:100]}
    lines = [(float(row[0]), ",".join([run, *row])) for run, own in runs.items() for row in own]
    text = "\n".join(["run,time,u,y", *(line for _, line in sorted(lines))])
    roles = {"time_column": "time", "sequence_column": "run"}
    job = train(client, text, targets=["y"], network=LINEAR_NARX, roles=roles)
    page.goto(f"/#/models/{job['model']}")

    time, _, _, measured, _ = drawn(plot(page, "y"))
    assert time[118:123] == [59, 59.5, 79.75, 100, 100.5]
    assert measured[120] is None
    expect(plot(page, "y")).to_contain_text(re.compile("Gap.*Left out in training"))
    expect(plot(page, "u")).to_contain_text("Last reading held")
    page.get_by_label("Recording").select_option(label="B")
    expect(plot(page, "y")).not_to_contain_text("Gap")
    assert drawn(plot(page, "y"))[0] == [row / 2 for row in range(100)]
    expect(card(page, "What to expect")).to_contain_text("2 rows left out: y is a spike")


def test_an_imported_model_finds_its_time_column_and_only_fitting_files_are_offered(
    page, client, lag
):
    imported = import_model(client, client.get("/v1/models/page-lag/export").content)
    backwards = "\n".join(["Time,u,y", *reversed(lag_file(names="").split())])
    store(client, backwards, "old-name.csv"), store(client, "p,q\n1,2\n3,5\n", "unfit.csv")
    page.goto(f"/#/models/{imported}")
    drop_files(page, {"test.csv": backwards})

    assert float(figure(page, "Free-run RMSE").text_content().split()[0].replace("−", "-")) < 1e-3
    choices = page.get_by_label("Data", exact=True)
    expect(choices.locator(":checked")).to_have_text(re.compile(r"test.csv · 300 rows · .*\d"))
    expect(choices).not_to_contain_text(re.compile("unfit|old-name"))


def test_versions_keep_unlike_errors_apart_and_show_an_old_production(page, client):
    options = {"name": "page-many", "targets": ["y"], "network": LINEAR_NARX}
    train(client, lag_file(), **options)
    train(client, lag_file(), training={"horizon": 1, "restarts": 1}, **options)
    for slope in range(21):
        add_line(client, slope, "page-many")
    client.put("/v1/models/page-many/aliases/production", json={"version": 1})
    page.goto("/#/models/page-many:23?tab=versions")

    rows = card(page, "Versions").get_by_role("row")
    expect(rows.last).to_contain_text("page-many:1production")
    button(page, "Show more").click()
    expect(rows).to_have_count(24)
    expect(rows.first).to_contain_text("Held-out RMSE 1 step aheadHeld-out RMSE in free run")
    expect(rows.last.get_by_role("cell").nth(1)).to_be_empty()


def test_an_older_page_does_not_undo_a_rollback(page, client):
    add_line(client, 1.0, "page-stale"), add_line(client, 2.0, "page-stale")
    alias = "/v1/models/page-stale/aliases/production"
    client.put(alias, json={"version": 2})
    page.goto("/#/models/page-stale:2?tab=versions")
    expect(button(page, "Remove production")).to_be_visible()
    client.put(alias, json={"version": 1})
    button(page, "Remove production").click()

    expect(page.get_by_role("alert")).to_contain_text("points at version 1")
    assert client.get(alias).json()["version"] == 1
