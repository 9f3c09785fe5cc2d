// The one measure in which a job's errors are shown.

import { withUnit } from "../../ui/format.js";

const LABELS = {
  rmse: "RMSE",
  scaled_rmse: "Scaled RMSE",
  cross_entropy: "Cross-entropy",
  wrong_labels: "Share of wrong labels",
};

export const measureLabel = (measure, unit) =>
  withUnit(LABELS[measure] ?? "Error", measure === "rmse" && unit);

const OTHER_ERRORS = {
  one_step: { label: "One step ahead", tone: "held" },
  horizon: { label: "Over a limited horizon", tone: "gap" },
  noise_model: { label: "Less the modelled disturbance", tone: "unfamiliar" },
};

/** For a stage whose errors are not those of a free run: its `label`, and a `tone` to mark it. */
export const stageKind = (entry) => OTHER_ERRORS[entry?.stage?.replace(/_\d+$/, "")];

/** A job from an earlier release has only its raw errors. */
export const errorsOf = (entry) =>
  entry.measure ? [entry.training, entry.held_out] : [entry.error, entry.validation_error];

export const heldOutError = (row) => row.held_out ?? row.validation_error;

export const bestError = (job) =>
  Math.min(...job.leaderboard.map((row) => heldOutError(row) ?? Infinity));
