// What one input does to the targets: a step response or, for a static model, a curve.

import { linePlot } from "../../plots/lines.js";
import { unfamiliarMark } from "../../plots/marks.js";
import { reader } from "../../plots/series.js";
import { Zoom } from "../../plots/zoom.js";
import { path, post } from "../../service/api.js";
import { fill, h } from "../../ui/dom.js";
import { field, selectNamed, settings, valueControl } from "../../ui/fields.js";
import { listing, number, percent } from "../../ui/format.js";
import { region } from "../../ui/messages.js";
import { card, figures, fold, notes, table } from "../../ui/parts.js";
import { columnLabel, outputsOf, timeScale, timeUnit } from "../../ui/wording.js";
import { INTERVAL_LABEL, intervalOf } from "./evidence.js";

export function responseCard(model, signal) {
  const [plot, levels, heldText] = [region(), h("div.row"), h("span")];
  const outputs = outputsOf(model);
  const input = selectNamed(model.inputs, { onchange: () => showLevels([]) });
  const output = selectNamed(outputs);
  const held = model.inputs.map((coding) => {
    const control = valueControl(coding, coding.usual);
    return { name: coding.name, control, place: field(columnLabel(coding), control) };
  });
  let between = [];

  function showLevels(values) {
    between = values.map((value) => valueControl(model.inputs[input.value], value));
    fill(
      levels,
      between.map((control, i) => field(["From", "To"][i], control)),
    );
  }

  async function draw() {
    const moved = model.inputs[input.value];
    const others = held.filter(({ name }) => name !== moved.name);
    for (const one of held) one.place.hidden = one.control.disabled = one.name === moved.name;
    const at = others.map(({ name, control }) => [name, control.read()]);
    heldText.textContent = `Held: ${listing(
      at.map((pair) => pair.join(" = ")),
      6,
    )}`;
    const json = {
      input: moved.name,
      between: between.length ? between.map((control) => control.read()) : undefined,
      at: Object.fromEntries(at),
      interval: model.dynamic ? undefined : intervalOf(model),
    };
    const reply = await post(path`models/${model.id}/response`, { json, signal });
    const isByCategory = moved.categories && !model.dynamic;
    if (!between.length && !isByCategory && moved === model.inputs[input.value])
      showLevels(reply.between);
    const column = (name) => reply[name].map((row) => row[output.value]);
    const view = { model, reply, column, moved, target: outputs[output.value] };
    return [(model.dynamic ? step : isByCategory ? byCategory : curve)(view), notes(reply.notices)];
  }

  const redraw = () => plot.load(draw);
  const actions = settings(
    redraw,
    field("Input", input),
    levels,
    outputs.length > 1 && field(model.classes ? "Class" : "Target", output),
  );
  redraw();
  const [title, about] = model.dynamic
    ? ["Step response", "A nonlinear model responds differently at other levels."]
    : ["Response to one input", "The prediction as one input varies."];
  const others = fold(
    heldText,
    settings(
      redraw,
      held.map(({ place }) => place),
    ),
  );
  return card(title, { about, actions }, plot, held.length > 1 && others);
}

function step({ model, reply, column, moved, target }) {
  const shown = (time) => time / timeScale(model);
  const [times, isFromRest] = [reply.times.map(shown), reply.from_rest];
  const [found, unit] = [reply.figures?.[target.name], timeUnit(model)];
  const gainUnit = target.unit && moved.unit && `${target.unit} per ${moved.unit}`;
  const series = [
    { label: "With the step", tone: "predicted", width: 2, from: "outputs" },
    { label: "Without it", tone: "measured", from: "without_step" },
  ].slice(0, isFromRest ? 1 : 2);
  const remarks = [
    !isFromRest && "The model has no rest point near its data, so it starts from its usual output.",
    found === null && "The output does not come to rest at a new level, so it has no gain.",
  ];
  return [
    found &&
      figures(
        found.gain !== null && ["Gain", number(found.gain, 3), gainUnit],
        ["Rise time, 10 to 90%", number(shown(found.rise_time), 3), unit],
        ["Settling time, to 2%", number(shown(found.settling_time), 3), unit],
        ["Overshoot", percent(found.overshoot)],
      ),
    linePlot({
      title: columnLabel(target),
      series,
      marks: [unfamiliarMark(times, reply.unfamiliar)],
      read: reader(
        times,
        series.map(({ from }) => column(from)),
      ),
      zoom: Zoom.over(times),
      x: { label: `Time since the step (${unit})`, isWhole: typeof model.step !== "number" },
      height: 220,
    }),
    notes(remarks.filter(Boolean)),
  ];
}

const curve = ({ reply, column, moved, target }) =>
  linePlot({
    title: columnLabel(target),
    series: [{ label: "Predicted", tone: "predicted", width: 2 }],
    band: reply.lower && INTERVAL_LABEL,
    marks: [unfamiliarMark(reply.values, reply.unfamiliar)],
    read: reader(
      reply.values,
      [column("outputs")],
      reply.lower ? ["lower", "upper"].map(column) : [],
    ),
    x: { label: columnLabel(moved) },
    height: 240,
  });

function byCategory({ reply, column, moved, target }) {
  const [outputs, lower, upper] = ["outputs", "lower", "upper"].map(
    (name) => reply[name] && column(name),
  );
  const remark = (i) => reply.unfamiliar.includes(i) && h("small", "Unlike the training data");
  const columns = [
    [moved.name, (i) => [String(reply.values[i]), remark(i)], "name"],
    [columnLabel(target), (i) => number(outputs[i]), "number"],
    lower && [INTERVAL_LABEL, (i) => `${number(lower[i])} to ${number(upper[i])}`, "number"],
  ];
  return table("Predictions", columns, [...outputs.keys()]);
}
