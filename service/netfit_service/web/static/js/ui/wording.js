// What the service's resources are called.

import { listing } from "./format.js";

export const NETWORK_TYPES = {
  auto: "Automatic",
  mlp: "MLP",
  narx: "NARX",
  state_space: "State space",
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
