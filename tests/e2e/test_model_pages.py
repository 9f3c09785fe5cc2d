"""The examples in the pages on forecasting and on exports, run against the service."""

import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def code_in(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


@pytest.fixture(scope="module")
def forecast_page(service):
    """The variables that the page's examples leave."""
    code, variables = code_in("docs/how-to/forecast.md", "python"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        exec(code.replace("http://127.0.0.1:8000", service.url), variables)
    with closing(variables["service"]):
        yield variables


def test_the_forecast_loop_equals_the_whole_history(forecast_page, client):
    past, level = forecast_page["log"][:60], forecast_page["level"]
    request = {"history": {"inputs": past, "outputs": past}, "inputs": forecast_page["plan"]}
    whole = client.post(f"{forecast_page['model']}/predict", json=request).json()
    assert forecast_page["reply"]["outputs"] == whole["outputs"]
    assert level["lead_rmse"][-1] < level["repeat_last_lead_rmse"][-1]


def test_the_seasonal_forecast_beats_last_week(forecast_page):
    assert forecast_page["heated"].needs_time and forecast_page["series"].clock.season == 168
    assert forecast_page["load"]["rmse"] < forecast_page["load"]["seasonal_naive_rmse"]


def test_the_export_examples_match_predict(forecast_page, client, tmp_path, monkeypatch, capsys):
    model, page = forecast_page["model"], "docs/reference/exports.md"
    monkeypatch.chdir(tmp_path)
    for kind in ("onnx", "c", "casadi", "fmu"):
        Path(f"model.{kind}").write_bytes(client.get(f"{model}/export?format={kind}").content)
    Path("main.c").write_text(code_in(page, "c"))
    subprocess.run(["sh", "-ec", code_in(page, "sh")], check=True)
    exec(code_in(page, "python"), {})
    printed = capsys.readouterr().out + subprocess.check_output("./a.out", text=True)

    request = {"inputs": [[4.0], [4.5], [5.0]], "initial": "zero"}
    expected = [row[0] for row in client.post(f"{model}/predict", json=request).json()["outputs"]]
    assert list(map(float, printed.split())) == pytest.approx(expected * 2, rel=1e-9)
