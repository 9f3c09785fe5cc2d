// Taking a model away: its exports, and the commands that call it.

import { path, send } from "../../service/api.js";
import { curl } from "../../service/curl.js";
import { fill, h } from "../../ui/dom.js";
import { field, segments, select } from "../../ui/fields.js";
import { action, loading } from "../../ui/messages.js";
import { card, command } from "../../ui/parts.js";
import { modelRef } from "../../ui/wording.js";
import { usualRecord, usualStart } from "./start.js";

const FORMATS = {
  json: "Weight JSON",
  onnx: "ONNX",
  c: "C source",
  pyrenn: "pyrenn CSV",
  fmu: "FMU",
  casadi: "CasADi",
};
const EXAMPLE_STEPS = 3;

export function useCard({ model, options }, signal) {
  const errors = h("div.stack");
  const downloads = model.formats.map((format) =>
    h(
      "button",
      { onclick: action(errors, () => download(model, format)) },
      FORMATS[format] ?? format,
    ),
  );
  return card(
    "Use this model",
    {},
    loading("Loading…", async () => calls(model, await usualStart(model, signal), options)),
    h("div.row", h("span.muted", "Download"), downloads),
    errors,
  );
}

function calls(model, start, roles) {
  const refs = [
    ...model.aliases.map((alias) => [`${model.name}@${alias}`, `Whichever is ${alias}`]),
    [modelRef(model), "Always this one"],
  ];
  const [ref, shown] = [select(refs, refs[0][0], { onchange: () => show(chosen) }), h("div")];
  const requests = requestsFor(model, start, roles);
  let chosen = "Predict";
  function show(label) {
    const [verb, options] = requests[label];
    chosen = label;
    fill(shown, command(curl(`models/${ref.value}/${verb}`, options)));
  }
  show(chosen);
  const labels = Object.keys(requests).map((label) => [label, label]);
  const kinds = segments("Command", labels, chosen, show);
  return [h("div.row.spread", kinds, refs.length > 1 && field("Version", ref)), shown];
}

function requestsFor(model, start, { time_column, sequence_column }) {
  const rows = Array(model.dynamic ? EXAMPLE_STEPS : 1).fill(usualRecord(model.inputs));
  const json = { ...(model.inputs.length ? { inputs: rows } : { steps: EXAMPLE_STEPS }), ...start };
  const roles = Object.entries({ time_column, sequence_column }).filter(([, name]) => name);
  return {
    Predict: ["predict", { json }],
    "On a file": ["predict", { query: [["format", "csv"], ...roles], file: "data.csv" }],
    Evaluate: ["evaluate", { query: roles, file: "data.csv" }],
    Export: ["export", { query: { format: "json" }, output: "model.json" }],
  };
}

/** A plain link could not carry the API key. */
async function download(model, format) {
  const reply = await send("GET", path`models/${model.id}/export`, { query: { format } });
  const name = reply.headers.get("Content-Disposition")?.split('"')[1];
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
