"""The web page with a key, with nothing to show, in trouble, and on a narrow screen."""

import pytest
from playwright.sync_api import expect

from tests.support.api import add_line, endless_job
from tests.support.browser import (
    LINEAR_NARX,
    button,
    lag_file,
    open_tab,
    run_command,
    settled,
    store,
    train,
)

KEY = "a-key-for-the-page-tests"


@pytest.fixture(scope="module")
def locked(module_launcher):
    """An API with a key and no worker."""
    return module_launcher.api(module_launcher.redis().url, api_key=KEY)


def give_key(page, key):
    page.get_by_role("dialog").get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_the_key_is_asked_for_until_it_is_right_and_then_kept(page, locked):
    page.goto(f"{locked.url}/#/models")
    give_key(page, "wrong")
    expect(page.get_by_text("That key was not accepted")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("The API key is needed")
    button(page, "Try again").click()
    give_key(page, KEY)
    expect(page.get_by_text("No models yet")).to_be_visible()

    page.reload()
    expect(page.get_by_text("No models yet")).to_be_visible()


def test_a_queued_job_says_why_and_is_followed_across_a_restart(page, locked):
    job = locked.client.post("/v1/jobs", json=endless_job()).json()
    page.goto(f"{locked.url}/#/jobs/{job['id']}")
    give_key(page, KEY)
    expect(page.get_by_text("No worker is alive")).to_be_visible()

    locked.kill()
    expect(page.get_by_text("The connection was lost")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
    locked.start()
    button(page, "Cancel").click()

    expect(page.get_by_text("Training was cancelled")).to_be_visible()
    expect(page.get_by_text("The connection was lost")).to_be_hidden()


def test_an_unknown_address_is_explained(page):
    page.goto("/#/models/no-such-model")
    expect(page.get_by_role("alert")).to_contain_text("no-such-model")
    page.goto("/#/nowhere")
    expect(page.get_by_text("No such page")).to_be_visible()


def test_the_copied_export_saves_no_refusal_and_follows_an_alias(page, locked, tmp_path):
    add_line(locked.client, 2.0, "keyed")
    locked.client.put("/v1/models/keyed/aliases/production", json={"version": 1})
    page.goto(f"{locked.url}/#/models/keyed?tab=use")
    give_key(page, KEY)
    page.get_by_role("radiogroup", name="Command").get_by_label("Export").check()

    expect(page.locator("pre")).to_contain_text("keyed@production")
    assert run_command(page, tmp_path, NETFIT_API_KEY="wrong").returncode
    assert not list(tmp_path.iterdir())
    assert not run_command(page, tmp_path, NETFIT_API_KEY=KEY).returncode
    assert (tmp_path / "model.json").read_bytes() == locked.client.get(
        "/v1/models/keyed/export"
    ).content


def test_what_was_deleted_is_not_linked_and_going_back_closes_a_question(page, client):
    jobs = [train(client, lag_file(77), targets=["y"], network=LINEAR_NARX) for _ in range(2)]
    client.delete(f"/v1/datasets/{jobs[0]['request']['data']['datasets'][0]}")
    client.delete(f"/v1/models/{jobs[0]['model']}"), client.delete(f"/v1/jobs/{jobs[1]['id']}")

    page.goto(f"/#/jobs/{jobs[0]['id']}")
    expect(page.get_by_text("Its model was deleted")).to_be_visible()
    expect(page.get_by_text("a deleted dataset")).to_be_visible()
    page.goto(f"/#/models/{jobs[1]['model']}")
    expect(page.get_by_text("No data to plot against")).to_be_visible()
    expect(page.locator("main a")).to_have_count(0)
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_year_has_no_separator(page, client):
    dataset = store(client, "year,spots\n1700,5\n1850,9\n2008,3")
    page.goto(f"/#/datasets/{dataset}")
    expect(page.get_by_text("1700 to 2008")).to_be_visible()


def test_no_view_is_wider_than_a_narrow_screen(page, client):
    target = "a_very_long_column_name_" * 4
    text = lag_file(names=f"time,u,{target}")
    job = train(client, text, name="n" * 64, targets=[target], network=LINEAR_NARX)
    dataset = store(client, text, "a_long_file_name" * 9)
    grades = "\n".join(["x,grade", *(f"{row % 12},grade number {row % 12}" for row in range(240))])
    training = {"max_iterations": 3, "restarts": 1}
    network = {"type": "mlp", "hidden": []}
    classifier = train(client, grades, targets=["grade"], network=network, training=training)
    page.set_viewport_size({"width": 340, "height": 700})

    def check(view, *, may_scroll=False):
        settled(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
        hidden = page.locator(".scrolls").evaluate_all(
            "all => all.map(x => x.scrollWidth - x.clientWidth)"
        )
        assert may_scroll or not any(hidden), view

    items = [f"datasets/{dataset}", f"jobs/{job['id']}", f"models/{classifier['model']}"]
    for view in ["", "models", "jobs", "datasets", *items, f"models/{job['model']}"]:
        page.goto(f"/#/{view}")
        check(view, may_scroll=view == items[0])
    for tab in page.locator(".tabs label").all_text_contents():
        open_tab(page, tab)
        check(tab, may_scroll=tab == "Details")
