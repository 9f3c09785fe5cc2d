"""A model's page."""

import json
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.api import add_filter, add_line, pyrenn_file
from tests.support.browser import (
    LINEAR_NARX,
    button,
    card,
    choose_file,
    drawn,
    figure,
    lag_file,
    plot,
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

    def unit(values):
        centred = values[~np.isnan(residuals)] - values[~np.isnan(residuals)].mean()
        return centred / np.linalg.norm(centred)

    e, u = unit(residuals), unit(as_array(drawn(plot(page, "u (V)"))[1]))
    for title, other in [("Autocorrelation of the residuals", e), ("Residuals and inputs", u)]:
        lags, _, _, shown = drawn(plot(card(page, title), "Correlation"))
        expected = np.correlate(e, other, "full")[len(e) - 1 + np.array(lags, dtype=int)]
        np.testing.assert_allclose(shown, expected, atol=1e-9)


def test_the_step_response_and_the_diagram_are_those_of_the_system(page, lag):
    page.goto("/#/models/page-lag")

    expect(figure(page, "Gain")).to_have_text("2 mm per V")
    expect(figure(page, "Settling time, to 2%")).to_have_text("9 s")  # 0.8¹⁸ < 0.02 < 0.8¹⁷
    expect(card(page, "Network").get_by_role("img")).to_contain_text("delay 0–1")


def test_another_file_is_evaluated_and_versions_are_compared_on_it(page, client):
    train_lag(client, "page-gain", gain=2.0)
    train_lag(client, "page-gain", gain=3.0)
    other = lag_file(120, gain=3.0)
    expected = client.post("/v1/models/page-gain:1/evaluate", content=other).json()["targets"]["y"]
    page.goto("/#/models/page-gain:1")
    choose_file(page, "Evaluate on another file", other, "fresh.csv")

    expect(figure(page, "Free-run RMSE")).to_have_text(f"{expected['rmse']:.3g} mm")
    button(page, "Compare on fresh.csv").click()
    row = card(page, "Versions").get_by_role("row").filter(has_text="page-gain:1")
    expect(row).to_contain_text(f"{expected['rmse']:.4g}")

    page.get_by_label("Horizon").fill("6")
    page.keyboard.press("Tab")
    assert drawn(plot(card(page, "Error by lead"), "RMSE (mm)"))[0] == [1, 2, 3, 4, 5, 6]


def test_a_file_without_the_columns_is_explained(page, lag):
    page.goto("/#/models/page-lag")
    choose_file(page, "Evaluate on another file", "p,q\n1,2\n3,4\n")

    expect(page.get_by_role("alert")).to_contain_text("'u'")


def test_an_alias_is_set_and_guards_its_model_until_it_is_removed(page, client):
    first = add_line(client, 2.0, "page-alias")
    add_line(client, 3.0, "page-alias")
    page.goto(f"/#/models/{first}")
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


def test_an_export_downloads_and_a_file_imports(page, client, lag):
    page.goto("/#/models/page-lag")
    with page.expect_download() as download:
        button(page, "Weight JSON").click()
    assert download.value.suggested_filename == "page-lag-1.json"
    assert download.value.path().read_bytes() == client.get("/v1/models/page-lag/export").content

    page.goto("/#/models")
    choose_file(page, "Import", pyrenn_file([2.0, 1.0]))
    x, y = drawn(plot(card(page, "Response to one input"), "y1"))
    np.testing.assert_allclose(y, 2 * np.array(x) + 1, atol=1e-12)


def test_names_stay_text_in_the_page_and_in_the_copied_command(page, client, tmp_path):
    column, target = "<img src=x onerror=alert(1)>", "<b>y</b>"
    quoted = "it's $(touch gotcha)"
    rows = (f"{row % 9},{row % 4},{'<i>hi</i>' if row % 9 > 4 else 'lo'}" for row in range(90))
    text = "\n".join([f"{column},{quoted},{target}", *rows])
    job = train(client, text, targets=[target], network={"type": "mlp", "hidden": [2]})
    [dataset] = job["request"]["data"]["datasets"]
    page.context.grant_permissions(["clipboard-read"])

    for view in [f"datasets/{dataset}", f"jobs/{job['id']}", "models", f"models/{job['model']}"]:
        page.goto(f"/#/{view}")
        expect(page.locator("main")).to_contain_text(column)
        expect(page.locator("main .waiting")).to_have_count(0)
        expect(page.locator("main img, main b, main i:not(:empty)")).to_have_count(0)
    matrix = card(page, "Confusion matrix")
    expect(matrix.get_by_role("rowheader").first).to_have_text("<i>hi</i>")
    expect(matrix.locator("td.count")).to_have_text(["40", "0", "0", "50"])

    button(page, "Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    script = f"no_proxy=127.0.0.1 {command}"
    result = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(result.stdout)["labels"] == ["lo"]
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
