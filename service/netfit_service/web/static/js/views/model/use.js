// Taking a model away: its exports, and the commands that call it.

import { path, send } from "../../service/api.js";
import { curl } from "../../service/curl.js";
import { fill, h } from "../../ui/dom.js";
import { segments } from "../../ui/fields.js";
import { action } from "../../ui/messages.js";
import { card, command } from "../../ui/parts.js";
import { modelRef } from "../../ui/wording.js";
import { typicalValue } from "./response.js";

const FORMATS = { json: "Weight JSON", onnx: "ONNX", c: "C source", pyrenn: "pyrenn CSV" };

export function useCard(model) {
  const [errors, shown] = [h("div.stack"), h("div")];
  const commands = commandsFor(model);
  const show = (label) => fill(shown, command(commands[label]));
  const labels = Object.keys(commands);
  show(labels[0]);
  return card(
    "Use this model",
    {},
    segments(
      "Command",
      labels.map((label) => [label, label]),
      labels[0],
      show,
    ),
    shown,
    h(
      "div.row",
      h("span.muted", "Download"),
      Object.entries(FORMATS).map(([format, label]) =>
        h("button", { onclick: action(errors, () => download(model, format)) }, label),
      ),
    ),
    errors,
  );
}

function commandsFor(model) {
  const route = (verb) => `models/${modelRef(model)}/${verb}`;
  const record = Object.fromEntries(model.inputs.map((input) => [input.name, typicalValue(input)]));
  const past = { outputs: Array(model.min_history).fill(model.targets.map(typicalValue)) };
  const json = model.inputs.length
    ? {
        inputs: Array(model.dynamic ? 3 : 1).fill(record),
        ...(model.needs_start && { initial: "steady" }),
      }
    : { steps: 3, history: past };
  const { time_column, sequence_column } = (model.dynamic && model.origin.roles) || {};
  const roles = Object.entries({ time_column, sequence_column }).filter(([, name]) => name);
  return {
    Predict: curl(route("predict"), { json }),
    "On a file": curl(route("predict"), { query: [["format", "csv"], ...roles], file: "data.csv" }),
    Evaluate: curl(route("evaluate"), { query: roles, file: "data.csv" }),
    Export: curl(route("export"), { query: { format: "json" }, output: "model.json" }),
  };
}

/** A plain link could not carry the API key. */
async function download(model, format) {
  const reply = await send("GET", path`models/${model.id}/export`, { query: { format } });
  const [, name] = reply.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
