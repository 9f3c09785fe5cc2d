// Judges a model on data of the user's choice.

import { get } from "../../service/api.js";
import { remember } from "../../ui/address.js";
import { fill, h } from "../../ui/dom.js";
import {
  field,
  numberInput,
  onFileDrop,
  pickFiles,
  selectNamed,
  settings,
} from "../../ui/fields.js";
import { count, listing, moment } from "../../ui/format.js";
import { message, problem, region } from "../../ui/messages.js";
import { card, empty, fold } from "../../ui/parts.js";
import { inFormTerms } from "../../ui/refusals.js";
import { datasetTitle, nameOf } from "../../ui/wording.js";
import { lookUp } from "../links.js";
import { scoreFigures } from "../scores.js";
import { doubts, uploader } from "../upload.js";
import { confusionCard } from "./confusion.js";
import { fitCards } from "./fit.js";

const MOST_DATASETS = 200;

export function assessment(evidence, signal) {
  const { model } = evidence;
  const results = region("Running the model…");
  const data = h("select");
  const target = selectNamed(model.targets);
  const named = (name, value = "") => ({ name: `/${name}`, value });
  const { time_column: time, sequence_column: sequence } = evidence.options;
  const controls = {
    warmup: numberInput({ ...named("warmup"), min: 0, placeholder: model.min_history }),
    horizon: numberInput({ ...named("horizon"), min: 1, placeholder: "Free run" }),
    time_column: h("input", {
      ...named("time_column", time),
      placeholder: model.clock.time_column,
    }),
    sequence_column: h("input", {
      ...named("sequence_column", sequence),
      placeholder: model.clock.sequence_column,
    }),
  };
  const upload = uploader((datasets) => {
    data.value = offer(datasets);
    choose();
  }, signal);
  const form = settings(
    choose,
    field("Data", data),
    h(
      "button",
      { type: "button", onclick: async () => upload.send(await pickFiles()) },
      "Evaluate on other files",
    ),
    model.targets.length > 1 && field("Target", target),
    model.dynamic &&
      fold(
        "Options",
        h(
          "div.row",
          field("Warm-up rows", controls.warmup),
          field("Horizon", controls.horizon),
          field("Time column", controls.time_column),
          field("Sequence column", controls.sequence_column),
        ),
      ),
  );

  /** Gives the value of the choice. */
  function offer(datasets) {
    const value = `${datasets.map(({ id }) => id)}`;
    const option =
      [...data.options].find((one) => one.value === value) ??
      data.appendChild(h("option", { value }));
    const rows = datasets.reduce((total, dataset) => total + dataset.rows, 0);
    const isTraining = datasets.every(({ id }) => evidence.trainingIds.includes(id));
    const when = isTraining ? "training" : moment(datasets[0].created_at);
    option.textContent = `${listing(datasets.map(datasetTitle), 3)} · ${count(rows, "row")} · ${when}`;
    data.value = `${evidence.ids}`;
    return value;
  }

  function choose() {
    const options = Object.entries(controls).map(([name, { value, type }]) => [
      name,
      value === "" ? undefined : type === "number" ? Number(value) : value,
    ]);
    evidence.choose(data.value ? data.value.split(",") : [], Object.fromEntries(options));
    if (data.value) remember("dataset", data.value);
    for (const control of Object.values(controls)) control.ariaInvalid = null;
    results.load(show);
  }

  async function show() {
    const coding = model.targets[target.value];
    const datasets = await Promise.all(evidence.ids.map((id) => lookUp("datasets", id, signal)));
    if (!datasets.length || datasets.includes(null)) return withoutData(model, coding);
    offer(datasets);
    const [metrics, diagnosis] = await Promise.allSettled([
      evidence.evaluate(),
      model.classes ? null : evidence.diagnose(coding.name),
    ]);
    if (metrics.status === "rejected") {
      return [
        doubts(datasets, upload, ({ name }) => metrics.reason.message.includes(name)),
        problem(inFormTerms(metrics.reason, form)),
      ];
    }
    const { rows_scored: rows, targets, diverged } = metrics.value;
    const scores = scoreFigures(metrics.value, coding.name, coding.unit);
    const source = evidence.isTrainingData
      ? "the training data. Another file is a fairer test"
      : listing(datasets.map(nameOf));
    const hasBad = diagnosis.status === "fulfilled" && diagnosis.value?.bad.length > 0;
    const about = `Scored on ${count(rows, "row")}${hasBad ? ", bad readings included," : ""} of ${source}.`;
    if (model.classes) return confusionCard(targets[coding.name], about, scores);
    if (diagnosis.status === "rejected") {
      const cause = diverged
        ? message("warning", "The free run diverged", diverged)
        : problem(diagnosis.reason);
      return card("Errors", { about }, scores, cause);
    }
    const view = { evidence, datasets, coding, diagnosis: diagnosis.value, metrics: metrics.value };
    return fitCards(view, about, scores);
  }

  if (evidence.trainedOn.length) offer(evidence.trainedOn);
  get("datasets", { query: { limit: MOST_DATASETS, model: model.id }, signal }).then(
    ({ items }) => items.map((dataset) => offer([dataset])),
    (error) => fill(upload, problem(error)),
  );
  onFileDrop(upload.send, signal);
  results.load(show);
  return [form, upload, results];
}

function withoutData(model, { name, unit }) {
  const about = "On the training data, as recorded when the job ended.";
  const scores = model.metrics && scoreFigures(model.metrics, name, unit);
  const invitation = empty(
    "No data to plot against",
    "Choose a dataset above, or drop files that have this model’s columns.",
  );
  if (scores && model.classes) return confusionCard(model.metrics.targets[name], about, scores);
  return scores ? card("Errors", { about }, scores, invitation) : h("div.card", invitation);
}
