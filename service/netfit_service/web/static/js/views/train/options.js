// The training form's options. Each is named by its JSON Pointer in the job request.

import { parse } from "../../service/api.js";
import { h } from "../../ui/dom.js";
import { NAME_RULE, numberInput, select } from "../../ui/fields.js";
import { NETWORK_TYPES } from "../../ui/wording.js";

// A kind of option has `make(text)` for its control, `write(value)` and `read(text)`.

/** @type {(value: any) => any} */
const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
const orNone = (read) => (text) => (text ? read(text) : undefined);

const line = (attributes, read) => ({
  make: (value) => h("input", { value, ...attributes }),
  write: asText,
  read: orNone(read),
});

const amount = (attributes) => ({
  ...line({}, Number),
  make: (value) => numberInput({ value, ...attributes }),
});

/** A value that is not on offer joins the choices, so that a model is trained again as it was. */
const choice = (choices, read = asText) => ({
  ...line({}, read),
  make: (text) =>
    select(choices.some(([value]) => value === text) ? choices : [...choices, [text, text]], text),
});

const integers = (pattern, title, read) => ({
  make: (value) => h("input", { value, placeholder: "None", pattern, title }),
  write: (values) => values.join(", "),
  read,
});

const SIZES = integers("[\\d\\s,\\-]*", "A size for each layer, such as 10, 5 or 10-5", (text) =>
  (text.match(/\d+/g) ?? []).map(Number),
);

const DELAYS = integers(
  "\\s*(\\d{1,5}(\\s*[:\\-]\\s*\\d{1,5})?([\\s,]+|$))*",
  "Whole numbers or ranges, such as 1, 2 or 0-3",
  (text) =>
    [...text.matchAll(/(\d{1,5})(?:\s*[:-]\s*(\d{1,5}))?/g)].flatMap(([, first, last = first]) =>
      Array.from({ length: Math.abs(last - first) + 1 }, (_, i) => Math.min(first, last) + i),
    ),
);

const ALGORITHMS = {
  "": "The usual one",
  lm: "Levenberg–Marquardt",
  bfgs: "BFGS",
  lbfgs: "L-BFGS",
  adam: "Adam",
  backprop: "Backpropagation",
};
const ACTIVATIONS = {
  tanh: "tanh",
  sigmoid: "sigmoid",
  relu: "ReLU",
  silu: "SiLU",
  sin: "sine",
  linear: "linear",
};
const TASKS = {
  "": "Classify text, regress numbers",
  classification: "Classify",
  regression: "Regress",
};
const DETECTED = { "": "Detect", true: "Yes", false: "No" };
const among = (labels, read = asText) => choice(Object.entries(labels), read);

const LAYERED = ["mlp", "narx"];
const FIXED = [...LAYERED, "state_space"];

/** Whether a type of network takes rows as time steps, where it takes them in only one way. */
export const IS_DYNAMIC = {
  mlp: false,
  fourier: false,
  narx: true,
  state_space: true,
  seasonal: true,
};

/**
 * An option applies under its `types` of network and, with `isDynamic`, only to time steps or to
 * the type `orType`.
 * `usual` stands in where the request has no value. Those that are `further` lie in a fold.
 */
export function optionsFor({ columns }) {
  const column = (none) => choice([["", none], ...columns.map(({ name }) => [name, name])]);
  const seed = line(
    { pattern: "0|[1-9]\\d{0,18}", placeholder: 0 },
    (text) => parse(`{"seed":${text}}`).seed,
  );
  const option = (pointer, label, kind, more = {}) => ({ pointer, label, ...kind, ...more });
  const further = (pointer, label, kind, more = {}) =>
    option(pointer, label, kind, { isFurther: true, ...more });
  const isDynamic = true;
  return [
    option(
      "/data/time_column",
      "Time column",
      column("Its timestamps, or else each row is a step"),
      { isDynamic },
    ),
    option("/network/type", "Model", among(NETWORK_TYPES), { usual: "auto" }),
    option("/name", "Model name", line(NAME_RULE, String)),
    option("/training/max_seconds", "Time limit (s)", amount({ min: 0.1, step: "any" })),
    further("/network/hidden", "Hidden layers", SIZES, { types: FIXED, usual: [10] }),
    further("/network/activation", "Activation", among(ACTIVATIONS), {
      types: LAYERED,
      usual: "tanh",
    }),
    further("/network/input_delays", "Input delays", DELAYS, { types: ["narx"], usual: [0, 1, 2] }),
    further("/network/output_delays", "Output delays", DELAYS, { types: ["narx"], usual: [1, 2] }),
    option("/network/periods", "Seasons (steps)", DELAYS, { types: ["seasonal"], usual: [] }),
    further("/network/states", "States", amount({ min: 1, placeholder: 4 }), {
      types: ["state_space"],
    }),
    further("/network/integrator", "Integrates", among({ false: "No", true: "Yes" }, JSON.parse), {
      types: ["state_space"],
      usual: false,
    }),
    further("/training/algorithm", "Algorithm", among(ALGORITHMS), {
      types: FIXED,
      isWide: true,
    }),
    further("/training/max_iterations", "Iterations", amount({ min: 0, placeholder: "Automatic" })),
    further(
      "/training/validation",
      "Validation share",
      amount({ min: 0, max: 0.5, step: "any", placeholder: 0 }),
      { types: FIXED },
    ),
    further("/training/horizon", "Horizon (steps)", amount({ min: 1, placeholder: "Free run" }), {
      isDynamic,
    }),
    further(
      "/data/step",
      "Time step",
      line({ placeholder: "The usual one" }, (text) => Number(text) || text),
      { isDynamic },
    ),
    further("/data/feedback", "Under feedback", among(DETECTED, JSON.parse), { isDynamic }),
    further("/network/calendar", "Reads the calendar", among(DETECTED, JSON.parse), {
      types: ["auto", "seasonal", ...FIXED],
    }),
    further("/data/sequence_column", "Sequence column", column("None"), {
      isDynamic,
      orType: "equations",
    }),
    further("/data/weight_column", "Weight column", column("None")),
    further("/training/seed", "Seed", seed),
    further("/task", "Task", among(TASKS), { isWide: true }),
  ];
}

export function valueAt(request, pointer) {
  const [, outer, inner] = pointer.split("/");
  return (inner ? request[outer]?.[inner] : request[outer]) ?? undefined;
}

export function setValue(request, pointer, value) {
  const [, outer, inner] = pointer.split("/");
  request[outer] = inner ? { ...request[outer], [inner]: value } : value;
}
