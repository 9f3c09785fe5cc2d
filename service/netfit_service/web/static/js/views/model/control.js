// A plan of inputs that brings the targets to their setpoints.

import { linePlot } from "../../plots/lines.js";
import { unfamiliarMark } from "../../plots/marks.js";
import { range, reader } from "../../plots/series.js";
import { Zoom } from "../../plots/zoom.js";
import { Problem } from "../../service/api.js";
import { h } from "../../ui/dom.js";
import { field, numberInput } from "../../ui/fields.js";
import { loading } from "../../ui/messages.js";
import { card } from "../../ui/parts.js";
import { columnLabel, numericInputs, timeScale, timeUnit } from "../../ui/wording.js";
import { askingForm } from "./asking.js";
import { INTERVAL_LABEL, intervalOf } from "./evidence.js";
import { ends, FIXED, limitsTable } from "./limits.js";
import { heldHistory, startTime, usualRest } from "./start.js";

const FIRST_MOVE = 0.15;
const HISTORY_ROWS = 30;

export function controlCard(model, signal) {
  const about =
    "The moves that bring the targets to their setpoints, starting from the usual inputs.";
  const form = loading("Loading…", async () => {
    const rest = await usualRest(model, signal);
    return planForm(model, rest?.outputs[0] ?? model.targets.map(({ usual }) => usual), signal);
  });
  return card("Control plan", { about }, form);
}

/** A share of the target's range away from `now`, towards its middle. */
function firstSetpoint({ min, max, scale }, now) {
  const move = min == null ? scale : FIRST_MOVE * (max - min) * (now > (min + max) / 2 ? -1 : 1);
  const digits = Math.floor(Math.log10(Math.abs(now / move) + 1)) + 3;
  return Number((now + move).toPrecision(Math.min(digits || 3, 15)));
}

function planForm(model, now, signal) {
  const setpoint = {
    title: "Setpoint",
    field: "setpoints",
    first: (coding) => (coding === model.targets[0] ? firstSetpoint(coding, now[0]) : null),
    hint: () => "None",
  };
  const move = { title: "Largest move", field: "max_change", hint: () => "Any" };
  const fixed = { ...FIXED, first: ({ categories, usual }) => categories && usual };
  const targets = limitsTable("Target", model.targets, [setpoint, ...ends("limits", true)]);
  const inputs = limitsTable("Input", model.inputs, [...ends("bounds", false), move, fixed]);
  const horizon = numberInput({ name: "/horizon", min: 1, placeholder: "Auto" });
  function request() {
    const aims = targets.read();
    if (!("setpoints" in aims))
      throw new Problem({ status: 422, detail: "Give a target a setpoint." });
    return {
      ...aims,
      ...inputs.read(),
      horizon: horizon.valueAsNumber || undefined,
      interval: intervalOf(model),
      history: heldHistory(model, now, HISTORY_ROWS),
      start: startTime(model),
    };
  }
  const draw = (reply, asked) => h("div.plots", planPlots(model, now, reply, asked));
  return askingForm(
    { model, verb: "control", label: "Plan", request, draw, signal },
    targets,
    inputs,
    h("div.row", field("Steps", horizon)),
  );
}

/** Of the targets with an aim, and the inputs that move. Each begins with the step before the plan. */
function planPlots(model, now, reply, { setpoints, limits = {}, fixed = {} }) {
  const step = (typeof model.step === "number" ? model.step : 1) / timeScale(model);
  const times = range(reply.outputs.length + 1, -1).map((row) => row * step);
  const column = (name, i, first) => [first, ...reply[name].map((row) => row[i])];
  const aimedAt = model.targets.filter(
    ({ name }) => name in setpoints || Object.hasOwn(limits, name),
  );
  const outputs = aimedAt.map((target) => {
    const [i, setpoint] = [model.targets.indexOf(target), setpoints[target.name]];
    const aims = setpoint === undefined ? [] : [times.map(() => setpoint)];
    const band = reply.lower ? ["lower", "upper"].map((name) => column(name, i, now[i])) : [];
    return {
      title: columnLabel(target),
      series: [
        ...aims.map(() => ({ label: "Setpoint", tone: "measured" })),
        { label: "Planned", tone: "predicted", width: 2 },
      ],
      band: reply.lower && INTERVAL_LABEL,
      marks: [unfamiliarMark(times.subarray(1), reply.unfamiliar ?? [])],
      read: reader(times, [...aims, column("outputs", i, now[i])], band),
      height: 180,
    };
  });
  const inputs = numericInputs(model)
    .filter(({ name }) => !Object.hasOwn(fixed, name))
    .map((input) => ({
      title: columnLabel(input),
      series: [{ label: input.name, tone: "input", style: "steps" }],
      read: reader(times, [column("inputs", model.inputs.indexOf(input), input.usual)]),
      height: 120,
    }));
  const [zoom, label] = [Zoom.over(times), `Time from now (${timeUnit(model)})`];
  return [...outputs, ...inputs].map((plot, i, all) =>
    linePlot({ ...plot, zoom, x: { label, isQuiet: i < all.length - 1 } }),
  );
}
