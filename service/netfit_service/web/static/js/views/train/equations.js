// The editor for a model's equations: one row for each name.

import { fill, h } from "../../ui/dom.js";
import { field, numberInput, select } from "../../ui/fields.js";
import { message } from "../../ui/messages.js";
import { card, fold } from "../../ui/parts.js";
import { pointerTo, withoutPath } from "../../ui/refusals.js";

const expression = (key) => ({ key, label: "Expression", isExpression: true, isRequired: true });
const amount = (key, label) => ({ key, label, isNumber: true });
const BOUNDS = [amount("min", "Lowest"), amount("max", "Highest")];

/** A part with no `key` is the whole of its name's value. A state's `law` is its `rate` or its `next`. */
const SECTIONS = {
  states: {
    title: "States",
    add: "Add a state",
    parts: [
      expression("law"),
      amount("start", "First guess"),
      ...BOUNDS,
      { key: "initial", label: "Exact start" },
    ],
  },
  outputs: { title: "Outputs", add: "Add an output", parts: [expression("")] },
  parameters: {
    title: "Constants to fit",
    add: "Add a constant",
    parts: [
      { ...amount("start", "First guess"), isRequired: true },
      ...BOUNDS,
      { key: "per_sequence", label: "For each recording", isSwitch: true },
    ],
  },
  define: { title: "Definitions", add: "Add a definition", parts: [expression("")] },
  constants: {
    title: "Known constants",
    add: "Add a known constant",
    parts: [{ ...amount("", "Value"), isRequired: true }],
  },
};
const LAWS = [
  ["rate", "Its rate"],
  ["next", "Its next value"],
];
const HELP =
  "Use columns by name, in backticks if they have spaces; time; + - * / ** and comparisons; and sqrt, exp, log, sin, cos, tan, atan, tanh, abs, sign, min, max, where and delay. A term net(a, b) learns what the equations leave out.";

const quoted = (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name}\``);

/** A first-order lag or a straight line, to be written over. */
export function firstEquations([input = ""], [target = ""], isDynamic) {
  const line = input ? `offset + gain * ${quoted(input)}` : "offset";
  const parameters = { offset: { start: 0 }, ...(input && { gain: { start: 1 } }) };
  if (!isDynamic) return { parameters, outputs: { [target]: line } };
  return {
    parameters: { ...parameters, tau: { start: 10, min: 0 } },
    states: { x: { rate: `(${line} - x) / tau` } },
    outputs: { [target]: "x" },
  };
}

/**
 * Its controls belong to the form with this id. The element has `show(network)`, `read()`, which
 * gives the network's fields, and `place(error)`, which shows a refusal at its expression.
 */
export function equationsCard(columns, formId, onChange) {
  const lists = Object.keys(SECTIONS).map((kind) => ({ kind, list: h("div.stack") }));
  const entries = new WeakMap();

  function entry(kind, name, value) {
    const { parts } = SECTIONS[kind];
    const law = kind === "states" && select(LAWS, value.next == null ? "rate" : "next");
    const given = law ? { ...value, law: value[law.value] } : value;
    const names = columns.map((column) => [column.name, column.name]);
    const nameControl =
      kind === "outputs" ? select(names, name) : h("input", { value: name, required: true });
    const controls = parts.map((part) => controlFor(part, part.key ? given[part.key] : given));
    const remove = () => {
      element.remove();
      onChange();
    };
    const element = h(
      "div.entry",
      field(kind === "outputs" ? "Column" : "Name", nameControl),
      law && field("Given by", law),
      parts.map(({ label }, i) => field(label, controls[i])),
      h("button.quiet", { type: "button", onclick: remove }, "Remove"),
    );
    for (const control of [nameControl, ...controls]) control.setAttribute("form", formId);
    entries.set(element, { nameControl, law, controls });
    return element;
  }

  function readEntry(kind, element) {
    const { nameControl, law, controls } = entries.get(element);
    const name = nameControl.value.trim();
    const fields = SECTIONS[kind].parts.map((part, i) => {
      const key = part.key === "law" ? law.value : part.key;
      controls[i].name = pointerTo("network", kind, name, ...(key ? [key] : []));
      controls[i].ariaLabel = `${part.label} for ${name}`;
      return [key, readPart(part, controls[i])];
    });
    return [name, fields[0][0] ? Object.fromEntries(fields) : fields[0][1]];
  }

  function read() {
    for (const stale of element.querySelectorAll(".message")) stale.remove();
    const sections = lists.map(({ kind, list }) => {
      const pairs = [...list.children].map((row) => readEntry(kind, row));
      for (const [i, [name]] of pairs.entries()) {
        const isRepeated = pairs.slice(0, i).some(([other]) => other === name);
        entries
          .get(list.children[i])
          .nameControl.setCustomValidity(isRepeated ? "This name is taken." : "");
      }
      return [kind, Object.fromEntries(pairs)];
    });
    return Object.fromEntries(sections);
  }

  function show(network) {
    for (const { kind, list } of lists) {
      fill(
        list,
        Object.entries(network[kind] ?? {}).map(([name, value]) => entry(kind, name, value)),
      );
    }
    further.open = !!further.querySelector(".entry");
  }

  function place({ errors = [] }) {
    for (const { pointer, detail, span } of errors) {
      const control = [...element.querySelectorAll("input")].find(({ name }) =>
        `${name}/`.startsWith(`${pointer}/`),
      );
      if (!control || pointer.split("/").length < 4) continue;
      const text = [...control.value];
      const marked =
        span &&
        h(
          "pre",
          text.slice(0, span[0]).join(""),
          h("mark", text.slice(...span).join("") || " "),
          text.slice(span[1]).join(""),
        );
      control
        .closest(".entry")
        ?.append(message("problem", "", withoutPath(detail, pointer), marked));
    }
  }

  const [states, outputs, parameters, ...others] = lists.map(({ kind, list }) => {
    const { title, add, parts } = SECTIONS[kind];
    function onclick() {
      const added = entry(kind, "", parts[0].key ? {} : "");
      list.append(added);
      entries.get(added).nameControl.focus();
      onChange();
    }
    return h(
      "div.stack.equations",
      h("div.row.spread", h("h3", title), h("button.quiet", { onclick }, add)),
      list,
    );
  });
  const further = fold("Definitions and known constants", others);
  const element = card("Equations", { about: HELP }, states, outputs, parameters, further);
  element.addEventListener("input", onChange);
  return Object.assign(element, { show, read, place });
}

function controlFor({ isNumber, isSwitch, isExpression, isRequired: required }, value) {
  if (isSwitch) return h("input", { type: "checkbox", checked: !!value });
  if (isNumber) return numberInput({ step: "any", value, required });
  const attributes = { value, required, spellcheck: "false", autocapitalize: "off" };
  return h(isExpression ? "input.expression" : "input", attributes);
}

function readPart({ isNumber, isSwitch }, control) {
  if (isSwitch) return control.checked;
  if (control.value === "") return null;
  return isNumber ? control.valueAsNumber : control.value;
}
