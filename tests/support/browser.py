"""Steps that the tests of the web page share."""

import math
import os
import re
import subprocess

from playwright.sync_api import expect

LINEAR_NARX = {"type": "narx", "hidden": [], "input_delays": [0, 1], "output_delays": [1]}


def lag_file(rows=300, *, gain=2.0, names="time,u,y\ns,V,mm"):
    """y[t] = 0.8·y[t−1] + 0.2·gain·u[t−1], every half second, with a trace of noise."""
    lines, y = [names], 0.0
    for row in range(rows):
        u = math.sin((row // 7) ** 2)
        lines.append(f"{row / 2},{u:.6f},{y + 1e-4 * math.sin(row**3):.6f}")
        y = 0.8 * y + 0.2 * gain * u
    return "\n".join(lines)


def store(client, text, name="data.csv"):
    reply = client.post("/v1/datasets", content=text, params={"name": name})
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def train(client, text, *, roles=None, **request):
    """The ended job, on one file or on a list of them."""
    texts = [text] if isinstance(text, str) else text
    data = {"datasets": [store(client, each) for each in texts], **(roles or {})}
    request = {"data": data, "training": {"restarts": 1, "validation": 0.2}, **request}
    job = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"}).json()
    assert job.get("status") == "succeeded", job
    return job


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def figure(place, label):
    """The large number under a label."""
    return place.locator(f".figures dt:text-is('{label}') + dd")


def retype(control, text):
    """By keys, since Playwright's `fill` is not a user's edit in Firefox's number fields."""
    control.press("ControlOrMeta+a")
    control.page.keyboard.type(text)


def open_tab(page, name):
    page.get_by_role("radiogroup", name="Section").get_by_label(name).check()


def settled(page):
    """Waits until the view has all its parts."""
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator("main .waiting")).to_have_count(0)


def choose_file(page, button_name, text, name="data.csv"):
    with page.expect_file_chooser() as chooser:
        button(page, button_name).click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def drop_files(page, texts):
    """`texts` are by file name."""
    settled(page)
    page.evaluate(
        """(texts) => {
            const dataTransfer = new DataTransfer();
            for (const [name, text] of texts) dataTransfer.items.add(new File([text], name));
            dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
        }""",
        [list(pair) for pair in texts.items()],
    )


def submitted(page):
    """Presses Train, and gives the job once it has succeeded."""
    button(page, "Train").click()
    expect(page).to_have_url(re.compile("#/models/"))
    page.get_by_role("link", name="Training record").wait_for()
    href = page.get_by_role("link", name="Training record").get_attribute("href")
    return page.evaluate("href => fetch(`v1${href.slice(1)}`).then((r) => r.json())", href)


def set_role(page, column, role):
    page.get_by_role("radiogroup", name=f"Role of {column}", exact=True).get_by_label(role).check()


def run_command(place, folder, **variables):
    """Runs the command that `place` offers to copy."""
    script = f"no_proxy=127.0.0.1 {place.locator('pre').text_content()}"
    environment = os.environ | variables
    return subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True)


def plot(place, title):
    return place.get_by_role("figure", name=title, exact=True)


def drawn(element, condition="true"):
    """A plot's x and series, once it has some and `condition` holds for its `chart`."""
    expect(element).to_be_visible()
    return element.page.wait_for_function(
        f"({{ chart }}) => chart?.data[0].length && ({condition}) && chart.data",
        arg=element.element_handle(),
    ).json_value()
