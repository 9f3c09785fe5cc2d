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

/** A job from an earlier release has only its raw errors. */
export const errorsOf = (entry) =>
  entry.measure ? [entry.training, entry.held_out] : [entry.error, entry.validation_error];

export const heldOutError = (row) => row.held_out ?? row.validation_error;

export const bestError = (job) =>
  Math.min(...job.leaderboard.map((row) => heldOutError(row) ?? Infinity));
