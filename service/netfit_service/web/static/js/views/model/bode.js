// The frequency response of the model, linearised at its usual inputs.

import { linePlot } from "../../plots/lines.js";
import { reader } from "../../plots/series.js";
import { path, post } from "../../service/api.js";
import { fill, h } from "../../ui/dom.js";
import { field, select, settings } from "../../ui/fields.js";
import { listing, number } from "../../ui/format.js";
import { loading } from "../../ui/messages.js";
import { card, notes } from "../../ui/parts.js";
import { numericInputs, timeScale, timeUnit } from "../../ui/wording.js";

export function bodeCard(model, signal) {
  const [actions, plots] = [h("div"), h("div.plots")];
  const content = loading("Linearising…", async () => {
    const reply = await post(path`models/${model.id}/linearize`, { json: {}, signal });
    const choice = (codings, names) =>
      select(codings.map(({ name }) => [names.indexOf(name), name]));
    const input = choice(numericInputs(model), reply.input_names);
    const output = choice(model.targets, reply.output_names);
    const draw = () =>
      fill(plots, bodePlots(model, reply.frequency_response, output.value, input.value));
    fill(
      actions,
      settings(
        draw,
        input.length > 1 && field("Input", input),
        output.length > 1 && field("Target", output),
      ),
    );
    draw();
    const point = Object.entries(reply.inputs).map(
      ([name, value]) => `${name} = ${typeof value === "number" ? number(value) : value}`,
    );
    return [plots, notes([`Linearised at ${listing(point, 6)}.`, ...(reply.notices ?? [])])];
  });
  return card("Bode plot", { about: "The response to a small sine wave.", actions }, content);
}

function bodePlots(model, { frequencies, magnitude, phase }, output, input) {
  const unit = timeUnit(model);
  const label = `Frequency (${unit === "s" ? "Hz" : `cycles per ${unit.replace(/^(step|unit|month|quarter|year|business day)s/, "$1")}`})`;
  const cycles = frequencies.map((frequency) => frequency * timeScale(model));
  const decibels = magnitude[output][input].map((ratio) => 20 * Math.log10(ratio));
  const plot = (title, values, isQuiet) =>
    linePlot({
      title,
      series: [{ label: title, tone: "predicted", width: 2 }],
      read: (min, max) => reader(cycles, [values])(min, max, Infinity),
      x: { label, isLog: true, isQuiet },
      height: isQuiet ? 170 : 150,
    });
  return [plot("Gain (dB)", decibels, true), plot("Phase (°)", phase[output][input], false)];
}
