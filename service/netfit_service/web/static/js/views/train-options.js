// The training form's options. Each control is named by its JSON Pointer in the job request.

import { fill, h } from "../ui/dom.js";
import { field, numberInput, select } from "../ui/fields.js";
import { NETWORK_TYPES } from "../ui/wording.js";

const LAYERED = ["mlp", "narx"];
const FIXED = [...LAYERED, "state_space"];
const ALGORITHMS = [
  ["", "Levenberg–Marquardt"],
  ["bfgs", "BFGS"],
  ["lbfgs", "L-BFGS"],
  ["backprop", "Backpropagation"],
];
const ACTIVATIONS = [
  ["", "tanh"],
  ["sigmoid", "sigmoid"],
  ["relu", "ReLU"],
  ["silu", "SiLU"],
  ["sin", "sine"],
  ["linear", "linear"],
];

const integers = (name, value) =>
  h("input", {
    name,
    value,
    "data-integers": true,
    placeholder: "None",
    pattern: "\\s*(\\d{1,5}(\\s*[:\\-]\\s*\\d{1,5})?([\\s,]+|$))*",
    title: "Whole numbers or ranges, such as 1, 2 or 0:3",
  });

function parseIntegers(text) {
  return [...text.matchAll(/(\d{1,5})(?:\s*[:-]\s*(\d{1,5}))?/g)].flatMap(
    ([, first, last = first]) =>
      Array.from({ length: Math.abs(last - first) + 1 }, (_, i) => Math.min(first, last) + i),
  );
}

export const columnSelect = (dataset, role, choices, none = "None") =>
  select(
    [["", none], ...dataset.columns.map(({ name }) => [name, name])],
    choices.columnRoles[role],
    { name: `/data/${role}` },
  );

/** The element's `update(dynamic)` shows what applies, and gives the network's type. */
export function furtherOptions(dataset, choices) {
  const type = h("select", { name: "/network/type" });
  const only = (applies, ...description) => Object.assign(field(...description), { applies });
  const among = (types) => () => types.includes(type.value);
  const wide = (element) => (element.classList.add("wide"), element);
  const fields = [
    wide(field("Network", type)),
    only(among(FIXED), "Hidden layers", integers("/network/hidden", "10")),
    only(among(LAYERED), "Activation", select(ACTIVATIONS, "", { name: "/network/activation" })),
    only(among(["narx"]), "Input delays", integers("/network/input_delays", "0:2")),
    only(among(["narx"]), "Output delays", integers("/network/output_delays", "1:2")),
    only(
      among(["state_space"]),
      "States",
      numberInput({ name: "/network/states", min: 1, placeholder: 4 }),
    ),
    wide(only(among(FIXED), "Algorithm", select(ALGORITHMS, "", { name: "/training/algorithm" }))),
    only(
      among(FIXED),
      "Iterations",
      numberInput({ name: "/training/max_iterations", min: 0, placeholder: 100 }),
    ),
    only(
      among(FIXED),
      "Validation share",
      numberInput({ name: "/training/validation", min: 0, max: 0.5, step: "any", value: 0.15 }),
    ),
    only(
      (dynamic) => dynamic,
      "Horizon (steps)",
      numberInput({ name: "/training/horizon", min: 1, placeholder: "Free run" }),
    ),
    field(
      "Seed",
      numberInput({ name: "/training/seed", min: 0, max: Number.MAX_SAFE_INTEGER, placeholder: 0 }),
    ),
    only(
      (dynamic) => dynamic,
      "Sequence column",
      columnSelect(dataset, "sequence_column", choices),
    ),
    field("Weight column", columnSelect(dataset, "weight_column", choices)),
    wide(
      field(
        "Task",
        select(
          [
            ["", "Classify text, regress numbers"],
            ["classification", "Classify"],
          ],
          "",
          { name: "/task" },
        ),
      ),
    ),
  ];
  let wasDynamic;

  function update(dynamic) {
    if (dynamic !== wasDynamic) {
      const types = dynamic ? ["auto", "narx", "state_space"] : ["auto", "mlp"];
      fill(
        type,
        types.map((value) => h("option", { value }, NETWORK_TYPES[value])),
      );
      wasDynamic = dynamic;
    }
    for (const one of fields)
      one.hidden = one.querySelector("[name]").disabled = one.applies?.(dynamic) === false;
    return type.value;
  }
  return Object.assign(h("div.fields", fields), { update });
}

/** The part of a job request that the form's shown and filled controls give. */
export function requestFields(form) {
  const request = {};
  for (const control of form.elements) {
    const isList = "integers" in control.dataset;
    if (!control.name || control.closest("[hidden]") || !(control.value || isList)) continue;
    const [, outer, inner] = control.name.split("/");
    const value = isList
      ? parseIntegers(control.value)
      : control.type === "number"
        ? control.valueAsNumber
        : control.value;
    request[outer] = inner ? { ...request[outer], [inner]: value } : value;
  }
  return request;
}
