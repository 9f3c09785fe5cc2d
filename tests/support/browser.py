"""Steps that the tests of the web page share."""

import math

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
    """The ended job."""
    data = {"dataset": store(client, text), **(roles or {})}
    request = {"data": data, "training": {"restarts": 1, "validation": 0.2}, **request}
    job = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"}).json()
    assert job["status"] == "succeeded", job
    return job


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def figure(place, label):
    """The large number under a label."""
    return place.locator(f".figures dt:text-is('{label}') + dd")


def choose_file(page, button_name, text, name="data.csv"):
    with page.expect_file_chooser() as chooser:
        button(page, button_name).click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def drop_file(page, text, name="data.csv"):
    files = page.evaluate_handle(
        """([text, name]) => {
            const files = new DataTransfer();
            files.items.add(new File([text], name));
            return files;
        }""",
        [text, name],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})


def plot(place, title):
    return place.get_by_role("figure", name=title, exact=True)


def drawn(element, condition="true"):
    """A plot's x and series, once it has some and `condition` holds for its `chart`."""
    expect(element).to_be_visible()
    return element.page.wait_for_function(
        f"({{ chart }}) => chart?.data[0].length && ({condition}) && chart.data",
        arg=element.element_handle(),
    ).json_value()
