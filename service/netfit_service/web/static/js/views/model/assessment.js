// Judges a model on a dataset of the user's choice.

import { get, path } from "../../service/api.js";
import { fill, h } from "../../ui/dom.js";
import { field, numberInput, onFileDrop, pickFile, selectNamed } from "../../ui/fields.js";
import { count } from "../../ui/format.js";
import { message, problem, region } from "../../ui/messages.js";
import { card, empty } from "../../ui/parts.js";
import { nameOf } from "../../ui/wording.js";
import { scoreFigures } from "../scores.js";
import { doubts, uploader } from "../upload.js";
import { confusionCard } from "./confusion.js";
import { fitCards } from "./fit.js";
import { evaluate, loadRecord, unitsOf } from "./record.js";

/** Calls `onData` with `{dataset, warmup, horizon}` whenever those change. */
export function assessment(model, firstId, onData, signal) {
  const results = region("Running the model…");
  const data = h("select", { onchange: () => choose(data.value) });
  const target = selectNamed(model.targets, { onchange: () => results.load(show) });
  const warmup = numberInput({ min: 0, placeholder: model.min_history, onchange: assess });
  const horizon = numberInput({ min: 1, placeholder: "Free run", onchange: assess });
  const upload = uploader((stored) => (offer(stored), choose(stored.id)), signal);
  let datasetId = firstId;
  let outcome;

  function offer(dataset) {
    if ([...data.options].some(({ value }) => value === dataset.id)) return;
    const suffix = model.origin.datasets.includes(dataset.id) ? " (training)" : "";
    data.append(h("option", { value: dataset.id }, nameOf(dataset) + suffix));
    data.value = datasetId ?? "";
  }

  function choose(id) {
    data.value = datasetId = id;
    history.replaceState(null, "", path`#/models/${model.id}?dataset=${id}`);
    assess();
  }

  function assess() {
    if (!warmup.reportValidity() || !horizon.reportValidity()) return;
    const given = (input) => (input.value ? input.valueAsNumber : undefined);
    outcome = datasetId && run(datasetId, { warmup: given(warmup), horizon: given(horizon) });
    results.load(show);
  }

  async function run(id, options) {
    const dataset = await get(path`datasets/${id}`, { signal });
    offer(dataset);
    onData({ dataset, ...options });
    const [metrics, record] = await Promise.allSettled([
      evaluate(model, dataset, options, signal),
      model.classes ? null : loadRecord(model, dataset, options.warmup, signal),
    ]);
    return { dataset, metrics, record };
  }

  async function show() {
    const { name } = model.targets[target.value];
    if (!outcome) return withoutData(model, name);
    const { dataset, metrics, record } = await outcome;
    const used = dataset.columns.filter((column) =>
      [...model.inputs, ...model.targets].some((coding) => isInDoubt(coding, column)),
    );
    const questions = doubts(dataset, used, upload);
    if (metrics.reason) return [questions, problem(metrics.reason)];
    const units = unitsOf(dataset, model);
    const scores = scoreFigures(metrics.value, name, units.of(name));
    const seen = model.origin.datasets.includes(dataset.id);
    const source = seen ? "the training data. Another file is a fairer test" : nameOf(dataset);
    const about = `Scored on ${count(metrics.value.rows_scored, "row")} of ${source}.`;
    const diverged =
      metrics.value.diverged && message("warning", "The free run diverged", metrics.value.diverged);
    if (model.classes)
      return [questions, confusionCard(metrics.value.targets[name], about, scores)];
    if (record.reason)
      return [questions, card("Errors", { about }, scores, diverged || problem(record.reason))];
    const view = {
      model,
      record: record.value,
      metrics: metrics.value,
      target: Number(target.value),
      units,
    };
    return [questions, await fitCards(view, about, scores)];
  }

  get("datasets", { query: { limit: 100 }, signal }).then(
    ({ items }) => items.forEach(offer),
    (error) => fill(upload, problem(error)),
  );
  onFileDrop(upload.send, signal);
  assess();
  return [
    h(
      "form.row",
      { onsubmit: (event) => event.preventDefault() },
      field("Data", data),
      h(
        "button",
        { type: "button", onclick: async () => upload.send(await pickFile()) },
        "Evaluate on another file",
      ),
      model.targets.length > 1 && field("Target", target),
      model.dynamic && [field("Warm-up rows", warmup), field("Horizon", horizon)],
    ),
    upload,
    results,
  ];
}

/** A suspect value within the training range was settled before training. */
const isInDoubt = (coding, column) =>
  coding.name === column.name &&
  (column.stray || !(coding.min <= column.suspect_value && column.suspect_value <= coding.max));

function withoutData(model, name) {
  const about = "On the training data, as recorded when the job ended.";
  const scores = model.metrics && scoreFigures(model.metrics, name);
  const invitation = empty(
    "No data to plot against",
    "Choose a dataset above, or drop a file that has this model’s columns.",
  );
  if (scores && model.classes) return confusionCard(model.metrics.targets[name], about, scores);
  return scores ? card("Errors", { about }, scores, invitation) : h("div.card", invitation);
}
