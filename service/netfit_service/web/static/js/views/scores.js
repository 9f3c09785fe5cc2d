// A model's metrics, as figures and in a few words.

import { h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { figures } from "../ui/parts.js";

/** How far ahead a dynamic model's errors were measured. */
export const leadText = (horizon) => (horizon ? `${count(horizon, "step")} ahead` : "in free run");

/** The figure from a model's own training, and the measure that it can be compared within. */
export function ownScore(metrics) {
  const heldOut = Object.values(metrics?.held_out ?? {}).filter(({ rows }) => rows);
  const trained = Object.values(metrics?.targets ?? {});
  const [first, ...others] = heldOut.length ? heldOut : trained;
  if (!first) return null;
  const isDynamic = "free_run_rmse" in trained[0];
  const measure = [
    heldOut.length ? "Held-out" : "Training",
    "accuracy" in first ? "accuracy" : "RMSE",
    isDynamic && leadText(first.horizon ?? metrics.horizon),
  ];
  const value = "accuracy" in first ? percent(first.accuracy) : number(first.rmse, 3);
  return {
    measure: measure.filter(Boolean).join(" "),
    value: value + (others.length ? ", …" : ""),
  };
}

export function headline(metrics) {
  const score = ownScore(metrics);
  return score ? [score.value, " ", h("small", score.measure)] : "–";
}

export function scoreFigures(metrics, target, unit) {
  const scores = metrics.targets[target];
  if ("accuracy" in scores) {
    return figures(
      ["Accuracy", percent(scores.accuracy)],
      ["Cross-entropy", number(scores.cross_entropy, 3)],
      ["Rows scored", number(scores.rows)],
    );
  }
  const error = (label, value) => value !== undefined && [label, number(value, 3), unit];
  const isDynamic = "free_run_rmse" in scores;
  const ahead = metrics.horizon ? `, ${metrics.horizon} ahead` : "";
  const fit = scores.r2 === null ? null : 1 - Math.sqrt(1 - scores.r2);
  return figures(
    error(isDynamic && !ahead ? "Free-run RMSE" : `RMSE${ahead}`, scores.rmse),
    [`Fit${ahead || " (1 − NRMSE)"}`, percent(fit)],
    !isDynamic && ["R²", number(Number(scores.r2?.toFixed(5)), 5)],
    !isDynamic && error("Mean absolute error", scores.mae),
    error(`Largest error${ahead}`, scores.max_error),
    ahead && error("Free-run RMSE", scores.free_run_rmse),
    error("One-step RMSE", scores.one_step_rmse),
    error("Repeat-last RMSE", scores.repeat_last_rmse),
    error("Repeat-season RMSE", scores.seasonal_naive_rmse),
  );
}
