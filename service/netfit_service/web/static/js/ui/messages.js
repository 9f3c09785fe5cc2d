// Waiting and error states.

import { fill, h } from "./dom.js";
import { prose } from "./parts.js";

const TITLES = {
  0: "The service does not answer",
  401: "The API key is needed",
  403: "Not allowed",
  404: "Not found",
  413: "Too large",
  429: "The queue is full",
  503: "The service is not ready",
  507: "Storage is full",
};

export const waiting = (text) => h("p.waiting", { role: "status" }, text);

/** `kind` is `note`, `warning` or `problem`. */
export const message = (kind, title, text, ...more) =>
  h(
    `div.message.${kind}`,
    { role: kind === "problem" ? "alert" : "status" },
    h("div", h("strong", title), text && h("p", prose(text))),
    more,
  );

export function problem(error, ...more) {
  if (error.name === "AbortError") return null;
  if (error.status === undefined) console.error(error);
  return message("problem", TITLES[error.status] ?? "That did not work", error.message, more);
}

/** A place whose `load(make)` shows a wait, then what the latest `make` gives or throws. */
export function region(waitText = "Loading…") {
  const element = h("div.stack");
  let latest = 0;
  async function load(make) {
    const turn = ++latest;
    element.ariaBusy = "true";
    if (!element.firstChild) fill(element, waiting(waitText));
    const content = await (async () => make())().catch(problem);
    if (turn !== latest) return;
    fill(element, content);
    element.ariaBusy = "false";
  }
  return Object.assign(element, { load });
}

export function loading(waitText, make) {
  const element = region(waitText);
  element.load(make);
  return element;
}

/** A handler for a button or a form that runs `act` once at a time, and shows its error in `place`. */
export function action(place, act) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const button = event.submitter ?? event.currentTarget;
    button.ariaBusy = busy = true;
    fill(place);
    try {
      await act();
    } catch (error) {
      fill(place, problem(error)).scrollIntoView({ block: "nearest" });
    }
    button.ariaBusy = busy = false;
  };
}
