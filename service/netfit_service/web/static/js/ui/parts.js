// The pieces that views are laid out with.

import { fill, h } from "./dom.js";
import { segments } from "./fields.js";

function titled(level, title, { about = null, beside = null, actions = null }) {
  return h(
    "div.heading",
    h("div", h("div.row", h(level, title), beside), about && h("p", about)),
    actions && h("div.row", actions),
  );
}

export const heading = (title, options = {}) => titled("h1", title, options);

export const card = (title, options, ...content) =>
  h("section.card", { "aria-label": title }, titled("h2", title, options), content);

export const badge = (text, kind = text) => h(`span.badge.${kind}`, text);

export const aliasBadges = (model) => model.aliases.map((alias) => badge(alias, "alias"));

export const empty = (title, text, action) => h("div.empty", h("h2", title), h("p", text), action);

/** Large numbers, each `[label, value, unit]`. */
export const figures = (...items) =>
  h(
    "dl.figures",
    items
      .filter(Boolean)
      .map(([label, value, unit]) =>
        h("div", h("dt", label), h("dd", value, unit && value !== "–" && h("small", ` ${unit}`))),
      ),
  );

/** `[label, value]` pairs. Those with no value are left out. */
export const facts = (...items) =>
  h(
    "dl.facts",
    items.filter(([, value]) => value).map(([label, value]) => [h("dt", label), h("dd", value)]),
  );

export const notes = (texts) =>
  texts.length > 0 &&
  h(
    "ul.notes",
    texts.map((text) => h("li", prose(text))),
  );

export const meter = (share) => h("span.meter", { style: { "--share": `${100 * share || 0}%` } });

export const scrolling = (label, content) =>
  h("div.scrolls", { tabindex: 0, role: "group", "aria-label": label }, content);

/** Each column is `[title, cell(item), class]`. */
export function table(label, columns, items) {
  const shown = columns.filter(Boolean);
  return scrolling(
    label,
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          shown.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
        ),
      ),
      h(
        "tbody",
        items.map((item) =>
          h(
            "tr",
            shown.map(([, cell, kind]) => h("td", { class: kind }, cell(item))),
          ),
        ),
      ),
    ),
  );
}

/**
 * Each of `panels` is `[label, make]`, and is made when it is first shown.
 * The element's `forget(label)` has one made afresh the next time.
 */
export function tabs(panels, first, onChange) {
  const places = new Map(panels.map(([label]) => [label, h("div.stack")]));
  function show(chosen) {
    for (const [label, make] of panels) {
      const place = places.get(label);
      place.hidden = label !== chosen;
      if (!place.hidden && !place.firstChild) fill(place, make());
    }
  }
  const labels = [...places.keys()];
  const shown = labels.find((label) => label.toLowerCase() === first) ?? labels[0];
  const choices = labels.map((label) => [label, label]);
  const switches = segments("Section", choices, shown, (label) => {
    show(label);
    onChange(label.toLowerCase());
  });
  switches.className = "tabs";
  show(shown);
  const forget = (label) => places.get(label)?.replaceChildren();
  return Object.assign(h("div.stack", switches, [...places.values()]), { forget });
}

export const fold = (title, ...content) =>
  h("details", h("summary", title), h("div.stack", content));

/** The service's messages mark code with backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export function command(text) {
  const code = h("pre", { tabindex: 0 }, text);
  const button = h("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");
  function copy() {
    // navigator.clipboard is missing where the service is reached over plain HTTP.
    getSelection()?.selectAllChildren(code);
    if (!document.execCommand("copy")) return;
    getSelection()?.removeAllRanges();
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  return h("div.command", code, button);
}
