// The top of a model: the error to expect, its gains, and what to know of its data.

import { count, estimate, listing, number, percent } from "../../ui/format.js";
import { message } from "../../ui/messages.js";
import { card, figures, fold, notes, table } from "../../ui/parts.js";
import { leftOutText, stepText } from "../../ui/wording.js";
import { leadText } from "../scores.js";

const CLEARLY = 1.2;
const MOST_GAIN_FIGURES = 3;

/** `job` is that of its training, if the record is still there. */
export function summaryCard(model, job) {
  const errors = model.targets.map((target) => expectedError(model, target));
  const [first] = errors;
  const losers = errors.filter(({ isBeaten }) => isBeaten).map(({ name }) => name);
  const gains = gainsOf(model);
  const areFew = errors.length === 1 && gains.length <= MOST_GAIN_FIGURES;
  const remarks = [...(job ?? model).left_out.map(leftOutText), ...(job ?? model).notes];
  const errorColumns = [
    ["Target", ({ name }) => name, "name"],
    [first.label, ({ own, unit }) => `${own} ${unit}`, "number"],
    first.baseline && [
      first.baselineLabel,
      ({ baseline, unit }) => `${baseline} ${unit}`,
      "number",
    ],
  ];
  const gainColumns = [
    ["From", ({ input }) => input, "name"],
    ["To", ({ target }) => target, "name"],
    ["Steady gain", ({ text, unit }) => `${text} ${unit}`, "number"],
  ];
  return card(
    "What to expect",
    { about: [sourceText(model), clockText(model)].filter(Boolean).join(" ") },
    errors.length > 1 && table("Errors to expect", errorColumns, errors),
    figures(
      errors.length === 1 && [first.label, first.own, first.unit],
      errors.length === 1 && first.baseline && [first.baselineLabel, first.baseline, first.unit],
      ...(areFew ? gains.map(({ input, text, unit }) => [`Gain from ${input}`, text, unit]) : []),
      feedbackFigure(model),
    ),
    losers.length > 0 &&
      message(
        "warning",
        "The baseline did better",
        `For ${listing(losers)}, try a longer time limit, more data or another model.`,
      ),
    !areFew && gains.length > 0 && fold("Steady gains", table("Steady gains", gainColumns, gains)),
    remarks.length > 0 &&
      fold(`${count(remarks.length, "note")} on the data and the fit`, notes(remarks)),
  );
}

function expectedError({ metrics, classes }, { name, unit }) {
  const scores = metrics.held_out?.[name] ?? {};
  const [measure, text] = classes ? ["accuracy", percent] : ["rmse", (value) => number(value, 3)];
  const baseline = scores[`baseline_${measure}`];
  return {
    name,
    unit: unit ?? "",
    label: classes ? "Accuracy on new data" : "RMSE on new data",
    own: text(scores[measure]),
    isBeaten:
      baseline != null && (classes ? baseline > scores.accuracy : CLEARLY * baseline < scores.rmse),
    baselineLabel: `Baseline${scores.baseline ? `: ${scores.baseline}` : ""}`,
    baseline: baseline != null && text(baseline),
  };
}

function sourceText({ metrics, dynamic }) {
  const [scores] = Object.values(metrics.held_out ?? {});
  if (!scores?.rows)
    return "No rows were held out, so evaluate it on another file to learn its error.";
  const lead = dynamic ? `, ${leadText(scores.horizon ?? metrics.horizon)}` : "";
  return `Measured on ${count(scores.rows, "held-out row")}${lead}.`;
}

function clockText(model) {
  const calendar = model.needs_time ? ` It reads the time of ${model.calendar.join(" and ")}.` : "";
  if (!model.dynamic) return calendar;
  if (!model.step) return "Each row is one time step.";
  const zone = model.clock.time_zone ? `, in ${model.clock.time_zone}` : "";
  return `A step is ${stepText(model)}${zone}.${calendar}`;
}

function gainsOf({ steady_gain: gains, inputs, targets }) {
  return targets.flatMap((target) =>
    inputs.flatMap((input) => {
      const names = { input: input.name, target: target.name };
      if (gains?.[target.name] === null) return [{ ...names, text: "No rest point", unit: "" }];
      const gain = gains?.[target.name]?.[input.name];
      const unit = target.unit && input.unit ? `${target.unit} per ${input.unit}` : "";
      return gain ? [{ ...names, text: estimate(gain), unit }] : [];
    }),
  );
}

function feedbackFigure({ feedback, steady_gain: gains, inputs, origin }) {
  if (!gains || !inputs.length || origin.request?.preset) return null;
  if (origin.roles?.feedback != null) return ["Feedback", feedback ? "Stated" : "Ruled out"];
  // The test for feedback needs as many readings as the gains' standard errors do.
  const wasTested = Object.values(gains).some(
    (own) => !own || Object.values(own).some(({ stderr }) => stderr !== null),
  );
  return ["Feedback", feedback ? "Found" : wasTested ? "None found" : "Too little data to tell"];
}
