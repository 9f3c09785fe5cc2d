// A form that puts a question to a model, with its answer and its curl command.

import { path, post } from "../../service/api.js";
import { curl } from "../../service/curl.js";
import { fill, h } from "../../ui/dom.js";
import { action } from "../../ui/messages.js";
import { command, fold, notes } from "../../ui/parts.js";
import { clearMarks, inFormTerms } from "../../ui/refusals.js";
import { modelRef } from "../../ui/wording.js";

/** `request()` gives or promises the JSON for the route `verb`. `draw(reply, json)` shows the answer. */
export function askingForm({ model, verb, label, request, draw, signal }, ...controls) {
  const [errors, answer] = [h("div.stack"), h("div.stack")];
  async function ask() {
    const json = await request();
    const reply = await post(path`models/${model.id}/${verb}`, { json, signal }).catch((error) => {
      throw inFormTerms(error, form);
    });
    const call = command(curl(`models/${modelRef(model)}/${verb}`, { json }));
    fill(answer, draw(reply, json), notes(reply.notices ?? []), fold("As a curl command", call));
    answer.classList.remove("stale");
  }
  function oninput() {
    fill(errors);
    clearMarks(form);
    answer.classList.add("stale");
  }
  const form = h(
    "form.stack",
    { onsubmit: action(errors, ask), oninput },
    controls,
    errors,
    h("div.row", h("button.primary", label)),
  );
  return h("div.pair", form, answer);
}
