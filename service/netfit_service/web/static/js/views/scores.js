// A model's metrics, as figures and in a few words.

import { number, percent } from "../ui/format.js";
import { figures } from "../ui/parts.js";

export function headline(metrics) {
  const heldOut = Object.values(metrics?.held_out ?? {}).filter(({ rows }) => rows);
  const all = heldOut.length ? heldOut : Object.values(metrics?.targets ?? {});
  if (!all.length) return "–";
  const more = `${all.length > 1 ? ", …" : ""} ${heldOut.length ? "held out" : "in training"}`;
  return "accuracy" in all[0]
    ? `Accuracy ${percent(all[0].accuracy)}${more}`
    : `RMSE ${number(all[0].rmse, 3)}${more}`;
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
    !isDynamic && ["R²", number(scores.r2, 5)],
    !isDynamic && error("Mean absolute error", scores.mae),
    error(`Largest error${ahead}`, scores.max_error),
    ahead && error("Free-run RMSE", scores.free_run_rmse),
    error("One-step RMSE", scores.one_step_rmse),
    error("Repeat-last RMSE", scores.repeat_last_rmse),
  );
}
