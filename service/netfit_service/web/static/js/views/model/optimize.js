// The inputs that give the best result.

import { h } from "../../ui/dom.js";
import { field, numberInput, select, selectNamed } from "../../ui/fields.js";
import { number } from "../../ui/format.js";
import { card, fold, table } from "../../ui/parts.js";
import { columnLabel, outputsOf } from "../../ui/wording.js";
import { askingForm } from "./asking.js";
import { INTERVAL_LABEL, intervalOf } from "./evidence.js";
import { ends, FIXED, limitsTable } from "./limits.js";

const AIMS = { maximize: "Maximise", minimize: "Minimise", setpoints: "Reach" };

export function optimizeCard(model, signal) {
  const outputs = outputsOf(model);
  const [aim, target] = [select(Object.entries(AIMS), "maximize"), selectNamed(outputs)];
  const setpoint = numberInput({ name: "/setpoints", step: "any", required: true, disabled: true });
  const setpointField = Object.assign(field("Value", setpoint), { hidden: true });
  aim.oninput = () => {
    setpointField.hidden = setpoint.disabled = aim.value !== "setpoints";
  };
  const inputs = limitsTable("Input", model.inputs, [...ends("bounds", false), FIXED]);
  const limits = limitsTable("Target", outputs, ends("limits", true));
  const isWithin = h("input", { type: "checkbox", name: "/within_data", checked: true });

  function request() {
    const { name } = outputs[target.value];
    return {
      [aim.value]: setpoint.disabled ? name : { [name]: setpoint.valueAsNumber },
      ...inputs.read(),
      ...limits.read(),
      within_data: isWithin.checked,
      interval: intervalOf(model),
    };
  }

  function draw({ inputs: best, outputs: results, lower, upper }) {
    const text = (value) => (typeof value === "number" ? number(value) : String(value));
    const resultColumns = [
      ["Target", columnLabel, "name"],
      ["Predicted", ({ name }) => h("strong", number(results[name])), "number"],
      lower && [
        INTERVAL_LABEL,
        ({ name }) => `${number(lower[name])} to ${number(upper[name])}`,
        "number",
      ],
    ];
    const inputColumns = [
      ["Input", columnLabel, "name"],
      ["Best value", ({ name }) => h("strong", text(best[name])), "number"],
    ];
    return [
      table("Best values", inputColumns, model.inputs),
      table("Their result", resultColumns, outputs),
    ];
  }

  return card(
    "Best inputs",
    { about: model.dynamic && "For the plant at rest." },
    askingForm(
      { model, verb: "optimize", label: "Find them", request, draw, signal },
      h("div.row", field("Aim", aim), field("Target", target), setpointField),
      inputs,
      fold("Limits on the targets", limits),
      field("Stay where the data supports the model", isWithin),
    ),
  );
}
