// What one input does to the targets: a step response or, for a static model, a sweep.

import { reader } from "../../analysis/reduce.js";
import { range } from "../../analysis/statistics.js";
import { stepFigures } from "../../analysis/step.js";
import { linePlot } from "../../plots/lines.js";
import { Zoom } from "../../plots/zoom.js";
import { path, post } from "../../service/api.js";
import { h } from "../../ui/dom.js";
import { field, numberInput, select, selectNamed } from "../../ui/fields.js";
import { listing, number, percent } from "../../ui/format.js";
import { region } from "../../ui/messages.js";
import { card, figures, notes } from "../../ui/parts.js";
import { numericInputs } from "./fit.js";
import { INTERVAL, INTERVAL_LABEL } from "./record.js";

const ROWS_BEFORE_STEP = 5;
const STEP_ROWS = 2000;
const SWEEP_ROWS = 200;

/** A round value at this share of the training range. */
function level({ min, max, offset, scale }, share) {
  const [low, high] = min == null ? [offset - scale, offset + scale] : [min, max];
  if (low === high) return low;
  const step = 10 ** Math.floor(Math.log10(high - low) - 1.5);
  const rounded =
    (share > 0.5 ? Math.floor : Math.ceil)((low + share * (high - low)) / step) * step;
  return Number(rounded.toPrecision(14));
}

export const typicalValue = (coding) => coding.categories?.[0] ?? level(coding, 0.5);

export function responseCard(model, units, signal) {
  const inputs = numericInputs(model);
  if (model.classes || !inputs.length) return null;
  const plot = region();
  const [input, target] = [
    selectNamed(inputs, { onchange: resetLevels }),
    selectNamed(model.targets),
  ];
  const [from, to] = [0, 1].map(() => numberInput({ step: "any", required: true }));
  const start = select(
    [
      ["steady", "At rest"],
      ["zero", "From zero"],
    ],
    "steady",
  );

  function resetLevels() {
    [from.value, to.value] = (model.dynamic ? [0.25, 0.75] : [0, 1]).map((share) =>
      level(inputs[input.value], share),
    );
  }

  async function draw() {
    const moved = inputs[input.value];
    const levels = [from.valueAsNumber, to.valueAsNumber];
    async function predict(values, options) {
      const typical = model.inputs.map(typicalValue);
      const rows = Array.from(values, (value) => typical.with(model.inputs.indexOf(moved), value));
      const reply = await post(path`models/${model.id}/predict`, {
        json: { inputs: rows, ...options },
        signal,
      });
      return {
        column: (field) => reply[field].map((row) => row[target.value]),
        notices: reply.notices ?? [],
      };
    }
    const view = {
      model,
      units,
      predict,
      levels,
      input: moved.name,
      target: model.targets[target.value].name,
    };
    const { content, notices } = await (model.dynamic
      ? stepResponse(view, start.value)
      : sweep(view));
    const held = model.inputs
      .filter((other) => other !== moved)
      .map((other) =>
        `${other.name} = ${typicalValue(other)} ${units.of(other.name) ?? ""}`.trim(),
      );
    return [
      content,
      notes([...(held.length ? [`Other inputs are held: ${listing(held, 9)}.`] : []), ...notices]),
    ];
  }

  const form = h(
    "form.row",
    {
      onchange: () => form.reportValidity() && plot.load(draw),
      onsubmit: (event) => event.preventDefault(),
    },
    field("Input", input),
    field("From", from),
    field("To", to),
    model.targets.length > 1 && field("Target", target),
    model.dynamic && field("Start", start),
  );
  resetLevels();
  plot.load(draw);
  return model.dynamic
    ? card(
        "Step response",
        { about: "A nonlinear model responds differently at other levels.", actions: form },
        plot,
      )
    : card(
        "Response to one input",
        { about: "The prediction as one input varies.", actions: form },
        plot,
      );
}

async function stepResponse({ units, predict, levels: [from, to], input, target }, initial) {
  const steps = range(ROWS_BEFORE_STEP + STEP_ROWS, -ROWS_BEFORE_STEP);
  const { column, notices } = await predict(
    steps.map((step) => (step < 0 ? from : to)),
    { initial },
  );
  const response = column("outputs");
  const found = initial === "steady" && stepFigures(response.slice(ROWS_BEFORE_STEP), response[0]);
  const { size, unit } = units.step ?? { size: 1, unit: "steps" };
  const times = steps.map((step) => step * size);
  const zoom = Zoom.over(times);
  zoom.show(times[0], size * (found ? Math.max(2 * found.settling, 20) : STEP_ROWS / 10));
  const gainUnit =
    units.of(target) && units.of(input) && `${units.of(target)} per ${units.of(input)}`;
  const content = [
    found &&
      figures(
        ["Gain", number(found.change / (to - from), 3), gainUnit],
        ["Rise time, 10 to 90%", number(found.rise * size, 3), unit],
        ["Settling time, to 2%", number(found.settling * size, 3), unit],
        ["Overshoot", percent(found.overshoot)],
      ),
    linePlot({
      title: units.label(target),
      series: [{ label: target, tone: "predicted", width: 2 }],
      read: reader(times, [response]),
      zoom,
      x: { label: `Time since the step (${unit})`, isWhole: !units.step },
      height: 220,
    }),
  ];
  return { content, notices };
}

async function sweep({ model, units, predict, levels, input, target }) {
  const [low, high] = levels.toSorted((a, b) => a - b);
  const values = range(SWEEP_ROWS + 1).map((row) =>
    Math.min(low + ((high - low) * row) / SWEEP_ROWS, high),
  );
  const { column, notices } = await predict(
    values,
    model.has_intervals ? { interval: INTERVAL } : {},
  );
  const content = linePlot({
    title: units.label(target),
    series: [{ label: "Predicted", tone: "predicted", width: 2 }],
    band: model.has_intervals && INTERVAL_LABEL,
    read: reader(
      values,
      [column("outputs")],
      model.has_intervals ? [column("lower"), column("upper")] : [],
    ),
    x: { label: units.label(input) },
    height: 240,
  });
  return { content, notices };
}
