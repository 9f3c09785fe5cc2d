"""The web page with a key, with nothing to show, in trouble, and on a narrow screen."""

import pytest
from playwright.sync_api import expect

from tests.support.api import endless_job
from tests.support.browser import LINEAR_NARX, button, lag_file, train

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


def test_no_view_is_wider_than_a_narrow_screen(page, client):
    target = "a_very_long_column_name_" * 4
    text = lag_file(names=f"time,u,{target}")
    job = train(client, text, name="n" * 64, targets=[target], network=LINEAR_NARX)
    [dataset] = job["request"]["data"]["datasets"]
    page.set_viewport_size({"width": 340, "height": 700})
    items = [f"datasets/{dataset}", f"jobs/{job['id']}", f"models/{job['model']}"]

    for view in ["", "models", "jobs", "datasets", *items]:
        page.goto(f"/#/{view}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.locator("main .waiting")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
