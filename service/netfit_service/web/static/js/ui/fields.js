// Labelled controls.

import { h } from "./dom.js";

export const NAME_RULE = {
  pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
  title: "Up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit",
};

let controls = 0;
const newId = () => `control-${++controls}`;

export function field(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    control.type === "checkbox" ? "div.field.check" : "div.field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** Each choice is `[value, label]`. */
export const select = (choices, chosen, attributes = {}) =>
  h(
    "select",
    attributes,
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** A choice among named things, whose `value` is the position. */
export const selectNamed = (items, attributes) =>
  select(
    items.map((item, i) => [i, item.name]),
    0,
    attributes,
  );

export const numberInput = (attributes) => h("input", { type: "number", ...attributes });

/** Radio buttons in a row. */
export function segments(label, choices, chosen, onChange) {
  const name = newId();
  return h(
    "div.segments",
    { role: "radiogroup", "aria-label": label },
    choices.map(([value, text]) =>
      h(
        "label",
        h("input", {
          type: "radio",
          name,
          checked: value === chosen,
          onchange: () => onChange(value),
        }),
        text,
      ),
    ),
  );
}

/** A control for one of a model's columns. Its `read()` gives a category, a number or null. */
export function valueControl({ categories }, value, placeholder = "") {
  if (!categories) {
    const input = numberInput({ step: "any", value, placeholder, required: !placeholder });
    return Object.assign(input, { read: () => (input.value ? input.valueAsNumber : null) });
  }
  const choices = categories.map((category, i) => [i, String(category)]);
  const all = placeholder ? [[-1, placeholder], ...choices] : choices;
  const choice = select(all, categories.indexOf(value));
  return Object.assign(choice, { read: () => categories[choice.value] ?? null });
}

/** A row of controls that calls `onChange` whenever they have changed and are valid. */
export function settings(onChange, ...controls) {
  const onchange = () => form.reportValidity() && onChange();
  const form = h("form.row", { onchange, onsubmit: (event) => event.preventDefault() }, controls);
  return form;
}

/**
 * Resolves only if the user picks some.
 * @returns {Promise<File[]>}
 */
export const pickFiles = () =>
  new Promise((resolve) => {
    const onchange = (event) => resolve([...event.target.files]);
    h("input", { type: "file", multiple: true, onchange }).click();
  });

/** Takes the files dropped anywhere on the page, until `signal` aborts. */
export function onFileDrop(take, signal) {
  const mark = (isOver) => document.body.classList.toggle("dragging", isOver);
  const handle = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(event.type === "dragover");
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, handle, { signal });
}
