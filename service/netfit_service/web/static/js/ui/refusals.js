// A refused request, told in the words of the form that made it.

import { Problem } from "../service/api.js";

const labelOf = (control) => control.ariaLabel ?? control.labels[0]?.textContent;

export const pointerTo = (...parts) =>
  parts.map((part) => `/${String(part).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

export const reveal = (control) => control.closest("details")?.setAttribute("open", "");

/** An error in an expression is marked at its place, which then needs no path. */
export const withoutPath = (detail, pointer) =>
  detail.replace(` of ${pointer.replace("/network/", "")}.`, ".");

export function clearMarks(form) {
  for (const control of form.elements) control.ariaInvalid = null;
}

/**
 * Marks the controls that an error blames, and gives the error in their words.
 * Each control's name is its JSON Pointer. `others` names the fields that have no control.
 */
export function inFormTerms(error, form, others = {}) {
  if (!error.errors?.length) return error;
  const controls = [...form.elements].filter(
    ({ name, disabled }) => name?.startsWith("/") && !disabled,
  );
  const labels = new Map(Object.entries(others));
  for (const control of controls) labels.set(control.name, labelOf(control));
  const byField = new Map([...labels].map(([at, label]) => [at.split("/").at(-1), label]));
  const reworded = (text) =>
    text
      .replace(/^(Input|String|List) should/, "It should")
      .replace(/`(?:\w+\.)?(\w+)`/g, (code, name) =>
        byField.has(name) ? `“${byField.get(name)}”` : code,
      );

  const details = error.errors.map(({ pointer, detail, span }) => {
    const isAt = (name) => `${pointer}/`.startsWith(`${name}/`);
    const isWithin = (name) => pointer.split("/").length > 2 && name.startsWith(`${pointer}/`);
    for (const control of controls.filter(({ name }) => isAt(name) || isWithin(name))) {
      control.ariaInvalid = "true";
      reveal(control);
      if (span) selectSpan(control, span);
    }
    const text = reworded(withoutPath(detail, pointer));
    const label = labels.get([...labels.keys()].find(isAt) ?? "");
    controls.filter((control) => text.includes(`“${labelOf(control)}”`)).forEach(reveal);
    return label && !text.includes(`“${label}”`) ? `${label}: ${text}` : text;
  });
  return new Problem({ status: error.status, detail: [...new Set(details)].join(" ") });
}

/** The service counts code points, and a selection counts UTF-16 units. */
function selectSpan(control, span) {
  const characters = [...control.value];
  control.focus();
  control.setSelectionRange(...span.map((place) => characters.slice(0, place).join("").length));
}
