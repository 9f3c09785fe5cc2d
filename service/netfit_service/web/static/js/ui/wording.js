// What the service's resources are called.

import { count, listing, number, withUnit } from "./format.js";

export const NETWORK_TYPES = {
  auto: "Automatic",
  mlp: "MLP",
  fourier: "Fourier",
  narx: "NARX",
  state_space: "State space",
  seasonal: "Seasonal",
  equations: "Equations",
};

export const STOP_REASONS = {
  error_goal: "The error goal was reached",
  converged: "The error stopped falling",
  validation: "The validation error stopped falling",
  max_iterations: "The iteration limit was reached",
  max_seconds: "The time limit was reached",
  cancelled: "It was cancelled",
};

const shortId = (id) => id.slice(0, id.indexOf("-") + 9);

export const modelRef = (model) => (model.version ? `${model.name}:${model.version}` : model.id);
export const modelTitle = (model) => (model.version ? modelRef(model) : shortId(model.id));
export const nameOf = (resource) => resource.name || shortId(resource.id);

export const mapping = (inputs, targets) =>
  `${inputs.length ? listing(inputs) : "its own past"} → ${listing(targets)}`;

/** With its reading options, which tell a mended copy from the raw one. */
export function datasetTitle(dataset) {
  const options = Object.entries(dataset.options).map(([name, value]) => `${name} ${value}`);
  return withUnit(nameOf(dataset), options.join("; ").replaceAll("_", " "));
}

/** A model's column, with its unit. */
export const columnLabel = ({ name, unit }) => withUnit(name, unit);

export const numericInputs = (model) => model.inputs.filter((input) => !input.categories);

const HOUR = 3600;

/** What the service's times are divided by to be shown: slow timestamps count in hours. */
export const timeScale = ({ step, clock }) => (clock.dates && step >= HOUR ? HOUR : 1);

/** What a dynamic model's times are shown in. */
export function timeUnit(model) {
  const { step, clock } = model;
  if (typeof step !== "number") return step ? `${step.replace("_", " ")}s` : "steps";
  if (clock.dates) return timeScale(model) === HOUR ? "h" : "s";
  return clock.unit ?? `units of ${clock.time_column}`;
}

export const stepText = (model) =>
  typeof model.step === "number"
    ? `${number(model.step / timeScale(model), 6)} ${timeUnit(model)}`
    : `1 ${model.step.replace("_", " ")}`;

export function leftOutText({ column, rows, reason }) {
  if (!rows) return `${column} was left out. ${reason}`;
  const own = reason.replace(/^The (input|target|reading|weight)\b/, () => column);
  return `${count(rows, "row")} left out: ${own}`;
}

/** What each column of a model's outputs is: a target, or the probability of a class. */
export const outputsOf = ({ classes, targets }) =>
  classes?.map((label) => ({ name: `${targets[0].name}=${label}`, unit: "probability" })) ??
  targets;
